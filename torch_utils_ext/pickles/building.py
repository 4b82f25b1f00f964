"""Our networks from a file's tensors, and records from our networks."""

import inspect
import re
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from torch_utils_ext import mobile, networks
from torch_utils_ext.networks import Dense, Discriminator, Generator
from torch_utils_ext.pickles.architecture import (
    Settings,
    Weights,
    discriminator_kwargs,
    generator_kwargs,
    is_mobile,
)
from torch_utils_ext.pickles.errors import PickleError, failing_as
from torch_utils_ext.pickles.limits import MAX_NETWORK_VALUES, check_limit
from torch_utils_ext.pickles.records import Record

Network = TypeVar("Network", bound=nn.Module)
_W_AVG_SAMPLES = 4096  # As in rosinality's generate.py.


def _kwargs(cls: type, weights: Weights, settings: Settings) -> dict[str, Any]:
    describe = discriminator_kwargs if issubclass(cls, Discriminator) else generator_kwargs
    return describe(weights, settings)


def _kind(cls: type) -> str:
    return "discriminator" if issubclass(cls, Discriminator) else "generator"


def _blaming(cls: type) -> AbstractContextManager[None]:
    wanted = "MobileStyleGAN" if cls is mobile.MobileGenerator else "the host's StyleGAN2"
    return failing_as(f"holds a {_kind(cls)} that is not {wanted} ({{error!r:.200}})")


def build(
    cls: type[Network],
    weights: Weights,
    settings: Settings,
    taps: Tensor | None = None,
    copy: bool = True,
) -> Network:
    """Frozen, and with float32 tensors of its own unless `copy` is off.

    `taps`, of any sum, are the resampling filter for formats that store none with each layer.
    """
    if issubclass(cls, Generator) and is_mobile(weights):
        cls = cast(type[Network], mobile.MobileGenerator)
    with _blaming(cls):
        check_limit(sum(map(Tensor.numel, weights.values())), MAX_NETWORK_VALUES, "weights")
        # On the meta device nothing is allocated until the file's shapes are known to fit.
        with torch.device("meta"):
            network = cls(**_kwargs(cls, weights, settings))
        expected = network.state_dict()
        if taps is not None:
            filters = [name for name in expected if name.endswith("resample_filter")]
            weights = {**dict.fromkeys(filters, taps / taps.sum()), **weights}
        for name in sorted(weights.keys() ^ expected.keys(), key=expected.__contains__):
            raise ValueError(f"{name} is {'missing' if name in expected else 'unknown'}")
        for name, tensor in weights.items():
            if tensor.shape != expected[name].shape or not tensor.numel():
                raise ValueError(f"{name} has the shape {list(tensor.shape)}")
            if not tensor.is_floating_point():
                raise ValueError(f"{name} holds {tensor.dtype}")
        if copy:
            weights = {name: torch.empty(old.shape).copy_(old) for name, old in weights.items()}
        # A sum is finite only if its terms are, and is far quicker to test than they are.
        if not all(tensor.sum(dtype=torch.float32).isfinite() for tensor in weights.values()):
            raise PickleError(f"holds a {_kind(cls)} whose weights are not all finite")
        network.requires_grad_(False).load_state_dict(weights, assign=True)
    return network.eval()


def rebuild(cls: type[Network], record: Record, copy: bool = True) -> Network:
    with _blaming(cls):
        return build(cls, dict(record.tensors()), Settings.of(record), copy=copy)


def _source(network: nn.Module) -> str:
    """The host runs one file, so an architecture that builds on `networks.py` is joined to it."""
    source = inspect.getsource(networks)
    if isinstance(network, mobile.MobileGenerator):
        own_imports = r"(?m)^from (__future__|torch_utils_ext\.networks) import (\([^)]*\)|.*)$"
        source += re.sub(own_imports, "", inspect.getsource(mobile))
    return source


def recorded(network: nn.Module) -> Record:
    """Embeds this project's source, and shares its tensors with `network`."""
    record = Record.of(network, _source(network))
    weights = dict(record.tensors())
    record.state["_init_kwargs"] = _kwargs(type(network), weights, Settings.of(record))
    return record


def set_w_avg(generator: Generator, stored: Tensor | None) -> None:
    """For formats that may hold no mean w, or one that does not fit."""
    if stored is None or stored.numel() != generator.w_dim:
        z = torch.randn(_W_AVG_SAMPLES, generator.z_dim, generator=torch.Generator().manual_seed(0))
        stored = generator.mapping.w(z, None).mean(0)
    generator.mapping.w_avg.copy_(stored.flatten())


def fold_shift(generator: Generator, shift: Tensor) -> None:
    """Makes a frozen generator on the CPU draw the pictures of w + `shift`.

    The mapping ends in an activation, so it cannot carry the shift. Every style is affine in w,
    so the styles' biases can.
    """
    offset = shift.detach().cpu().double().reshape(generator.w_dim)
    for affine in generator.synthesis.modules():
        if isinstance(affine, Dense):
            moved = affine.weight.double() @ offset * (affine.weight_gain / affine.bias_gain)
            affine.bias.copy_(affine.bias + moved)
