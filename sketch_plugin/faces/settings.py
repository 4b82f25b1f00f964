"""What a user can choose, and the defaults. Imports no torch, for the sake of `--help`."""

from dataclasses import dataclass, replace

from sketch_plugin.errors import UserError

NEIGHBOURS = 10
DEFAULT_SLIDER = 0.5
SIZES = (32, 64, 128, 256, 512, 1024)
FEWEST_FACES = 2 * NEIGHBOURS


@dataclass(frozen=True)
class Settings:
    """Of training. Zero leaves the choice to `resolved`."""

    data: str | None = None
    network: str | None = None
    samples: int = 5000
    sketch_extractor: str = "contour"
    windows: str = "fit"
    size: int = 0
    width: float = 0
    code_size: int = 512
    minutes: float = 10
    steps: int = 0
    batch: int = 0
    lr: float = 0.002
    likeness: float = 10
    mirror: bool = True
    roughen: bool = True
    seed: int = 0

    def resolved(self, on_gpu: bool) -> "Settings":
        if (self.data is None) == (self.network is None):
            raise UserError("give either --data, a set of photos, or --network, a face pickle")
        size = self.size or (128 if on_gpu else 64)
        if size not in SIZES:
            raise UserError(f"--size must be one of {', '.join(map(str, SIZES))}")
        if not (self.minutes > 0 and self.lr > 0 and self.likeness >= 0 and self.width >= 0):
            raise UserError("--minutes, --lr, --likeness and --width must be positive numbers")
        batch = self.batch or (min(4096 // size, 32) if on_gpu else 8)
        return replace(self, size=size, width=self.width or min(size / 256, 1), batch=batch)
