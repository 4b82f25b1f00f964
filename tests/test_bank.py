"""The bank and its cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sketch_plugin.extractors.contour import Contour
from sketch_plugin.matching.bank import Bank, default_size
from sketch_plugin.matching.cache import ChunkCache
from tests import tiny
from torch_utils_ext.networks import Generator


@pytest.fixture(autouse=True)
def banks(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path))
    return tmp_path / "banks"


def bank(generator=None, extractor=None, seed=0):
    return Bank(generator or tiny.networks()[0], extractor or Contour(), torch.float32, seed)


def test_a_small_bank_is_the_start_of_a_large_one(monkeypatch, tmp_path):
    small = bank().samples(300)
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path / "elsewhere"))
    large = bank().samples(600)
    assert torch.equal(small.w, large.w[:300])
    for name, values in small.descriptions.items():
        assert torch.equal(values, large.descriptions[name][:300])


def test_the_key_follows_the_content():
    class Thick(Contour):
        drawn_width_px = 3.0

    nudged, clamped = tiny.networks()[0], tiny.networks(conv_clamp=0.5)[0]
    nudged.synthesis.b8.conv0.noise_const[0, 0] += 1
    same = [bank(), bank()]
    others = [bank(nudged), bank(clamped), bank(extractor=Thick()), bank(seed=1)]
    assert len({one._cache._folder for one in same}) == 1
    assert len({one._cache._folder for one in same + others}) == 5


def test_the_batch_halves_when_memory_runs_out():
    class Hungry(Contour):
        def draw(self, photos):
            if len(photos) > 40:
                raise torch.OutOfMemoryError
            return super().draw(photos)

    assert len(bank(extractor=Hungry()).samples(256).descriptions["alone"]) == 256


def chunk():
    return {"values": torch.arange(1000.0)}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-99], lambda data: data[:999] + b"x" + data[1000:]],
)
def test_a_damaged_chunk_is_made_again(damage, banks):
    cache = ChunkCache("key")
    cache.get(0, chunk)
    (file,) = (banks / "key").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert torch.equal(cache.get(0, chunk)["values"], chunk()["values"])
    assert torch.equal(cache.get(0, pytest.fail)["values"], chunk()["values"])


def test_runs_at_once_all_get_whole_chunks(banks):
    def fill(_):
        return [ChunkCache("key").get(number, chunk)["values"].sum() for number in range(30)]

    with ThreadPoolExecutor(4) as pool:
        assert {float(total) for totals in pool.map(fill, range(4)) for total in totals} == {499500}
    assert len(list((banks / "key").iterdir())) == 30


def test_the_cap_drops_the_least_recently_used(banks, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_GB", "0.00001")
    for age, key in enumerate(["used again", "forgotten"]):
        ChunkCache(key).get(0, chunk)
        os.utime(banks / key, (age, age))
    ChunkCache("used again").evict_others()
    ChunkCache("new").get(0, chunk)
    ChunkCache("new").evict_others()
    assert {folder.name for folder in banks.iterdir()} == {"used again", "new"}
    for number in range(9):
        ChunkCache("new").get(number, chunk)
    assert len(list((banks / "new").iterdir())) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(banks, caplog):
    banks.touch()
    assert len(bank().samples(256).w) == 256
    assert "cannot be cached" in caplog.text


def test_costly_models_get_smaller_banks_on_a_cpu():
    with torch.device("meta"):
        large = Generator(512, 0, 512, 256, 3)
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    assert default_size(large, cpu) < 2048
    assert default_size(large, gpu) == default_size(tiny.networks()[0], cpu) == 16384
