"""Saves a model in the format that another program reads."""

import copy
import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import nn

from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer
from sketch_plugin.models import blamed_on, locate, read_model
from sketch_plugin.sampling import batch_size, seeded_inputs
from torch_utils_ext.networks import Generator
from torch_utils_ext.pickles import Snapshot, rosinality, safe_tensors
from torch_utils_ext.pickles.widening import widened_discriminator, widened_generator

logger = logging.getLogger(__name__)

SUFFIXES = (".pkl", ".pth", ".pt", ".safetensors")
_MOBILE_TERMS = (
    "MobileStyleGAN is by Sergei Belousov (Apache-2.0). His face model was distilled from NVIDIA's "
    "FFHQ StyleGAN2, so it and models tuned from it are for non-commercial use only."
)
Writer = Callable[[BinaryIO], object]


def convert(
    network: str | Path,
    dest: str | Path,
    *,
    discriminator: str | Path | None = None,
    dest_discriminator: str | Path | None = None,
    drop_clamp: bool = False,
    overwrite: bool = False,
) -> Path:
    """Saves the model `network` (any format; a path, URL or preset) as `dest`, and returns that.

    The suffix of `dest` picks the format: `.pkl` for stylegan2-ada-pytorch, `.pth` for
    GANSketching, `.pt` for rosinality's stylegan2-pytorch, or `.safetensors`.

    Args:
        discriminator: A file to take the discriminator from, such as GANSketching's netD.pth.
        dest_discriminator: Where a `.pth`'s discriminator goes, as GANSketching keeps it apart.
        drop_clamp: Write a `.pth` or `.pt` even if the pictures change without `conv_clamp`.
        overwrite: Replace files that exist.
    """
    dest = Path(dest)
    suffix = dest.suffix.lower()
    paths = [dest] if dest_discriminator is None else [dest, Path(dest_discriminator)]
    _check_destinations(paths, suffix, overwrite)
    snapshot = read_model(network)
    with blamed_on(network):
        snapshot.check()
    if discriminator is not None:
        with blamed_on(discriminator):
            snapshot = snapshot.with_discriminator_from(locate(str(discriminator)))
    with blamed_on(network):
        if suffix == ".pkl":
            writers: list[Writer] = [snapshot.write]
        elif suffix == ".safetensors":
            writers = [lambda file: file.write(safe_tensors.to_bytes(_networks(snapshot)))]
        else:
            checkpoints = _checkpoints(snapshot, suffix, len(paths) > 1)
            if not drop_clamp and (levels := _clamp_effect(snapshot.generator())) > 1:
                raise UserError(
                    f"{network}: its pictures depend on conv_clamp, by up to {levels:.0f} grey "
                    f"levels, and a {suffix} has no clamp; --drop-clamp converts it all the same"
                )
            writers = [partial(torch.save, checkpoint) for checkpoint in checkpoints]
    with ExitStack() as files:
        for path, write in zip(paths, writers, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            write(files.enter_context(atomic_writer(path)))
    if snapshot.is_mobile:
        logger.warning(_MOBILE_TERMS)
    return dest


def _check_destinations(paths: list[Path], suffix: str, overwrite: bool) -> None:
    if suffix not in SUFFIXES:
        raise UserError(f"{paths[0]}: the suffix picks the format; use {', '.join(SUFFIXES)}")
    if len(paths) > 1 and suffix != ".pth":
        raise UserError(f"--dest-discriminator is for .pth; a {suffix} holds both networks")
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError("--dest and --dest-discriminator name the same file")
    for path in paths:
        if path.is_dir():
            raise UserError(f"{path}: is a folder")
        if path.exists() and not overwrite:
            raise UserError(f"{path}: exists; choose another name, or give --overwrite")


def _networks(snapshot: Snapshot) -> dict[str, nn.Module]:
    networks: dict[str, nn.Module] = {"G_ema": snapshot.generator()}
    if snapshot.has_discriminator:
        networks["D"] = snapshot.discriminator()
    return networks


def _checkpoints(snapshot: Snapshot, suffix: str, two_files: bool) -> list[dict[str, Any]]:
    """What each file holds."""
    generator = widened_generator(snapshot.generator())
    bare = [rosinality.state_dict(generator)]
    if two_files or (suffix == ".pt" and snapshot.has_discriminator):
        bare.append(rosinality.state_dict(widened_discriminator(snapshot.discriminator())))
    if suffix == ".pth":
        return bare
    networks = dict(zip(("g", "d"), bare, strict=False))
    return [{"g_ema": bare[0], **networks, "latent_avg": generator.mapping.w_avg}]


@torch.no_grad()
def _clamp_effect(generator: Generator) -> float:
    """The largest change in grey levels, over a few pictures, when the clamp is taken away."""
    if generator.get_submodule("synthesis.b4.conv1").conv_clamp is None:
        return 0
    unclamped = copy.deepcopy(generator.to(best_device()))
    for layer in unclamped.modules():
        vars(layer)["conv_clamp"] = None
    inputs = seeded_inputs(generator, max(2, min(batch_size(generator), 16)), seed=0)
    before, after = (
        network(*inputs, noise_mode="const", force_fp32=True).clamp(-1, 1)
        for network in (generator, unclamped)
    )
    return float((before - after).nan_to_num(2).abs().max() * 127.5)
