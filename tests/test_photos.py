"""Photo sets past their limits, and damage to the cache."""

import json
import os
import zipfile

import pytest
import torch
from PIL import Image

from sketch_plugin import UserError, limits
from sketch_plugin.files import partial_path, remove_partials
from sketch_plugin.matching.cache import ChunkCache
from sketch_plugin.photos import PhotoFiles, decode_photo
from tests import tiny

SHAPE = (3, 8, 8)


@pytest.fixture
def photos(tmp_path):
    return tiny.write_photos(tmp_path / "mes photos 猫")


def zipped(folder, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", compression) as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    return folder.with_suffix(".zip")


@pytest.mark.parametrize("hidden", ["black", "green"])
def test_a_cut_out_lies_on_white_whatever_is_hidden_under_it(hidden, tmp_path):
    image, path = Image.new("RGBA", (8, 8), hidden), tmp_path / "cut-out.png"
    image.putalpha(0)
    image.paste((200, 0, 0, 255), (0, 0, 4, 8))
    image.save(path)
    pixels = decode_photo(path.read_bytes, path, SHAPE)
    assert pixels[:, 0, 0].tolist() == [200, 0, 0]
    assert (pixels[:, :, 4:] == 255).all()


@pytest.mark.parametrize("limit", ["IMAGE_PIXELS", "FILE_BYTES"])
def test_a_photo_past_a_limit_is_named(limit, photos, monkeypatch):
    monkeypatch.setattr(limits, limit, 99)
    for path in (photos, zipped(photos)):
        with pytest.raises(UserError, match=r"0\.png: .* over the limit of 99"):
            PhotoFiles(path, SHAPE, False)[0]


def test_a_zip_that_could_expand_without_bound_is_refused(photos):
    with pytest.raises(UserError, match="Deflate"):
        PhotoFiles(zipped(photos, zipfile.ZIP_BZIP2), SHAPE, False)[0]


def test_labels_and_runs_inside_the_folder(photos):
    (tiny.write_photos(photos / "00000-run") / "training_options.json").touch()
    files = PhotoFiles(photos, SHAPE, True)
    assert (len(files), files[4][1].tolist()) == (6, [0, 1, 0])


@pytest.mark.parametrize("label", [10**12, -1, 0.5, "cat", None, [[1]]])
def test_bad_labels(label, photos):
    labels = [[f"{index}.png", label] for index in range(6)]
    (photos / "dataset.json").write_text(json.dumps({"labels": labels}))
    with pytest.raises(UserError, match=r"dataset\.json: "):
        PhotoFiles(photos, SHAPE, True)


def test_no_damaged_byte_of_a_cached_chunk_gives_other_values(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "fsync", id)
    cache, chunk = ChunkCache("key"), {"a": torch.arange(9.0), "b": torch.ones(2)}
    cache.get(0, chunk.copy)
    (file,) = tmp_path.glob("banks/key/*")
    data = file.read_bytes()
    for place in range(len(data)):
        file.write_bytes(data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1 :])
        torch.testing.assert_close(cache.get(0, chunk.copy), chunk)


def test_only_abandoned_partial_files_are_cleared(tmp_path):
    old, fresh, users = partial_path(tmp_path), partial_path(tmp_path), tmp_path / ".my.partial"
    for path in (old, fresh, users):
        path.touch()
    for path in (old, users):
        os.utime(path, (0, 0))
    remove_partials(tmp_path)
    assert set(tmp_path.iterdir()) == {fresh, users}
