"""One specialisation of a kernel source: all that a compiler needs to know."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch

from torch_utils_ext.cache import cache_root

STORAGE_TYPES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
}


class KernelError(RuntimeError):
    """A kernel could not be built, loaded or launched."""


def _source_dir() -> Path:
    """`cuda/` is installed as `csrc/`, except in an editable install."""
    package = Path(__file__).parents[1]
    return package / "csrc" if (package / "csrc").is_dir() else package.parent / "cuda"


def real_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type of a kernel's arithmetic, and of its small tensors."""
    return torch.float64 if dtype == torch.float64 else torch.float32


class Variant(NamedTuple):
    op: str
    dtype: torch.dtype
    vec: int
    constants: tuple[tuple[str, int], ...] = ()

    @property
    def sources(self) -> dict[str, bytes]:
        """The kernel's file, then the headers, by name."""
        paths = [_source_dir() / f"{self.op}.cu", *sorted(_source_dir().glob("*.cuh"))]
        return {path.name: path.read_bytes() for path in paths}

    @property
    def defines(self) -> list[str]:
        types = {
            "STORAGE": STORAGE_TYPES[self.dtype],
            "REAL": STORAGE_TYPES[real_dtype(self.dtype)],
        }
        values = {**types, "VEC": self.vec, **dict(self.constants)}
        return [f"-D{name}={value}" for name, value in values.items()]

    def cache_path(self, suffix: str, *toolchain: object) -> Path:
        key = hashlib.sha256(repr((self.defines, self.sources, toolchain)).encode()).hexdigest()
        return cache_root() / "kernels" / f"{self.op}-{key[:20]}{suffix}"


def store(path: Path, content: bytes) -> None:
    """Each file appears by a rename, so two builds at once, or a kill, are harmless."""
    path.parent.mkdir(parents=True, exist_ok=True)
    files = {path.with_suffix(".sha256"): hashlib.sha256(content).digest(), path: content}
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for target, data in files.items():
            (partial := Path(folder, target.name)).write_bytes(data)
            partial.replace(target)


def is_intact(path: Path) -> bool:
    """Loading machine code that was cut short would crash the process."""
    try:
        return (
            path.with_suffix(".sha256").read_bytes() == hashlib.sha256(path.read_bytes()).digest()
        )
    except OSError:
        return False
