"""The bank and its cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sketch_plugin.demo import BUNDLED_MODEL
from sketch_plugin.matching import bank as banking
from sketch_plugin.matching import drafts
from sketch_plugin.matching.bank import DEFAULT_SIZE, Bank
from sketch_plugin.matching.cache import ChunkCache
from sketch_plugin.models import load_generator
from tests import tiny

from .thumbnails import Thumbnails


@pytest.fixture(autouse=True)
def banks(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path))
    return tmp_path / "banks"


def bank(generator=None, matcher=Thumbnails, size=256, **options):
    generator = generator or tiny.networks()[0]
    return Bank(generator, matcher(torch.device("cpu"), torch.float32), size, **options)


def test_the_first_samples_are_the_start_of_more(monkeypatch, tmp_path):
    small = bank(size=600).samples(300)
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path / "elsewhere"))
    large = bank(size=600).samples()
    assert len(large.w) == 600
    for name, values in vars(small).items():
        assert torch.equal(values, vars(large)[name][:300])


def test_a_cached_bank_learns_and_renders_nothing(monkeypatch):
    first = bank().samples()
    for name in ("learn", "describe"):
        monkeypatch.setattr(drafts.Drafts, name, lambda *_: pytest.fail("made again"))
    torch.testing.assert_close(vars(bank().samples()), vars(first), atol=0, rtol=0)


def test_the_key_follows_the_content():
    class Tuned(Thumbnails):
        settings = None

    nudged, clamped = tiny.networks()[0], tiny.networks(conv_clamp=0.5)[0]
    nudged.synthesis.b8.conv0.noise_const[0, 0] += 1
    same = [bank(), bank()]
    others = [bank(nudged), bank(clamped), bank(matcher=Tuned), bank(seed=1), bank(drafts=False)]
    Tuned.settings = ("other",)
    others += [bank(matcher=Tuned), bank(size=1024)]
    assert len({one._cache._folder for one in same}) == 1
    assert len({one._cache._folder for one in same + others}) == 1 + len(others)


def test_the_batch_halves_when_memory_runs_out(monkeypatch):
    synthesise = drafts.synthesise

    def hungry(generator, w):
        if len(w) > 10:
            raise torch.OutOfMemoryError
        return synthesise(generator, w)

    monkeypatch.setattr(drafts, "synthesise", hungry)
    assert len(bank(drafts=False).samples().points) == 256


def test_drafts_agree_with_full_renders_that_they_never_saw():
    drafted = bank(load_generator(BUNDLED_MODEL), size=1024)
    assert drafted.drafts.block != drafts.IN_FULL
    samples, matcher = drafted.samples(128), drafted.matcher
    true = matcher.embed(matcher.describe(drafts.synthesise(drafted.generator, samples.w)))
    assert torch.cosine_similarity(samples.points.flatten(), true.flatten(), 0) > 0.8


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


@pytest.mark.parametrize(
    ("good_enough", "allowed", "in_full"), [(-1, True, False), (2, True, True), (-1, False, True)]
)
def test_only_a_bank_rendered_in_full_is_cut_to_its_cost(
    good_enough, allowed, in_full, monkeypatch
):
    monkeypatch.setattr(drafts, "GOOD_ENOUGH", good_enough)
    monkeypatch.setitem(banking._FLOP_BUDGET, "cpu", 1e9)
    made = bank(size=DEFAULT_SIZE, drafts=allowed)
    assert ("descriptions in full" in made.drafts.summary()) == in_full
    assert made.size == (banking.MOST_EXAMPLES if in_full else DEFAULT_SIZE)
