"""The model that a tuned one came from."""

from pathlib import Path

from sketch_plugin.errors import UserError
from sketch_plugin.models import ready_generator
from sketch_plugin.training.directory import RunDirectory
from torch_utils_ext.networks import Generator

_SHARED = ("z_dim", "c_dim", "w_dim", "img_resolution", "img_channels")


def source_generator(
    network: str | Path, tuned: Generator, source: str | Path | None, fp32: bool = False
) -> Generator | None:
    """The one named, or else the copy that a run keeps beside its pickles, if there is one."""
    if source is None:
        source = RunDirectory(Path(network).parent).source
        if not (source.is_file() and Path(network).is_file()) or source.samefile(network):
            return None
    generator = ready_generator(source, fp32)
    for name in _SHARED:
        if (theirs := getattr(generator, name)) != (ours := getattr(tuned, name)):
            raise UserError(
                f"{source}: is not the source of {network}: {name} {theirs}, not {ours}"
            )
    return generator
