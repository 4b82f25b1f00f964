import pytest
import torch
from click.testing import CliRunner

from sketch_plugin import UserError
from sketch_plugin.cli import main
from sketch_plugin.converting import convert
from sketch_plugin.models import load_generator, read_model
from tests import tiny
from torch_utils_ext.pickles import Snapshot, rosinality

from . import samples
from .samples import assert_close, pictures


@pytest.mark.parametrize("suffix", [".pkl", ".safetensors"])
def test_the_hosts_formats_keep_every_bit_and_setting(suffix, tmp_path):
    settings = {"architecture": "resnet", "c_dim": 3, "conv_clamp": 0.8, "num_fp16_res": 1}
    source = tiny.write_model(tmp_path / "source.pkl", **settings)
    back = convert(convert(source, tmp_path / "new" / f"there{suffix}"), tmp_path / "back.pkl")
    for key in ("G_ema", "D"):
        assert not tiny.changed(tiny.weights(source, key), tiny.weights(back, key))
        before, after = (read_model(path).contents[key]["_init_kwargs"] for path in (source, back))
        assert before == after


def test_a_narrow_model_is_widened_and_draws_the_same(saved, tmp_path):
    generator, discriminator = samples.networks(conv_clamp=256)
    generator.mapping.w_avg.normal_()
    source = saved(Snapshot.of(generator, discriminator).to_bytes())
    wide = read_model(convert(source, tmp_path / "wide.pt"))
    images = pictures(generator, psi=0.5)
    assert_close(pictures(wide.generator(), psi=0.5), images)
    assert len(wide.generator().synthesis.b4.const) == 512
    logits = wide.discriminator()(images, None)
    torch.testing.assert_close(logits, discriminator(images, None), atol=5e-3, rtol=0)


def test_pictures_that_need_the_clamp_are_not_changed_unasked(saved, tmp_path):
    source = saved(Snapshot.of(*samples.networks(conv_clamp=0.5)).to_bytes())
    with pytest.raises(UserError, match="depend on conv_clamp"):
        convert(source, tmp_path / "G.pth")
    assert not (tmp_path / "G.pth").exists()
    unclamped = load_generator(convert(source, tmp_path / "G.pth", drop_clamp=True))
    assert_close(pictures(unclamped), pictures(samples.networks()[0]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"c_dim": 3}, "class labels"),
        ({"channels": 1}, "not RGB"),
        ({"architecture": "orig"}, "without skip connections"),
        ({}, "z and w of different lengths"),
    ],
)
def test_what_a_pth_cannot_hold_is_refused(options, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        convert(tiny.write_model(tmp_path / "model.pkl", **options), tmp_path / "G.pth")


def test_a_discriminator_must_suit_the_generator(tiny_model, saved, tmp_path):
    grey = saved(samples.torch_bytes(rosinality.state_dict(samples.networks(channels=1)[1])))
    with pytest.raises(UserError, match=r"bin: has a discriminator for 16 px, 1 channels"):
        convert(tiny_model, tmp_path / "joined.pkl", discriminator=grey)


def test_the_command_overwrites_nothing_unasked(tiny_model, saved, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["convert", "--source", *map(str, arguments)])

    dest = saved(b"precious", "mine.pkl")
    refusal = run(tiny_model, "--dest", dest)
    assert (refusal.exit_code, dest.read_bytes()) == (1, b"precious")
    assert "--overwrite" in refusal.output
    assert run(saved(b"junk"), "--dest", dest, "--overwrite").exit_code == 1
    assert dest.read_bytes() == b"precious"
    assert run(tiny_model, "--dest", dest, "--overwrite").output == f"Wrote {dest}\n"
    assert load_generator(dest).img_resolution == tiny.SIZE
    assert "the suffix picks the format" in run(tiny_model, "--dest", tmp_path / "a.onnx").output
