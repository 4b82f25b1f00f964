"""Reads the kind of a 64 px shoe from its silhouette and edges, with no network at all."""

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.quality import probes
from sketch_plugin.sampling import seeded_inputs, synthesise
from torch_utils_ext.networks import Generator

# A tall boot reaches the calf, a high-top is an ankle boot, any low laced shoe is a sneaker, and
# flats take in loafers and flat sandals.
KINDS = {"H": "high-heel", "T": "tall-boot", "A": "ankle-boot", "S": "sneaker", "F": "flat"}
# The base's first samples from this seed, model-labelled from contact sheets; "?" is unclear.
_SEED = 54321
_LABELS = """
?AAFAFATSA AAAFFSAS?? AAAFAAS?FF SHSFAASAHA FFASHHTFHF AS?FTSASAA SHTAAS?AAF SAHSASHSS? AASFSATT??
ASATATFSAF SATSHFSSAH AF??AHFFSH FSAAAFAHSA SSASFTSAAF S?SSAAHTSF HSHFFFFAAS SSSF?FT?SA AAAHHSSASS
AFASAFAATS AS?ASFSSST FSSSAAFSSS SFAF??SHSA SFFAAS?SSA T?TAAASAHA HA?TSFHSTT AFFFASFSAS ASFSSSAH??
SSS?STAFTA HSSHSHSSSF SAATFSASSF SHSSAF?FFH S?ST?HSSSA ASS?ASFAFT SAHSAAFSAA ATAAAFF?AS SSASFASTFA
FASS?SSFAH ?TSAASTASF FSSF?HASHS AHSSAHFSSA
"""
_PENALTY, _ORIENTATIONS = 0.1, 6


def _features(pictures: Tensor) -> Tensor:
    pictures = F.interpolate(pictures.clamp(-1, 1), 64, mode="bilinear", antialias=True)
    # Saturates early, so that a white shoe has the silhouette of a black one.
    shape = ((0.92 - pictures.amin(1, keepdim=True)) * 5).clamp(0, 1)
    down, across = torch.gradient(pictures.mean(1, keepdim=True), dim=(2, 3))
    angles = torch.arange(_ORIENTATIONS).view(-1, 1, 1) * torch.pi / _ORIENTATIONS
    edges = F.avg_pool2d((across * angles.cos() + down * angles.sin()).abs(), 8).sqrt()
    parts = [F.avg_pool2d(shape, 4).flatten(1) / 8, F.normalize(edges.flatten(1))]
    return torch.cat(parts, 1)


class ShoeJudge:
    @torch.no_grad()
    def __init__(self, base: Generator) -> None:
        letters = "".join(_LABELS.split())
        w = base.mapping.w(*seeded_inputs(base, len(letters), _SEED))
        self._examples = torch.cat([_features(synthesise(base, part)) for part in w.split(16)])
        self._scale = torch.pdist(self._examples).square().median()
        targets = torch.tensor([[float(letter == kind) for kind in KINDS] for letter in letters])
        kernel, known = self._kernel(self._examples), targets.sum(1) > 0
        self._weights = probes.ridge(kernel, targets, known, _PENALTY)
        outputs = probes.unseen(kernel, targets, known, _PENALTY, torch.arange(len(letters)))
        said, truth = outputs[known].argmax(1), targets[known].argmax(1)
        self.agreement = "; ".join(
            probes.agreement(kind, said == number, truth == number)
            for number, kind in enumerate(KINDS.values())
        )
        """With the labels, by cross-validation."""

    def _kernel(self, features: Tensor) -> Tensor:
        return (-torch.cdist(features, self._examples).square() / self._scale).exp()

    def read(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Features, and an output for each of `KINDS`, for [N, 3, S, S] in [-1, 1]."""
        features = torch.cat([_features(part) for part in pictures.split(64)])
        return features, self._kernel(features) @ self._weights
