import base64
import io
import shlex
import threading
import time

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient
from PIL import Image

import sketch_plugin
from sketch_plugin.faces import FaceModel
from sketch_plugin.latents.generating import generate
from sketch_plugin.matching.bank import CHUNK, DEFAULT_SIZE, Bank
from sketch_plugin.matching.builtin import DoodleMatcher
from sketch_plugin.pictures import tile
from sketch_plugin.studio import growing_bank, matches, tuning
from sketch_plugin.studio.face_page import face_page
from sketch_plugin.studio.model_page import model_page
from sketch_plugin.studio.server import make_app
from sketch_plugin.studio.strokes import to_drawing
from tests.host.processes import sketchgan
from tests.tiny import any_drafts, changed, weights, write_mobile, write_model

from .shapes import BOOT, TROUSERS


def visiting(**pages):
    return TestClient(make_app(pages), "http://127.0.0.1/api/")


def until(client, path, condition):
    deadline = time.monotonic() + 300
    while not condition(reply := client.get(path).json()):
        assert time.monotonic() < deadline, reply
        time.sleep(0.05)
    return reply


def start_tuning(client, **settings):
    started = client.post("model/tunings", json={"sketches": [BOOT], **settings}).json()
    return f"model/tunings/{started['id']}", started


def ending(client, path):
    return until(client, path, lambda status: status["state"] != "running")


def pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), float)


@pytest.fixture(scope="module", autouse=True)
def drafted():
    """Tunings run in other processes, and find the drafts in the cache."""
    with any_drafts():
        yield


@pytest.fixture(scope="module")
def client(tiny_model):
    with visiting(model=model_page(tiny_model, sketch_bank=CHUNK)) as client:
        until(client, "model", lambda about: about["ready"] == CHUNK)
        yield client


@pytest.fixture(scope="module")
def tuned(client):
    path, started = start_tuning(client, sketches=[BOOT, TROUSERS], strength=0.35)
    assert ending(client, path)["state"] == "done"
    return path, started


@pytest.mark.parametrize("through", ["sketchgan train", "the host's train.py"])
def test_the_copied_command_gives_the_downloaded_model(
    through, client, tuned, tiny_model, tmp_path, request
):
    path, started = tuned
    for what, name in started["files"].items():
        (tmp_path / name).write_bytes(client.get(f"{path}/{what}").content)
    python, script, *flags = shlex.split(started["command"])
    assert (python, script) == ("python", "train.py") and "0.35" in flags
    command = ["train"]
    if through != "sketchgan train":
        command = ["run", request.getfixturevalue("host_checkout") / script]
    threads = str(torch.get_num_threads())
    log = sketchgan(*command, *flags, cwd=tmp_path, OMP_NUM_THREADS=threads)
    downloaded = weights(tmp_path / started["files"]["model"])
    (final,) = tmp_path.glob("runs/*/network-final.pkl")
    assert "2 from" in log
    assert not changed(downloaded, weights(final))
    assert changed(downloaded, weights(tiny_model))


def test_training_finds_the_studios_bank_in_the_cache(
    tiny_model, sketch_folder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path))
    with visiting(model=model_page(tiny_model, sketch_bank=CHUNK)) as client:
        until(client, "model", lambda about: about["ready"] == CHUNK)
    options = {"resume": tiny_model, "sketch_data": sketch_folder, "sketch_bank": CHUNK}
    sketch_plugin.train(outdir=tmp_path / "runs", sketch_steps=1, **options)
    assert "from the cache" in capsys.readouterr().out


def test_each_slider_of_the_comparison_acts(client, tuned):
    def compare(**view):
        return client.post(f"{tuned[0]}/comparison", json=view).json()

    plain, unblended = compare(), compare(blend=0)
    assert plain["tuned"] != plain["source"] == unblended["source"] == unblended["tuned"]
    assert len(set(compare(truncation=0)["tuned"])) == 1
    for other in (compare(edits=[0, 2]), compare(first_seed=12)):
        assert other["source"] != plain["source"] and other["tuned"] != plain["tuned"]


def test_the_comparison_shows_the_seeds_of_generate(client, tuned, tmp_path):
    path, _ = tuned
    (tmp_path / "tuned.pkl").write_bytes(client.get(f"{path}/model").content)
    (file,) = generate(tmp_path / "tuned.pkl", tmp_path, [14], trunc=0.8)
    view = {"first_seed": 12, "truncation": 0.8}
    shown = client.post(f"{path}/comparison", json=view).json()["tuned"]
    wanted = np.asarray(Image.open(file).resize((128, 128), Image.Resampling.BICUBIC))
    errors = [np.abs(pixels(url) - wanted).mean() for url in shown]
    assert np.argmin(errors) == 2 and errors[2] < 4


def test_a_tuning_can_be_cancelled_without_harm_to_another(client, tuned):
    path, _ = start_tuning(client)
    until(client, path, lambda status: "Waiting" not in status["message"])
    client.post(f"{path}/cancel")
    assert ending(client, path)["state"] == "cancelled"
    assert client.get(f"{path}/model").status_code == 409
    assert client.get(f"{tuned[0]}/model").status_code == 200
    assert client.get("model/tunings/unknown/model").status_code == 404


def test_a_growing_bank_serves_what_it_has_while_tunings_wait(tmp_path, monkeypatch):
    released, samples = threading.Event(), Bank.samples

    def held_back(bank, count=None):
        assert bank.size == CHUNK or released.wait(60)
        return samples(bank, count)

    monkeypatch.setattr(Bank, "samples", held_back)
    monkeypatch.setattr(growing_bank, "_FIRST_SIZE", CHUNK)
    monkeypatch.setattr(tuning, "KEPT_TUNINGS", 1)
    model = write_model(tmp_path / "classes.pkl", c_dim=3, channels=1)
    with visiting(model=model_page(model, sketch_bank=2 * CHUNK)) as client:
        assert until(client, "model", lambda about: about["ready"])["ready"] == CHUNK
        early = client.post("model/matches", json={"sketch": BOOT}).json()
        assert len(set(early["pictures"])) == 16 and pixels(early["shadow"])[..., 3].any()

        path, _ = start_tuning(client)
        until(client, path, lambda status: "samples" in status["message"])
        assert client.post("model/tunings", json={"sketches": [BOOT]}).status_code == 400
        client.post(f"{path}/cancel")
        model.unlink()
        second, _ = start_tuning(client)
        assert client.get(path).status_code == 404

        released.set()
        failure = ending(client, second)
        assert failure["state"] == "failed" and failure["message"].startswith(f"{model}: no such")
        assert client.post("model/matches", json={"sketch": BOOT}).json() != early


def test_a_studied_model_is_not_studied_again_for_a_first_bank(tiny_model, monkeypatch):
    monkeypatch.setattr(growing_bank, "_FIRST_SIZE", 64)
    sizes = []

    def noted(generator, matcher, size):
        sizes.append(size)
        return Bank(generator, matcher, size)

    with visiting(model=model_page(tiny_model, sketch_bank=CHUNK)) as client:
        until(client, "model", lambda about: about["ready"] == CHUNK)
    monkeypatch.setattr(growing_bank, "Bank", noted)
    with visiting(model=model_page(tiny_model, sketch_bank=CHUNK)) as client:
        assert not until(client, "model", lambda about: about["ready"] == CHUNK)["studying"]
    assert sizes == [CHUNK]


def test_stopping_interrupts_the_study(tiny_model, monkeypatch):
    monkeypatch.setattr(growing_bank, "_FIRST_SIZE", DEFAULT_SIZE)
    reached, learn, finished = threading.Event(), DoodleMatcher.learn, []

    def watched(matcher, examples):
        reached.set()
        finished.append(learn(matcher, examples))

    monkeypatch.setattr(DoodleMatcher, "learn", watched)
    with visiting(model=model_page(tiny_model)) as client:
        assert reached.wait(120)
        assert client.get("model").json()["studying"]
    assert not finished


def test_matches_are_shown_from_drafts_where_there_are_any(tmp_path, monkeypatch):
    monkeypatch.setattr(matches, "synthesise", lambda *_: pytest.fail("rendered in full"))
    model = write_mobile(tmp_path / "mobile.pkl")
    with visiting(model=model_page(model, sketch_bank=CHUNK)) as client:
        until(client, "model", lambda about: about["ready"])
        found = client.post("model/matches", json={"sketch": BOOT}).json()
    assert len(set(found["pictures"])) == 16


def test_a_dot_is_like_nothing(client):
    found = client.post("model/matches", json={"sketch": [[(500, 500)]]}).json()
    assert found["poor"] and len(found["pictures"]) == 16


def test_a_bank_that_fails_says_why(tiny_model, monkeypatch):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(Bank, "samples", fail)
    with visiting(model=model_page(tiny_model, sketch_bank=CHUNK)) as client:
        assert "no room" in until(client, "model", lambda about: about["error"])["error"]
        assert client.post("model/matches", json={"sketch": BOOT}).json()["pictures"] == []


def test_the_saved_photo_is_the_librarys(face_model):
    client, model = visiting(face=face_page(face_model)), FaceModel.load(face_model)
    sitting = {"sketch": BOOT, "sliders": {"mouth": 0.25}}
    saved = Image.open(io.BytesIO(client.post("face/photo", json=sitting).content))
    photos = model.photo(model.render([to_drawing(BOOT)]), sitting["sliders"])
    assert np.array_equal(saved, tile([photos]))
    refusal = client.post("face/preview", json={"sketch": [], "sliders": {"ear": 1}})
    assert refusal.status_code == 400 and refusal.text.startswith("ear: is no component")
