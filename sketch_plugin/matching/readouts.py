"""Small maps from a generator's early features to what the rest of the work would have given."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.adam import Adam, one_cycle
from sketch_plugin.blur import blur_matrix
from sketch_plugin.matching.cache import Chunk
from sketch_plugin.matching.linear import ridge
from sketch_plugin.matching.protocol import Description

_MOST_PIXELS = 32768
_WIDTH, _BATCH, _EPOCHS, _PEAK_LR = 256, 16, 7, 0.006


def fit_pictures(features: Tensor, pictures: Tensor) -> Chunk:
    """Linear, from each pixel of the features [N, C, s, s] to the pixels that it covers."""
    covered = F.pixel_unshuffle(pictures, pictures.shape[-1] // features.shape[-1])
    x, y = (maps.movedim(1, 3).flatten(0, 2) for maps in (features, covered))
    every = len(x) // _MOST_PIXELS | 1  # Odd, so as to meet every column.
    x, y = x[::every].float().cpu(), y[::every].cpu()
    spread = x.std(0) + 1e-6
    weight = ridge((x - x.mean(0)) / spread, y - y.mean(0), 0.001) / spread[:, None]
    return {"weight": weight, "bias": y.mean(0) - x.mean(0) @ weight}


def read_pictures(readout: Chunk, features: Tensor, channels: int) -> Tensor:
    weight, bias = (readout[name].to(features.device) for name in ("weight", "bias"))
    covered = (features.movedim(1, 3).float() @ weight + bias).movedim(3, 1)
    return F.pixel_shuffle(covered, math.isqrt(len(bias) // channels))


def pooled(features: Tensor, patches: int) -> Tensor:
    """[N, C, s, s] to [N, patches, C]."""
    grid = math.isqrt(patches)
    features = features.float() if features.dtype == torch.float16 else features
    side = blur_matrix(features[0, 0].float(), 0.45 * max(features.shape[-1] / grid, 1), grid)
    return torch.kron(side, side).to(features.dtype) @ features.flatten(2).mT


def _patches(readout: Chunk, features: Tensor) -> Tensor:
    """Two layers for each patch, with a look at the other patches between them."""
    x = (features - readout["mean"].to(features.dtype)) * readout["scale"].to(features.dtype)
    with torch.autocast(x.device.type, torch.bfloat16, x.dtype == torch.bfloat16):
        hidden = F.gelu(x @ readout["first"] + readout["places"].to(x.dtype))
        hidden = F.gelu(hidden + readout["around"] @ hidden @ readout["second"])
        return (hidden @ readout["last"]).float() * readout["spread"] + readout["centre"]


def _all_known(readout: Chunk, patches: Tensor, w: Tensor) -> Tensor:
    """Colours come from the later layers' styles, of which only w tells."""
    both = (
        (patches - readout["centre"]) / readout["spread"],
        (w - readout["w mean"]) / readout["w spread"],
    )
    return torch.cat([part.flatten(1) / part[0].numel() ** 0.5 for part in both], 1)


def fit_descriptions(features: Tensor, w: Tensor, description: Description) -> Chunk:
    """`features` are `pooled`. All is on the generator's device."""
    (count, places, channels), device = features.shape, features.device
    rng, (targets, whole) = torch.Generator().manual_seed(0), description

    def start(inputs: int, outputs: int) -> Tensor:
        return torch.randn(inputs, outputs, generator=rng) / (3 * inputs) ** 0.5

    mean = features.mean(0, dtype=torch.float32)
    weights = {
        "first": start(channels, _WIDTH),
        "places": torch.zeros(places, _WIDTH),
        "around": torch.full([places, places], 1 / places),
        "second": start(_WIDTH, _WIDTH),
        "last": start(_WIDTH, targets.shape[2]),
    }
    readout = {name: values.to(device).requires_grad_() for name, values in weights.items()}
    adam = Adam(readout.values(), (0.9, 0.999), weight_decay=0.05)
    readout |= {
        "mean": mean,
        "scale": 1 / ((features[:256] - mean).std([0, 1]) + 1e-6),
        "centre": targets.mean(0),
        "spread": (targets - targets.mean(0)).std() + 1e-6,
        "w mean": w.mean(0),
        "w spread": (w - w.mean(0)).std() + 1e-6,
    }
    with torch.enable_grad():
        for lr in _PEAK_LR * one_cycle(_EPOCHS * count // _BATCH, device):
            rows = torch.randint(count, [_BATCH], generator=rng).to(device)
            error = F.mse_loss(_patches(readout, features[rows]), targets[rows])
            (error / readout["spread"] ** 2).backward()
            adam.step(lr)
    readout = {name: values.detach() for name, values in readout.items()}
    patches = torch.cat([_patches(readout, part) for part in features.split(64)])
    known = _all_known(readout, patches, w).cpu()
    to_whole = ridge(known, (whole - whole.mean(0)).cpu(), 0.1).to(device)
    return readout | {
        "to whole": to_whole,
        "whole mean": whole.mean(0) - known.mean(0).to(device) @ to_whole,
    }


def read_descriptions(readout: Chunk, features: Tensor, w: Tensor) -> Description:
    patches = _patches(readout, features)
    whole = _all_known(readout, patches, w) @ readout["to whole"] + readout["whole mean"]
    return Description(patches, whole)
