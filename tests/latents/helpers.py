import numpy as np
import torch
from click.testing import CliRunner
from PIL import Image

from sketch_plugin.cli import main
from sketch_plugin.models import read_model
from sketch_plugin.pictures import to_pixels
from sketch_plugin.sampling import refresh_w_avg


def sketchgan(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0
    return result.output


def read(path):
    return np.asarray(Image.open(path)).astype(int)


def apart(first, second):
    """The largest difference, in grey levels."""
    return abs(np.asarray(first, int) - np.asarray(second, int)).max()


def seed_z(seed, z_dim=8):
    return torch.from_numpy(np.random.RandomState(seed).randn(1, z_dim))


def drawn(generator, ws):
    return to_pixels(generator.synthesis(ws, "const"))[0]


def write_tuned(source, path, seed=1):
    """The source with another mapping, as tuning leaves it."""
    snapshot, rng = read_model(source), torch.Generator().manual_seed(seed)
    generator = snapshot.generator()
    for weight in generator.mapping.parameters():
        weight += 0.5 * weight.std() * torch.randn(weight.shape, generator=rng)
    refresh_w_avg(generator)
    path.write_bytes(snapshot.updated(generator).to_bytes())
    return path
