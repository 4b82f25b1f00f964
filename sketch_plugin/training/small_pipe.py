"""A small stand-in for the host's `AugmentPipe`, for training without a checkout.

It has the same transforms and strengths, but resamples without the host's anti-aliasing, fills
vacated pixels with mid-grey, and filters one frequency band where the host filters four.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_utils_ext.grid_sample import grid_sample


class SmallPipe:
    def __init__(self, transforms: frozenset[str], p: Tensor) -> None:
        self.transforms, self.p = transforms, p

    def __call__(self, images: Tensor) -> Tensor:
        if self.transforms & {"xflip", "rotate90", "xint", "scale", "rotate", "aniso", "xfrac"}:
            images = self._move(images)
        return self._corrupt(self._recolour(images))

    def _some(self, name: str, amounts: Tensor) -> Tensor:
        """Each image's amount of a transform: zero where it is not applied."""
        chance = self.p if name in self.transforms else 0.0
        return amounts * (torch.rand_like(amounts[:, :1]) < chance)

    def _move(self, images: Tensor) -> Tensor:
        count, _, size, _ = images.shape
        uniform = torch.rand(5, count, 1, device=images.device)
        normal = torch.randn(4, count, 1, device=images.device)
        flip = 1 - 2 * self._some("xflip", uniform[0].round())
        angle = self._some("rotate90", (uniform[1] * 4).floor() * (math.pi / 2))
        angle = angle + self._some("rotate", uniform[2] * (2 * math.pi))
        zoom = self._some("scale", normal[0] * 0.2).exp2()
        stretch = self._some("aniso", normal[1] * 0.2).exp2()
        # The frame spans 2 in these units.
        pixels = ((torch.cat([*uniform[3:]], 1) * 2 - 1) * size / 8).round()
        shift = self._some("xint", pixels * 2 / size)
        shift = shift + self._some("xfrac", torch.cat([*normal[2:]], 1) / 4)
        cos, sin, across, down = angle.cos(), angle.sin(), flip * zoom * stretch, zoom / stretch
        linear = torch.cat([cos * across, -sin * down, sin * across, cos * down], 1).view(-1, 2, 2)
        theta = torch.cat([linear, shift[:, :, None]], 2)
        return grid_sample(images, F.affine_grid(theta, list(images.shape), align_corners=False))

    def _recolour(self, images: Tensor) -> Tensor:
        uniform = torch.rand(2, len(images), 1, 1, 1, device=images.device)
        normal = torch.randn(3, len(images), 1, 1, 1, device=images.device)
        images = images + self._some("brightness", normal[0] * 0.2)
        images = images * self._some("contrast", normal[1] * 0.5).exp2()
        luma = images.mean(1, keepdim=True)
        chroma = images - luma
        if images.shape[1] == 3:
            # A rotation about the grey axis; the difference of rolls is the cross product with it.
            angle = self._some("hue", uniform[0] * (2 * math.pi))
            turned = (chroma.roll(1, 1) - chroma.roll(-1, 1)) / math.sqrt(3)
            chroma = chroma * angle.cos() + turned * angle.sin()
        luma = luma * (1 - 2 * self._some("lumaflip", uniform[1].round()))
        return luma + chroma * self._some("saturation", normal[2]).exp2()

    def _corrupt(self, images: Tensor) -> Tensor:
        count, _, size, _ = images.shape
        normal = torch.randn(2, count, 1, 1, 1, device=images.device)
        if "imgfilter" in self.transforms:
            detail = images - F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
            images = images + detail * (self._some("imgfilter", normal[0]).exp2() - 1)
        if "noise" in self.transforms:
            images = images + torch.randn_like(images) * self._some("noise", normal[1].abs() * 0.1)
        if "cutout" in self.transforms:
            reach = self._some("cutout", torch.full_like(normal[0], 0.25))
            centres = torch.rand(2, count, 1, 1, 1, device=images.device)
            places = (torch.arange(size, device=images.device) + 0.5) / size
            distance = torch.maximum(
                (places - centres[0]).abs(), (places[:, None] - centres[1]).abs()
            )
            images = images * (distance >= reach)
        return images
