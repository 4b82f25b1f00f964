"""Runs the commands in the manual's code blocks, in order, among files with the names they use.

Those that need a download, a face model, a person or a long run are only parsed.
"""

import glob
import re
import shlex
import shutil

import click
import pytest
from click.testing import CliRunner

from sketch_plugin.cli import main
from sketch_plugin.converting import convert
from sketch_plugin.demo import BUNDLED_MODEL, BUNDLED_SKETCHES
from tests import tiny
from tests.formats import mobile_samples
from tests.host.processes import IMITATION, copy_checkout

from .test_pages import PAGES, blocks

_TUNING = ["--sketch-bank", "256", "--sketch-steps", "5"]
# The commands that are run, and what makes each quick. A flag given twice takes its last value.
QUICK = {
    **{name: [] for name in ("blend", "doctor", "edit", "generate", "install", "uninstall")},
    "convert": ["--overwrite"],
    "demo": _TUNING,
    "interpolate": ["--frames", "2"],
    "metrics": ["--samples", "8"],
    "pretrain": ["--sketch-steps", "1", "--channel-max", "8"],
    "project": ["--num-steps", "2"],
    "retrieve": ["--count", "2"],
    "sketch": [],
    "train": _TUNING,
}
LONG_RUNS = {"--gpus", "--kimg", "--sketch-method"}
PLACEHOLDERS = {
    "$NET": "RUN/network-final.pkl",
    "FILE...": "my-sketches",
    "N": "32",
    "PATH": "sheet.png",
    "CHECKOUT": "stylegan2-ada-pytorch",
}
# After the program come its words, up to the end of the line or of the command.
_COMMAND = re.compile(
    r"(?:\bsketchgan|-m sketch_plugin|python (?P<host>train)\.py) +(?P<words>.*?) *(?:&&| #| > |$)",
    re.M,
)


def shown_commands(page):
    """The words that `sketchgan` would get. Its `train` stands in for train.py."""
    text = "\n".join(blocks(page, "", "sh", "bash", "console")).replace("\\\n", "")
    for match in _COMMAND.finditer(text):
        words = [PLACEHOLDERS.get(word, word) for word in shlex.split(match["words"])]
        words = [word.removeprefix("~/") for word in words]
        yield ["train", *words] if match["host"] else words


def parse(words, command=main):
    while isinstance(command, click.Group):
        _, command, words = command.resolve_command(click.Context(command), words)
    command.make_context(command.name, list(words))


def run(words):
    expanded = [path for word in words for path in glob.glob(word) or [word]]  # noqa: PTH207
    with tiny.any_drafts():
        result = CliRunner().invoke(main, expanded + QUICK[words[0]], catch_exceptions=False)
    assert result.exit_code == 0, f"sketchgan {shlex.join(words)}\n{result.output}"


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        run(["demo", "--outdir", "first"])
    next(home.glob("first/*/")).rename(home / "RUN")
    for name in ("cat.pkl", "other.pkl", "network-final.pkl", "stylegan2-cat-config-f.pkl"):
        shutil.copyfile(BUNDLED_MODEL, home / name)
    convert(str(BUNDLED_MODEL), str(home / "netG.pth"), dest_discriminator=str(home / "netD.pth"))
    shutil.copytree(BUNDLED_SKETCHES / "boots", home / "my-sketches")
    shutil.copytree(PAGES[0].parent / "examples" / "hats", home / "examples" / "hats")
    wheel = mobile_samples.zipped(mobile_samples.wheel_files(tiny.mobile()))
    (home / "random_face-2021.7.21.1-py3-none-any.whl").write_bytes(wheel)
    photos = tiny.write_photos(home / "photos", size=32)
    shutil.make_archive(str(photos), "zip", photos)
    shutil.copyfile(photos / "0.png", home / "photo.jpg")
    copy_checkout(IMITATION, home / PLACEHOLDERS["CHECKOUT"])
    return home


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(shown_commands(page))], ids=lambda page: page.name
)
def test_the_commands_on(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "home"))
    for words in shown_commands(page):
        parse(words)
        downloads = words[0] == "metrics" and "--data" in words
        if words[0] in QUICK and not (downloads or LONG_RUNS.intersection(words)):
            run(words)


def test_the_commands_are_found_and_a_wrong_one_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "sketchgan prose\n```\npip install . && .venv/bin/sketchgan demo  # offline\n"
        "python train.py \\\n  --sketch-date ~/x\n```\n"
    )
    right, wrong = shown_commands(page)
    assert [right, wrong] == [["demo"], ["train", "--sketch-date", "x"]]
    with pytest.raises(click.NoSuchOption):
        parse(wrong)
