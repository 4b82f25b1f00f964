import gzip
import io
import os
import zipfile

import numpy as np
import pytest
import torch

import sketch_plugin
from sketch_plugin import UserError
from sketch_plugin.models import load_generator, read_model
from tests.test_pickles import Call
from torch_utils_ext.pickles import Snapshot, rosinality

from . import samples
from .samples import assert_close, pictures, prefixed, tf_bytes, tf_generator, torch_bytes


@pytest.mark.parametrize("name", samples.FORMATS)
def test_every_format_gives_the_same_model_and_an_ordinary_pickle(name, saved):
    generator, discriminator = samples.networks()
    opened = read_model(saved(samples.FORMATS[name](generator, discriminator)))
    images = pictures(generator)
    for snapshot in (opened, Snapshot.read(saved(opened.to_bytes(), "again.pkl"))):
        assert_close(pictures(snapshot.generator()), images)
        assert snapshot.has_discriminator == (name in samples.WITH_DISCRIMINATOR)
        if snapshot.has_discriminator:
            assert_close(snapshot.discriminator()(images, None), discriminator(images, None))


@pytest.mark.usefixtures("any_drafts")
def test_a_generator_alone_is_tuned_by_fast_and_refused_by_paper(saved, sketch_folder, tmp_path):
    model = saved(samples.FORMATS["gansketching"](*samples.networks()))
    options = {"outdir": tmp_path, "resume": model, "sketch_data": sketch_folder, "sketch_steps": 2}
    tuned = sketch_plugin.train(sketch_bank=256, **options)
    assert not torch.equal(pictures(load_generator(tuned)), pictures(load_generator(model)))
    with pytest.raises(UserError, match=r"holds no discriminator.*convert --discriminator"):
        sketch_plugin.train(**{**options, "resume": tuned}, sketch_method="paper")


def test_w_avg_is_the_files_or_else_measured(saved):
    generator, _ = samples.networks()
    tensors, given = rosinality.state_dict(generator), torch.randn(12)
    stored = load_generator(saved(torch_bytes({"g_ema": tensors, "latent_avg": given})))
    assert torch.equal(stored.mapping.w_avg, given)
    w = generator.mapping.w(torch.randn(20000, 12), None)
    measured = load_generator(saved(torch_bytes(tensors))).mapping.w_avg
    assert ((measured - w.mean(0)).abs() < 0.08 * w.std(0)).all()


def test_a_checkpoint_without_noise_gets_the_same_noise_each_time(saved):
    tensors = rosinality.state_dict(samples.networks()[0])
    path = saved(torch_bytes({name: tensors[name] for name in tensors if "noises" not in name}))
    assert torch.equal(pictures(load_generator(path)), pictures(load_generator(path)))
    assert 0.8 < load_generator(path).synthesis.b16.conv1.noise_const.std() < 1.2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_become_float32(dtype, saved):
    generator, _ = samples.networks()
    path = saved(torch_bytes(rosinality.state_dict(generator.to(dtype))))
    assert_close(pictures(load_generator(path)), pictures(generator.float()))


def test_a_w_shift_survives(saved):
    generator, shift, z = samples.networks()[0], torch.randn(1, 12), torch.randn(4, 12)
    tensors = rosinality.state_dict(generator) | {"style.3.w_shift": shift}
    wanted = generator.synthesis(generator.mapping(z, None) + shift, noise_mode="const")
    assert_close(load_generator(saved(torch_bytes(tensors)))(z, None, noise_mode="const"), wanted)


@pytest.mark.parametrize(("function", "group_size"), [("D_stylegan2", 4), ("D_main", None)])
def test_each_tensorflow_discriminator_keeps_its_own_default_group(function, group_size, saved):
    generator, discriminator = samples.networks()
    pickled = tf_generator(generator)
    path = saved(tf_bytes((pickled, samples.tf_discriminator(discriminator, function), pickled)))
    assert read_model(path).discriminator().b4.mbstd.group_size == group_size


@pytest.mark.parametrize("zipped", [True, False])
def test_no_code_in_a_checkpoint_runs(zipped, saved, tmp_path):
    checkpoint = samples.training_checkpoint(*samples.networks())
    checkpoint["args"] = Call(os.mkdir, str(tmp_path / "ran"))
    assert load_generator(saved(torch_bytes(checkpoint, zipped))).img_resolution == 16
    assert not (tmp_path / "ran").exists()


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def progressive(generator, discriminator):
    pickled = tf_generator(generator)
    pickled.components["synthesis"].variables.append(("ToRGB_lod0/bias", np.zeros(3)))
    return tf_bytes(pickled)


def two_generators(generator, discriminator):
    return torch_bytes(dict.fromkeys(("cats", "dogs"), rosinality.state_dict(generator)))


OTHER_FILES = {
    "configs A to D": progressive,
    "option 'normalize_latents'": lambda g, d: tf_bytes(tf_generator(g, normalize_latents=False)),
    "four taps": lambda g, d: tf_bytes(tf_generator(g, resample_kernel=[1, 2, 1])),
    "activation 'swish'": lambda g, d: tf_bytes(tf_generator(g, nonlinearity="swish")),
    "impossible value 'a'": lambda g, d: tf_bytes(tf_generator(g, conv_clamp="a")),
    "a discriminator but no generator": lambda g, d: torch_bytes(rosinality.state_dict(d)),
    "several networks": two_generators,
    "attention.weight is unknown": lambda g, d: torch_bytes(
        rosinality.state_dict(g) | {"attention.weight": torch.ones(1)}
    ),
    "other than StyleGAN2, starting with 'fc.weight'": lambda g, d: torch_bytes(
        prefixed("fc.", torch.nn.Linear(1, 1).state_dict())
    ),
    "whole 'torch.nn.modules.linear.Linear'": lambda g, d: torch_bytes(torch.nn.Linear(1, 1)),
    "StyleGAN3": lambda g, d: torch_bytes({"synthesis.input.weight": torch.ones(1)}),
    "TorchScript": lambda g, d: zipped({"m/data.pkl": b"", "m/constants.pkl": b""}),
    "zip archive": lambda g, d: zipped({"cat.pkl": b""}),
    "numpy arrays": lambda g, d: zipped({"lat_comp.npy": b""}),
    "is an archive": lambda g, d: gzip.compress(b"model"),
    "picture": lambda g, d: b"\x89PNG\r\n\x1a\n",
    "is text": lambda g, d: b'{"error": "Repository not found"}',
}


@pytest.mark.parametrize("cause", OTHER_FILES)
def test_anything_else_is_named_for_what_it_is(cause, saved):
    path = saved(OTHER_FILES[cause](*samples.networks()))
    with pytest.raises(UserError) as refusal:
        load_generator(path)
    assert cause in refusal.value.message.removeprefix(f"{path}: ")
