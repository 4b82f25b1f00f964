"""The frozen networks in whose features pictures are compared. All are differentiable."""

import shutil
import tempfile
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from cleanfid.downloads_helper import inception_url
from cleanfid.inception_torchscript import InceptionV3W
from cleanfid.resize import make_resizer
from torch import Tensor, nn

from sketch_plugin.downloads import fetch
from sketch_plugin.errors import UserError
from sketch_plugin.metrics.libraries import imported

INCEPTION_URL: str = inception_url
VGG_URL = "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/vgg16.pt"


class FeatureNetwork(nn.Module, ABC):
    """Pictures are [N, 1 or 3, S, S] in [-1, 1], of any size S."""

    name: str
    """Stands beside every figure made with it."""

    @abstractmethod
    def forward(self, pictures: Tensor) -> Tensor:
        """[N, F]: what FID, KID, precision and recall compare."""

    def perceptual(self, pictures: Tensor) -> Tensor:
        """[N, D], whose squared distances say how different two pictures look."""
        return F.normalize(self(pictures))


@cache
def _resampling(size: int, target: int, device: torch.device) -> Tensor:
    """[target, size]: clean-fid's filter along one axis, read from its response to impulses."""
    # On a grey ground, since it clips the filter's negative lobes.
    impulses = 64 + 64 * np.eye(size, dtype=np.float32)[..., None].repeat(3, 2)
    response = make_resizer("PIL", False, "bicubic", (size, target))(impulses)[..., 0]
    with torch.inference_mode(False):
        return torch.from_numpy(response / 64 - 1).to(device)


def clean_resize(pictures: Tensor, size: int) -> Tensor:
    """What clean-fid's resizer gives for each picture, but batched and on their device."""
    rows, columns = (_resampling(side, size, pictures.device) for side in pictures.shape[2:])
    return (rows @ (pictures @ columns.T)).clamp(-1, 1)


def _levels(pictures: Tensor) -> Tensor:
    """RGB from 0 to 255, as NVIDIA's networks take it."""
    return (pictures.expand(-1, 3, -1, -1).contiguous() + 1) * 127.5


def _channels_last(network: Any) -> Any:
    """Convolutions follow the layout of their weights, and this one is the faster."""
    return network.to(memory_format=torch.channels_last)


@contextmanager
def _torchscript_file(url: str) -> Iterator[Path]:
    path = fetch(url)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield path
    except (RuntimeError, ValueError, AttributeError) as error:
        raise UserError(f"{path}: is damaged; delete it, and it will be downloaded anew") from error


class Inception(FeatureNetwork):
    """clean-fid's "clean" mode."""

    name = "inception"

    def __init__(self) -> None:
        super().__init__()
        # clean-fid wants a folder, and left to itself would trust a file that anyone put in /tmp.
        with _torchscript_file(INCEPTION_URL) as path, tempfile.TemporaryDirectory() as folder:
            shutil.copyfile(path, Path(folder) / INCEPTION_URL.rpartition("/")[2])
            self.network = _channels_last(InceptionV3W(folder, download=False))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(_levels(clean_resize(pictures, 299)))


class NvidiaVgg(FeatureNetwork):
    """The host's network for precision and recall. Its perceptual distance is LPIPS."""

    name = "nvidia-vgg16"

    def __init__(self) -> None:
        super().__init__()
        with _torchscript_file(VGG_URL) as path, path.open("rb") as file:
            # In the layout that the host gives it: its code may count on that when it flattens.
            self.network = torch.jit.load(file, map_location="cpu")

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(_levels(pictures), return_features=True)

    def perceptual(self, pictures: Tensor) -> Tensor:
        return self.network(_levels(pictures), resize_images=False, return_lpips=True)


class Timm(FeatureNetwork):
    """What a model of the timm library hands to its classifier, at 224 px."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, model: str, **options: Any) -> None:
        timm = imported("timm", name)
        super().__init__()
        self.name = name
        try:
            with torch.random.fork_rng([]):
                network = timm.create_model(model, pretrained=True, num_classes=0, **options)
        except Exception as error:  # The hub's client has errors of many unrelated types.
            raise UserError(f"timm/{model} could not be had from Hugging Face ({error})") from error
        self.network = _channels_last(network)
        for buffer, key in {"mean": "mean", "deviation": "std"}.items():
            values = torch.tensor(self.network.pretrained_cfg[key])[:, None, None]
            self.register_buffer(buffer, values * 255)

    def _input(self, pictures: Tensor) -> Tensor:
        return (_levels(pictures) - self.mean) / self.deviation

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(self._input(clean_resize(pictures, 224)))


class Convolutional(Timm):
    """Its perceptual distance is LPIPS without the learned weights: every channel counts alike."""

    def perceptual(self, pictures: Tensor) -> Tensor:
        if pictures.shape[-1] < 32:  # The last stage would have no pixels.
            pictures = clean_resize(pictures, 32)
        x, stages = self._input(pictures), []
        ends = {stage["module"] for stage in self.network.feature_info}
        for name, layer in self._layers():
            x = layer(x)
            if name in ends:
                pixels = x.shape[2] * x.shape[3]
                stages.append(F.normalize(x).permute(0, 2, 3, 1).flatten(1) / pixels**0.5)
                if len(stages) == 5:
                    break
        return torch.cat(stages, 1)

    def _layers(self) -> Iterator[tuple[str, nn.Module]]:
        if hasattr(self.network, "features"):
            return ((f"features.{n}", layer) for n, layer in self.network.features.named_children())
        return self.network.named_children()


NETWORKS: dict[str, Callable[[], FeatureNetwork]] = {
    Inception.name: Inception,
    NvidiaVgg.name: NvidiaVgg,
    "vgg16": partial(Convolutional, "vgg16", "vgg16.tv_in1k"),
    "resnet18": partial(Convolutional, "resnet18", "resnet18.a1_in1k"),
    "dinov2": partial(Timm, "dinov2", "vit_small_patch14_dinov2.lvd142m", img_size=224),
}


def load_features(name: str, device: torch.device | str = "cpu") -> FeatureNetwork:
    """One of `NETWORKS`, downloaded on first use."""
    if name not in NETWORKS:
        raise UserError(f"there is no feature network {name!r}; choose from {', '.join(NETWORKS)}")
    network = NETWORKS[name]().eval()
    for weight in network.parameters():  # TorchScript modules lack `requires_grad_`.
        weight.requires_grad = False
    return network.to(device)
