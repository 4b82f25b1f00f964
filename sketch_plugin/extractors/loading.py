"""From the value of `--sketch-extractor` to an extractor."""

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import safetensors.torch
import torch

from sketch_plugin.errors import UserError
from sketch_plugin.extractors.base import Extractor, ExtractorSpec, Weights


def load_extractor(choice: str, specs: Sequence[ExtractorSpec]) -> Extractor:
    """The frozen extractor, on the CPU, that has this name or fits the checkpoint at this path."""
    named = next((spec for spec in specs if spec.name == choice), None)
    try:
        extractor = named.from_name() if named else _from_file(Path(choice).expanduser(), specs)
    except UserError as error:
        raise UserError(f"{choice}: {error.message}") from error
    return extractor.requires_grad_(False).eval()


def _from_file(path: Path, specs: Sequence[ExtractorSpec]) -> Extractor:
    if path.is_dir():
        raise UserError("is a folder; pass the checkpoint file inside it")
    if not path.exists():
        names = ", ".join(spec.name for spec in specs)
        raise UserError(f"no such extractor or file; pass a checkpoint or one of {names}")
    weights = _read_weights(path)
    for spec in specs:
        if spec.from_weights and spec.signature_keys <= weights.keys():
            return spec.from_weights(weights)
    names = ", ".join(spec.name for spec in specs if spec.from_weights)
    raise UserError(
        f"holds another network (first key {next(iter(weights))!r}); "
        f"pass a checkpoint of one of {names}"
    )


def _read_weights(path: Path) -> Weights:
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror})") from error
    try:
        # The content decides the format, since downloads often lose their suffix.
        if head[8:9] == b"{":
            content = safetensors.torch.load(path.read_bytes())
        else:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                content = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # Damaged bytes surface as almost any type of exception.
        raise UserError(_why_unreadable(path, head, error)) from error
    items = content.items() if isinstance(content, Mapping) else ()
    weights = {str(k).removeprefix("module."): v for k, v in items if torch.is_tensor(v)}
    if not weights:
        raise UserError("holds no state dict; pass a file of `network.state_dict()` alone")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UserError("has weights that are not finite; use another checkpoint")
    return weights


def _why_unreadable(path: Path, head: bytes, error: Exception) -> str:
    if head.lstrip().startswith(b"<"):
        return "is a web page, not a checkpoint; download the file itself in a browser"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not a checkpoint; run `git lfs pull`"
    if "GLOBAL" in str(error):
        return "holds Python objects, which are never run here; pass a plain state dict"
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if not any(name.endswith("/data.pkl") for name in archive.namelist()):
            return "is an archive; unpack it and pass the checkpoint inside"
    return "is cut short or is not a .pth or .safetensors checkpoint; download it again"
