"""A network pickle's contents, and our networks built from them."""

import inspect
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from torch_utils_ext import networks
from torch_utils_ext.networks import Dense, Discriminator, Generator
from torch_utils_ext.pickles.architecture import discriminator_kwargs, generator_kwargs
from torch_utils_ext.pickles.reading import unpickle
from torch_utils_ext.pickles.records import PickleError, Record
from torch_utils_ext.pickles.writing import dump

Network = TypeVar("Network", bound=nn.Module)


class Snapshot:
    """The dict that the host pickles. Whatever is not replaced is written back as it came."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self.contents = contents

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        """Runs none of the file's code. Raises `PickleError` if it holds no StyleGAN2 generator."""
        with path.open("rb") as file:
            contents = unpickle(file)
        if not isinstance(contents, dict) or not isinstance(contents.get("G_ema"), Record):
            raise PickleError("holds no generator under 'G_ema', so it is not a network pickle")
        return cls(contents)

    @classmethod
    def of(cls, generator: Generator, discriminator: Discriminator) -> "Snapshot":
        """For networks on the CPU with no host-written source: it embeds `networks.py`."""
        source = inspect.getsource(networks)

        def record(network: nn.Module, kwargs_of: Callable[[Record], dict[str, Any]]) -> Record:
            made = Record.of(network, source).with_weights(network.state_dict())
            made.state["_init_kwargs"] = kwargs_of(made)
            return made

        return cls(
            {
                "G": record(generator, generator_kwargs),
                "D": record(discriminator, discriminator_kwargs),
                "G_ema": record(generator, generator_kwargs),
                "augment_pipe": None,
                "training_set_kwargs": None,
            }
        )

    def generator(self) -> Generator:
        """`G_ema`, the one whose pictures users know; frozen, and with tensors of its own."""
        return _build(Generator, generator_kwargs, self.contents["G_ema"])

    def discriminator(self) -> Discriminator:
        record = self.contents.get("D")
        if not isinstance(record, Record):
            raise PickleError("holds no discriminator under 'D', and this method starts from one")
        return _build(Discriminator, discriminator_kwargs, record)

    def updated(
        self,
        generator: Generator,
        discriminator: Discriminator | None = None,
        training_set_kwargs: Mapping[str, Any] | None = None,
    ) -> "Snapshot":
        """A copy with these networks' weights. `G` and `G_ema` both hold `generator`."""
        contents = dict(self.contents)
        for key in ("G", "G_ema"):
            contents[key] = self.contents["G_ema"].with_weights(generator.state_dict())
        if discriminator is not None:
            contents["D"] = self.contents["D"].with_weights(discriminator.state_dict())
        if training_set_kwargs is not None:
            contents["training_set_kwargs"] = dict(training_set_kwargs)
        return Snapshot(contents)

    def shifted(self, shift: Tensor) -> "Snapshot":
        """A copy whose pictures are those of w + `shift` ([w_dim] or [1, w_dim], on any device).

        The mapping ends in an activation, so it cannot carry the shift. Every style is affine in w,
        so the styles' biases can. `mapping` and `w_avg` stay as they are, and truncation pulls
        toward the shifted mean.
        """
        generator = self.generator()
        offset = shift.detach().cpu().double().reshape(generator.w_dim)
        for affine in generator.synthesis.modules():
            if isinstance(affine, Dense):
                moved = affine.weight.double() @ offset * (affine.weight_gain / affine.bias_gain)
                affine.bias.copy_(affine.bias + moved)
        return self.updated(generator)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        dump(self.contents, file)
        return file.getvalue()


def _build(
    cls: type[Network], kwargs_of: Callable[[Record], dict[str, Any]], record: Record
) -> Network:
    try:
        weights = {name: tensor.detach() for name, tensor in record.tensors()}
        # On the meta device nothing is allocated until the file's shapes are known to fit.
        with torch.device("meta"):
            network = cls(**kwargs_of(record))
        expected = network.state_dict()
        for name in sorted(weights.keys() | expected.keys()):
            if name not in weights or name not in expected:
                raise KeyError(name)
            if weights[name].shape != expected[name].shape:
                raise ValueError(f"{name} has the shape {list(weights[name].shape)}")
    except PickleError:
        raise
    except Exception as error:  # The records are the file's, so any step can fail in any way.
        raise PickleError(
            f"holds a {cls.__name__.lower()} that is not the host's StyleGAN2 ({error!r})"
        ) from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise PickleError(f"holds a {cls.__name__.lower()} whose weights are not all finite")
    copies = {
        name: tensor.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        for name, tensor in weights.items()
    }
    network.load_state_dict(copies, assign=True)
    return network.requires_grad_(False).eval()
