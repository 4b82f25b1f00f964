"""A trained face model, and all that can be done with one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import torch
from torch import Tensor, nn

from sketch_plugin.devices import best_device
from sketch_plugin.errors import UserError
from sketch_plugin.faces import model_file
from sketch_plugin.faces.bank import Bank, evenly_spread, shadow_pixels
from sketch_plugin.faces.layout import (
    COMPONENTS,
    PAPER_LANDMARKS,
    PAPER_WINDOWS,
    Landmarks,
    Layout,
)
from sketch_plugin.faces.networks import (
    TONES,
    Architecture,
    Encoders,
    FeatureMapping,
    Synthesis,
    in_batches,
    place_on,
)
from sketch_plugin.faces.projection import project
from sketch_plugin.faces.settings import DEFAULT_SLIDER, NEIGHBOURS, SIZES
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import Drawing, render

Sliders = float | Mapping[str, float]
"""One value for all components, or values by name; those not named get `DEFAULT_SLIDER`."""

_SHADOW_DARKNESS = 0.4
# The length of strokes, in sides of its window, that a component needs to count as wholly drawn:
# with its slider at 0, and what 1 adds.
_ENOUGH_DRAWN, _ENOUGH_ADDED = 0.5, 2.0


class FaceNetworks(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.encoders = Encoders(shape)
        self.mapping = FeatureMapping(shape)
        self.synthesis = Synthesis(shape)


@dataclass(frozen=True, eq=False)
class FaceModel:
    """Turns sketches of faces into photos.

        model = FaceModel.load("faces.safetensors")
        sketches = model.render(read_drawings([Path("face.png")]))
        photos = model.photo(sketches, {"mouth": 0.3})

    Sketches are float [N, 1, size, size] with ink -1 on paper +1, and may be blank. Photos are
    [N, 3, size, size] in [-1, 1]. Both come back on the CPU, and `pictures.tile([photos])` makes
    pixels of either. Codes are [N, 5, code size]. No method changes the model, so threads may
    share one.
    """

    shape: Architecture
    networks: FaceNetworks
    bank: Bank
    landmarks: Landmarks
    """Where the training photos have their eyes and mouth."""
    stroke_width_px: float

    components = COMPONENTS

    @property
    def size(self) -> int:
        return self.shape.layout.size

    @property
    def device(self) -> torch.device:
        return self.bank.codes.device

    @classmethod
    def load(cls, path: str | Path, device: torch.device | None = None) -> "FaceModel":
        """On the best device unless one is given. A file that is no model is a `UserError`."""
        with model_file.reading(Path(path)) as (about, tensors):
            layout = Layout.scaled(about["windows"], SIZES[SIZES.index(about["size"])])
            shape = Architecture(layout, about["width"], about["code_size"])
            names = tuple(map(str, about["names"]))
            codes = tensors.pop("bank.codes").view(len(names), len(COMPONENTS), shape.code_size)
            tones = tensors.pop("bank.tones").view(len(names), *TONES)
            ink = tensors.pop("bank.ink").view(len(names), shadow_pixels(layout))
            with torch.device("meta"):
                networks = FaceNetworks(shape)
            networks.load_state_dict(tensors, assign=True)
            landmarks = Landmarks(*((float(x), float(y)) for x, y in about["landmarks"]))
            stroke_width_px = float(about["stroke_width_px"])
            if not names or not 0 < stroke_width_px < layout.size:
                raise ValueError("no bank, or no pen")
        device = device or best_device()
        place_on(device, [networks.eval().requires_grad_(False)])
        bank = Bank(names, codes.to(device), tones.to(device), ink)
        return cls(shape, networks, bank, landmarks, stroke_width_px)

    @classmethod
    def untrained(cls, size: int = 32, width: float = 0.125, faces: int = 16) -> "FaceModel":
        """Random weights and a random bank, with the paper's windows: for tests and timings."""
        shape, device = Architecture(Layout.scaled(PAPER_WINDOWS, size), width), best_device()
        with device:
            networks = FaceNetworks(shape).eval().requires_grad_(False)
        place_on(device, [networks])
        codes = torch.randn(faces, len(COMPONENTS), shape.code_size, device=device)
        ink = torch.randint(256, (faces, shadow_pixels(shape.layout)), dtype=torch.uint8)
        tones = torch.zeros(faces, *TONES, device=device)
        bank = Bank(tuple(f"{face}.png" for face in range(faces)), codes, tones, ink)
        return cls(shape, networks, bank, PAPER_LANDMARKS, 1.5)

    def save(self, path: str | Path) -> None:
        about = {
            "size": self.size,
            "width": self.shape.width,
            "code_size": self.shape.code_size,
            "windows": self.shape.layout.shares,
            "landmarks": self.landmarks,
            "stroke_width_px": self.stroke_width_px,
            "names": self.bank.names,
        }
        bank = {f"bank.{name}": getattr(self.bank, name) for name in ("codes", "tones", "ink")}
        model_file.write(Path(path), about, self.networks.state_dict() | bank)

    def limited(self, patterns: Sequence[str] = (), count: int | None = None) -> "FaceModel":
        """With only the bank's faces whose names match a pattern, `count` of them at most."""
        rows = [
            row
            for row, name in enumerate(self.bank.names)
            if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])
        ]
        if not rows:
            raise UserError(
                f"no face in the bank matches {' or '.join(patterns)}; "
                f"its names are like {self.bank.names[0]}"
            )
        return replace(self, bank=self.bank.subset(evenly_spread(rows, count)))

    def render(self, drawings: Sequence[Drawing]) -> Tensor:
        """Sketches in the model's size and pen, with the strokes where the drawings have them."""
        pixels = render(drawings, self.size, self.stroke_width_px)
        return to_signed(torch.from_numpy(pixels))[:, None]

    def photo(
        self, sketches: Tensor, sliders: Sliders = DEFAULT_SLIDER, neighbours: int = NEIGHBOURS
    ) -> Tensor:
        """A slider at 0 keeps its component as drawn; at 1 it is a blend of training faces'."""
        return self.synthesise(self.refined(sketches, sliders, neighbours))

    def shadow(self, sketches: Tensor, neighbours: int = NEIGHBOURS) -> Tensor:
        """A faint sketch to show under each drawing: the likest training faces, overlaid."""
        return self.shadow_of(self.encode(sketches), neighbours)

    def photo_and_shadow(
        self, sketches: Tensor, sliders: Sliders = DEFAULT_SLIDER, neighbours: int = NEIGHBOURS
    ) -> tuple[Tensor, Tensor]:
        """Both, for the cost of little more than the photo."""
        codes = self.encode(sketches)
        photos = self.synthesise(self._refined(sketches, codes, sliders, neighbours))
        return photos, self.shadow_of(codes, neighbours)

    def encode(self, sketches: Tensor) -> Tensor:
        if sketches.shape[1:] != (1, self.size, self.size) or not sketches.is_floating_point():
            raise ValueError(f"sketches must be float [N, 1, {self.size}, {self.size}]")
        return in_batches(self.networks.encoders, sketches.to(self.device).float(), self.size)

    def refined(
        self, sketches: Tensor, sliders: Sliders = DEFAULT_SLIDER, neighbours: int = NEIGHBOURS
    ) -> Tensor:
        """Codes with what is barely drawn filled in, and then moved towards their projections on
        the bank. Each component's slider says how far."""
        return self._refined(sketches, self.encode(sketches), sliders, neighbours)

    def _refined(
        self, sketches: Tensor, codes: Tensor, sliders: Sliders, neighbours: int
    ) -> Tensor:
        named = sliders if isinstance(sliders, Mapping) else dict.fromkeys(COMPONENTS, sliders)
        for name, value in named.items():
            if name not in COMPONENTS:
                raise UserError(f"{name}: is no component; they are {', '.join(COMPONENTS)}")
            if not 0 <= value <= 1:
                raise UserError(f"a slider runs from 0 to 1, so {value} is out of range")
        shares = codes.new_tensor([[named.get(name, DEFAULT_SLIDER)] for name in COMPONENTS])
        inks = [(1 - part).mean([1, 2]).sum(1) / 2 for part in self.shape.layout.cut(sketches)]
        lengths = torch.stack(inks, 1).to(codes) / self.stroke_width_px
        drawn = (lengths / (_ENOUGH_DRAWN + _ENOUGH_ADDED * shares.T)).clamp(max=1)
        codes = self.bank.completed(codes, drawn)
        projected = [project(some, self.bank.codes, neighbours) for some in codes.split(256)]
        return codes.lerp(torch.cat(projected), shares)

    def synthesise(self, codes: Tensor, tones: Tensor | None = None) -> Tensor:
        """`tones`, as from `networks.tones_of`, colour each. By default the bank supplies them."""

        def photos(rows: Tensor) -> Tensor:
            colours = self.bank.tones_for(codes[rows]) if tones is None else tones[rows]
            return self.networks.synthesis(self.networks.mapping(codes[rows], colours)).cpu()

        return in_batches(photos, torch.arange(len(codes), device=self.device), self.size)

    def shadow_of(self, codes: Tensor, neighbours: int = NEIGHBOURS) -> Tensor:
        return 1 - 2 * _SHADOW_DARKNESS * self.bank.shadow(codes, self.shape.layout, neighbours)

    def morph(self, first: Tensor, second: Tensor, frames: int) -> Tensor:
        """Photos along the straight line between two faces' codes [5, code size], ends included."""
        shares = torch.linspace(0, 1, frames, device=self.device)[:, None, None]
        start, end = self.bank.tones_for(torch.stack([first, second]))
        return self.synthesise(first.lerp(second, shares), start.lerp(end, shares[..., None]))

    def mix(self, base: Tensor, donors: Mapping[str, Tensor]) -> Tensor:
        """The photo of one face's codes, with each named component from another face's."""
        parts = [donors.get(name, base)[part] for part, name in enumerate(COMPONENTS)]
        return self.synthesise(torch.stack(parts)[None])
