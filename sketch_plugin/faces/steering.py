"""Drives a frozen StyleGAN2 of faces with a sketch's component codes.

A linear map from codes and colour to w is fitted on the generator's own samples. A seed's w then
moves by the map of the difference between the wanted codes and its own, with its colour held.
What a sketch does not decide stays the seed's.
"""

import hashlib
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.extractors import Extractor
from sketch_plugin.faces.finder import shared_landmarks, transform
from sketch_plugin.faces.layout import COMPONENTS
from sketch_plugin.faces.model import FaceModel
from sketch_plugin.faces.networks import in_batches
from sketch_plugin.faces.pairs import extracted, generated_photos, sketches_of, truncated_ws
from sketch_plugin.faces.projection import project
from sketch_plugin.faces.windows import SAMPLE
from sketch_plugin.matching.bank import fingerprint
from sketch_plugin.matching.cache import Chunk, ChunkCache
from sketch_plugin.pictures import to_levels, to_rgb, to_signed
from sketch_plugin.sampling import device_of, seeded_inputs, synthesise
from torch_utils_ext.networks import Generator

_DIRECTIONS = 16  # of each component's code: the rest is mostly the extractor's noise
_W_DIRECTIONS = 64
_RIDGE = 0.01  # of the largest variance
_MOST_DEVIATIONS = 2.5
_ROUNDS = 3


def _whitening(centred: Tensor, most: int) -> Tensor:
    """To the leading principal components, at unit variance."""
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    return directions[:, -most:] / (variances[-most:] + _RIDGE * variances[-1] + 1e-20).sqrt()


def _reliable_slopes(inputs: Tensor, ws: Tensor) -> Tensor:
    """Regression along the canonical correlations that are stronger than chance would give."""
    count, outputs = len(inputs), ws @ _whitening(ws, _W_DIRECTIONS)
    joint = _whitening(inputs, inputs.shape[1])  # The components are not independent.
    left, correlations, right = torch.linalg.svd((inputs @ joint).T @ outputs / count, False)
    chance = (inputs.shape[1] / count) ** 0.5 + (outputs.shape[1] / count) ** 0.5
    return joint @ left * (correlations * (correlations > chance)) @ right @ outputs.T @ ws / count


class Steering:
    def __init__(
        self, model: FaceModel, generator: Generator, extractor: Extractor, samples: int = 2048
    ) -> None:
        """The fit renders `samples` faces, once: it is cached."""
        self._model, self._generator, self._extractor = model, generator, extractor
        digest = hashlib.sha256(repr((samples, model.shape, model.landmarks)).encode())
        digest.update(Path(__file__).read_bytes())
        for module in (model.networks.encoders, generator, extractor):
            for part in fingerprint(module):
                digest.update(part)
        fit = ChunkCache(f"face-{digest.hexdigest()[:32]}").get(0, lambda: self._fit(samples))
        self._frame, self._mean, self._codes = fit["frame"], fit["mean"], fit["codes"]
        self._whitening, self._slopes = fit["whitening"], fit["slopes"].to(device_of(generator))

    def _seen(self, ws: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The sketches and mean colours of the generator's faces, moved by an affine `frame`.

        The photos are moved, at twice the size. Moving their sketches would leave lines fainter
        and of another width than any that the encoders know.
        """
        size = 2 * self._model.size
        grid = F.affine_grid(frame[None], [1, 3, size, size], align_corners=False)

        def moved(large: Tensor) -> Tensor:
            grids = grid.expand(len(large), -1, -1, -1)
            large = F.grid_sample(to_signed(large), grids, "bilinear", "border", False)
            return F.avg_pool2d(large, 2)

        photos = in_batches(moved, generated_photos(self._generator, ws, size), size)
        sketches = sketches_of(extracted(to_levels(photos), self._extractor))
        outside = grid[0, ::2, ::2].abs().amax(2) > 1
        return sketches.masked_fill(outside, 1), photos.mean((2, 3))

    def _traits(self, ws: Tensor, frame: Tensor) -> Tensor:
        """On the CPU: each face's five codes, as seen in the model's frame, then its colour."""
        sketches, colours = self._seen(ws, frame)
        return torch.cat([self._model.encode(sketches).flatten(1).cpu(), colours], 1)

    def _fit(self, samples: int) -> Chunk:
        ws = truncated_ws(self._generator, *seeded_inputs(self._generator, samples, seed=0))
        landmarks = shared_landmarks(self._seen(ws[:SAMPLE], torch.eye(2, 3))[0])
        if landmarks is None:
            raise UserError("--network: its samples are not aligned faces")
        scale, shift = transform(self._model.landmarks, landmarks)
        frame = torch.from_numpy(np.c_[np.diag(scale), scale + 2 * shift - 1]).float()
        traits = torch.cat([self._traits(some, frame) for some in ws.split(SAMPLE)])
        centred, ws = (traits - traits.mean(0)).double(), (ws - ws.mean(0)).cpu().double()
        groups = centred.split([self._model.shape.code_size] * len(COMPONENTS) + [3], 1)
        whitening = torch.block_diag(*(_whitening(group, _DIRECTIONS) for group in groups))
        slopes = _reliable_slopes(centred @ whitening, ws)
        fit = {"frame": frame, "mean": traits.mean(0), "whitening": whitening, "slopes": slopes}
        fit["codes"] = traits[:, :-3].unflatten(1, (len(COMPONENTS), -1))
        return {name: values.float() for name, values in fit.items()}

    def _whitened(self, traits: Tensor) -> Tensor:
        deviations = (traits - self._mean) @ self._whitening
        return deviations.clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).to(self._slopes.device)

    @torch.no_grad()
    def steer(self, codes: Tensor, ws: Tensor) -> Tensor:
        """Each of `ws` [N, w_dim], moved to draw the face of `codes` [5, code size]."""
        own = self._traits(ws, self._frame)
        # A drawing can lie far outside the generator's faces, where the map means nothing.
        codes = project(codes.cpu()[None], self._codes)
        wanted = torch.cat([codes.flatten().expand(len(ws), -1), own[:, -3:]], 1)
        for done in range(_ROUNDS):
            own = self._traits(ws, self._frame) if done else own
            ws = ws + (self._whitened(wanted) - self._whitened(own)) @ self._slopes
        return ws

    @torch.no_grad()
    def photos(self, codes: Tensor, z: Tensor, labels: Tensor) -> Tensor:
        """One for each z, at the generator's size and on the CPU."""
        ws = self.steer(codes, truncated_ws(self._generator, z, labels))
        pictures = [synthesise(self._generator, w).float().cpu() for w in ws.split(4)]
        return to_rgb(torch.cat(pictures))
