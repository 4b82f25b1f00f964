"""Files with the interfaces of NVIDIA's Inception and VGG, and a model to check PPL on."""

import hashlib
import warnings

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sketch_plugin.metrics.features import INCEPTION_URL, VGG_URL
from tests import tiny


class InceptionFile(nn.Module):
    """The host calls `forward`; clean-fid resizes for itself and calls `layers`."""

    def __init__(self, layers):
        super().__init__()
        self.layers = layers

    def forward(
        self, img: Tensor, return_features: bool = False, no_output_bias: bool = False
    ) -> Tensor:
        x = F.interpolate(img.float(), [299, 299], mode="bilinear")
        features = self.layers((x - 128) / 128).reshape(len(img), 2048)
        return features if return_features else features[:, :16].softmax(1)


class VggFile(nn.Module):
    def __init__(self, layers, head):
        super().__init__()
        self.layers, self.head = layers, head

    def forward(
        self,
        img: Tensor,
        resize_images: bool = True,
        return_features: bool = False,
        return_lpips: bool = False,
    ) -> Tensor:
        x = img.float() / 127.5 - 1
        if resize_images:
            x = F.interpolate(x, [224, 224], mode="area")
        x = self.layers(x)
        return x.flatten(1) if return_lpips else self.head(x)


def small_networks():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        inception = nn.Sequential(
            nn.AvgPool2d(23), nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.Conv2d(16, 2048, 3), nn.ReLU()
        )
        vgg = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.Tanh())
        return InceptionFile(inception), VggFile(
            vgg, nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
        )


def fill_download_cache(root, inception, vgg):
    """Puts them where the host and the plugin look, given `DNNLIB_CACHE_DIR=root`."""
    (root / "downloads").mkdir(parents=True)
    for url, network in {INCEPTION_URL: inception, VGG_URL: vgg}.items():
        name = f"{hashlib.md5(url.encode()).hexdigest()}_{url.rpartition('/')[2]}"
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            torch.jit.script(network.eval().requires_grad_(False)).save(root / "downloads" / name)
    return root


def noiseless_networks():
    generator, discriminator = tiny.networks()
    for name, weight in generator.named_parameters():
        if name.endswith("noise_strength"):
            weight.zero_()
    return generator, discriminator
