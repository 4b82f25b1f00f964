import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from sketch_plugin import limits
from sketch_plugin.errors import UserError
from sketch_plugin.sketches import read_drawings


def write(folder, *names):
    for index, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f'{{"drawing": [[[0, 100], [0, {index}]]]}}')
    return folder


def zipped(folder):
    shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    return folder.with_suffix(".zip").rename(folder.with_suffix(".ZIP"))


def test_folder_and_zip_agree_and_skip_strays(tmp_path):
    sketches = ["b10.ndjson", "B2.NDJSON", "a/z.jsonl", "a b.ndjson"]
    strays = [".DS_Store", "._a.png", "__MACOSX/a.png", ".git/a.png", "Thumbs.db", "d.png/a.txt"]
    folder = write(tmp_path / ".cache" / "cats", *sketches, *strays)
    loose, packed = read_drawings([folder]), read_drawings([zipped(folder)])
    assert [drawing.name for drawing in loose] == ["z-1", "a_b-1", "B2-1", "b10-1"]
    for one, other in zip(loose, packed, strict=True):
        assert one.name == other.name
        np.testing.assert_array_equal(one.segments, other.segments)


def test_names_are_unique_and_safe(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ["a/cat", "b/CAT", "c\\cat", "cat~2", 'what?: "x"', "猫" * 200]:
            archive.writestr(f"{name}.ndjson", '{"drawing": [[[0], [0]]]}')
    names = [drawing.name for drawing in read_drawings([tmp_path / "a.zip"] * 2)]
    assert len({name.casefold() for name in names}) == 12
    assert all(re.fullmatch(r"[\w~-]{1,60}", name) for name in names)


def test_nothing_to_read(tmp_path):
    folder = write(tmp_path / "cats", ".DS_Store", "notes.txt")
    for path in (folder, zipped(folder)):
        with pytest.raises(UserError, match=re.escape(f"{path}: holds no sketches")):
            read_drawings([path])


@pytest.mark.parametrize("name", ["gone.png", "gone.zip", "gone"])
def test_missing_path(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}: .*check the path"):
        read_drawings([tmp_path / name])


def test_faults_in_zips_name_the_zip_and_member(tmp_path):
    archive = zipped(write(tmp_path / "cats", "bad.png"))
    with pytest.raises(UserError, match=r"cats\.ZIP.cats.bad\.png: is damaged"):
        read_drawings([archive])
    archive.write_bytes(archive.read_bytes()[:60])
    with pytest.raises(UserError, match=r"cats\.ZIP: the zip is damaged"):
        read_drawings([archive])


@pytest.mark.parametrize(
    "limit", ["FILE_BYTES", "ZIP_EXPANDED_BYTES", "SKETCHES", "NDJSON_LINE_BYTES"]
)
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match=r"cats\.ZIP.*the limit of 1;"):
        read_drawings([zipped(write(tmp_path / "cats", "a.ndjson", "b.ndjson"))])


def test_import_is_light():
    code = "import sys, sketch_plugin.sketches; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "cv2", "PIL", "scipy", "skimage"} & set(loaded)
