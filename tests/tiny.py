"""Models and data small enough to train in a test."""

import json
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image, ImageDraw

from torch_utils_ext.mobile import MobileGenerator
from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles import Snapshot

SIZE = 16


def networks(architecture="skip", c_dim=0, channels=3, **kwargs):
    """With biases and noise strengths away from their starting values, so that they count."""
    torch.manual_seed(0)
    shape = {"channel_base": 128, "channel_max": 16, "architecture": architecture, **kwargs}
    generator = Generator(8, c_dim, 12, SIZE, channels, {"num_layers": 2}, shape)
    discriminator = Discriminator(c_dim, SIZE, channels, **shape)
    return _disturbed(generator), _disturbed(discriminator)


def mobile(channels=(16, 16, 8), img_channels=3):
    """A MobileStyleGAN with a block of each width. The three make 32 px."""
    torch.manual_seed(0)
    size, shape = 4 << len(channels), {"channels": list(channels)}
    return _disturbed(MobileGenerator(8, 0, 12, size, img_channels, {"num_layers": 2}, shape))


def _disturbed(network):
    for weight in network.requires_grad_(False).parameters():
        weight += 0.1 * torch.randn_like(weight)
    return network


def write_mobile(path, **kwargs):
    path.write_bytes(Snapshot.of(mobile(**kwargs)).to_bytes())
    return path


def write_model(path, **kwargs):
    path.write_bytes(Snapshot.of(*networks(**kwargs)).to_bytes())
    return path


def any_drafts():
    """A context. No readout of a random model is good enough, and without one every run of the
    fast method passes a thousand samples through the matcher's network."""
    return patch("sketch_plugin.matching.drafts.GOOD_ENOUGH", -1)


def write_sketches(folder, count):
    folder.mkdir()
    for index in range(count):
        image = Image.new("L", (128, 128), 255)
        ImageDraw.Draw(image).rectangle((10, 20 + 4 * index, 60, 100), outline=0, width=3)
        image.save(folder / f"box{index}.png")
    return folder


def write_photos(folder, size=SIZE):
    """Six, bright on the left, with labels of three classes."""
    folder.mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 99, (6, size, size, 3))):
        pixels[:, : size // 2] += 150
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    labels = [[f"{index}.png", index % 3] for index in range(6)]
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))
    return folder


def weights(path, key="G_ema"):
    return dict(Snapshot.read(path).contents[key].tensors())


def changed(before, after):
    """The names of the tensors that differ in any bit."""
    assert before.keys() == after.keys()
    return {name for name in before if not torch.equal(before[name], after[name])}


def statistics(run_directory):
    lines = (run_directory / "stats.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]
