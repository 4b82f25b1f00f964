"""A model in the layout of the host's pickles, and our networks built from it."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from torch import Tensor, nn

from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles.architecture import is_mobile
from torch_utils_ext.pickles.building import fold_shift, rebuild, recorded
from torch_utils_ext.pickles.errors import DAMAGED, PickleError, failing_as
from torch_utils_ext.pickles.reading import read_contents
from torch_utils_ext.pickles.records import Record
from torch_utils_ext.pickles.writing import dump

# The host's loader insists on a module under 'D', but not on one that does anything.
_ABSENT_SOURCE = """import torch

class Absent(torch.nn.Module):
    def __init__(self, **kwargs):
        super().__init__()
"""
_ABSENT = Record("Absent", _ABSENT_SOURCE, Record.of(nn.Module(), "").state)


class Snapshot:
    """The dict that the host pickles. Whatever is not replaced is written back as it came."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self.contents = contents

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        """From any format in docs/pickles.md, whatever the file is called. Runs none of its code.

        Raises `PickleError` if it holds no StyleGAN2 generator.
        """
        snapshot = cls(read_contents(path))
        if not isinstance(snapshot.contents.get("G_ema"), Record):
            raise PickleError(
                "holds a discriminator but no generator"
                if snapshot.has_discriminator
                else "holds no generator under 'G_ema' or 'G'"
            )
        return snapshot

    @classmethod
    def of(cls, generator: Generator, discriminator: Discriminator | None = None) -> "Snapshot":
        """For networks with no host-written source: it embeds this project's."""
        networks = {"G": generator, "D": discriminator, "G_ema": generator}
        records = {
            key: recorded(network).with_weights(network.state_dict())
            for key, network in networks.items()
            if network is not None
        }
        return cls({**records, "augment_pipe": None, "training_set_kwargs": None})

    @property
    def has_discriminator(self) -> bool:
        record = self.contents.get("D")
        return isinstance(record, Record) and record.class_name != _ABSENT.class_name

    @property
    def is_mobile(self) -> bool:
        """Whether the generator is a MobileStyleGAN. `check` says if it is sound."""
        with failing_as(DAMAGED):
            return is_mobile(dict(self.contents["G_ema"].tensors()))

    def generator(self) -> Generator:
        """`G_ema`, the one whose pictures users know; frozen, and with tensors of its own."""
        return rebuild(Generator, self.contents["G_ema"])

    def discriminator(self) -> Discriminator:
        if not self.has_discriminator and self.is_mobile:
            raise PickleError(
                "holds no discriminator, as MobileStyleGAN comes without one, so it cannot be "
                "trained adversarially: tune it to sketches by the fast method, with no --kimg"
            )
        if not self.has_discriminator:
            raise PickleError(
                "holds no discriminator, which adversarial training starts from; the fast method "
                "alone needs none, and `sketchgan convert --discriminator FILE` adds one"
            )
        return rebuild(Discriminator, self.contents["D"])

    def check(self) -> None:
        """Raises `PickleError` unless the networks are sound and suit each other."""
        generator = rebuild(Generator, self.contents["G_ema"], copy=False)
        if self.has_discriminator:
            discriminator = rebuild(Discriminator, self.contents["D"], copy=False)
            made, judged = (
                f"{network.img_resolution} px, {network.img_channels} channels "
                f"and {network.c_dim} classes"
                for network in (generator, discriminator)
            )
            if made != judged:
                raise PickleError(f"has a discriminator for {judged}; the generator has {made}")

    def with_discriminator_from(self, path: Path) -> "Snapshot":
        """A copy with the discriminator in that file, which need hold no generator."""
        joined = Snapshot({**self.contents, "D": read_contents(path).get("D")})
        if not joined.has_discriminator:
            raise PickleError("holds no discriminator")
        joined.check()
        return joined

    def with_one_generator(self) -> "Snapshot":
        """A third smaller, in memory and on disk: `G`, which nothing here reads, is `G_ema`."""
        return Snapshot({**self.contents, "G": self.contents["G_ema"]})

    def updated(
        self,
        generator: Generator,
        discriminator: Discriminator | None = None,
        training_set_kwargs: Mapping[str, Any] | None = None,
    ) -> "Snapshot":
        """A copy with these networks' weights. `G` and `G_ema` both hold `generator`."""
        contents = dict(self.contents)
        tuned = self.contents["G_ema"].with_weights(generator.state_dict())
        contents.update(G=tuned.with_weights(dict(tuned.tensors()), own=False), G_ema=tuned)
        if discriminator is not None and self.has_discriminator:
            contents["D"] = self.contents["D"].with_weights(discriminator.state_dict())
        elif discriminator is not None:
            contents["D"] = recorded(discriminator).with_weights(discriminator.state_dict())
        if training_set_kwargs is not None:
            contents["training_set_kwargs"] = dict(training_set_kwargs)
        return Snapshot(contents)

    def shifted(self, shift: Tensor) -> "Snapshot":
        """A copy whose pictures are those of w + `shift` ([w_dim] or [1, w_dim], on any device).

        The shift goes into the styles' biases. `mapping` and `w_avg` stay as they are, and
        truncation pulls toward the shifted mean.
        """
        generator = self.generator()
        fold_shift(generator, shift)
        return self.updated(generator)

    def write(self, file: BinaryIO) -> None:
        """As a pickle with every key that the host's loader asks for."""
        contents = {"augment_pipe": None, "training_set_kwargs": None, **self.contents}
        if not isinstance(contents.get("G"), Record):
            contents["G"] = contents["G_ema"]
        if not self.has_discriminator:
            contents["D"] = _ABSENT
        dump(contents, file)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        self.write(file)
        return file.getvalue()
