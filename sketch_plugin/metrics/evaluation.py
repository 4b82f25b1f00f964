"""Scores a model against real photos and sketches. `docs/metrics.md` defines each figure."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.metrics import distributions
from sketch_plugin.metrics.closeness import SCORES, Closeness
from sketch_plugin.metrics.features import FeatureNetwork, Inception, NvidiaVgg, load_features
from sketch_plugin.metrics.libraries import imported
from sketch_plugin.metrics.path_length import path_lengths, trimmed_mean
from sketch_plugin.metrics.reals import Reals
from sketch_plugin.metrics.streams import Sampler, in_batches
from sketch_plugin.metrics.targets import RunSketches, SketchFiles
from sketch_plugin.models import ready_generator, require_class, require_grey_or_rgb
from sketch_plugin.pictures import to_signed
from torch_utils_ext.networks import Generator
from torch_utils_ext.ops import FusedOps, use_ops

# Each metric's network in the paper and in the host.
_CUSTOMARY = {
    **dict.fromkeys(["fid", "kid"], Inception.name),
    **dict.fromkeys(["pr", "coverage", "ppl"], NvidiaVgg.name),
}
_ON_PHOTOS = ("fid", "kid", "pr", "coverage")
METRICS = (*_CUSTOMARY, "sketch")
SAMPLES, PAIRS = 2500, 50_000
_FEWEST, _MOST = 8, 1_000_000
_SHOWN = 8


@dataclass(frozen=True)
class Figure:
    name: str
    network: str
    """The feature network, or the extractor. Figures from different ones cannot be compared."""
    value: float

    @property
    def title(self) -> str:
        return f"{self.name} ({self.network})"


@dataclass(frozen=True)
class Result:
    figures: list[Figure]
    conditions: dict[str, object]
    """The counts and options that the figures depend on."""
    pictures: dict[str, Tensor]
    """The first "samples", and the "photos" and "sketches" if any were used: [N, C, S, S]."""

    def __getitem__(self, name: str) -> float:
        return {figure.name: figure.value for figure in self.figures}[name]

    def __str__(self) -> str:
        conditions = ", ".join(f"{name} {value}" for name, value in self.conditions.items())
        lines = (f"  {figure.title:<28} {figure.value:.5g}" for figure in self.figures)
        return "\n".join([f"({conditions})", *lines])


@dataclass
class Evaluation:
    """A way to score models. Its feature networks are loaded once, however many it scores."""

    metrics: Sequence[str] = ()
    """Of `METRICS`. With none: fid, kid and pr given photos, and sketch given sketches."""
    features: str | FeatureNetwork | None = None
    """The network for every metric, in place of each one's customary network."""
    samples: int = SAMPLES
    pairs: int = PAIRS
    """For ppl."""
    seed: int = 0
    truncation: float = 1.0
    label: int | None = None
    """The class to sample. With None: the one that the model's run tuned, or else all alike."""
    _networks: dict[str, FeatureNetwork] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in set(self.metrics) - set(METRICS):
            raise UserError(f"--metrics: there is no {name!r}; choose from {', '.join(METRICS)}")
        if not all(_FEWEST <= count <= _MOST for count in (self.samples, self.pairs)):
            raise UserError(f"--samples and --pairs must be from {_FEWEST} to {_MOST:,}")
        if not math.isfinite(self.truncation):
            raise UserError("--trunc must be a finite number")

    @reported_plainly()
    @torch.no_grad()
    def measure(
        self, model: str | Path, data: Path | None = None, sketches: SketchFiles | None = None
    ) -> Result:
        """Scores the model against the photos in `data`, a folder or zip, and against `sketches`,
        or else those of the run in whose directory it lies. Bad input raises `UserError`."""
        run = None if sketches else RunSketches.beside(model)
        target = sketches or run
        metrics = self.chosen_metrics(model, data is not None, target is not None)
        if "kid" in metrics:  # So that a broken library shows before the long wait for samples.
            imported("cleanfid.fid", "kid")
        sampler = self._sampler(model, run.label if run and self.label is None else self.label)
        generator, device = sampler.generator, sampler.device
        size = generator.img_resolution
        readers: dict[str, Callable[[Tensor], Tensor]] = {}
        pictures = {"samples": _first(sampler.pictures(range(_SHOWN)))}
        conditions: dict[str, object] = {"seed": self.seed, "trunc": self.truncation}
        if sampler.label is not None:
            conditions["class"] = sampler.label
        if target and "sketch" in metrics:
            readers["sketch"] = closeness = target.closeness(size, device)
            pictures["sketches"] = to_signed(closeness.sketches[:_SHOWN])
        reals = None
        if data and set(metrics) & set(_ON_PHOTOS):
            reals = Reals(data, (generator.img_channels, size, size), device)
            if len(reals) < _FEWEST:
                raise UserError(f"{data}: {len(reals)} photos are too few; give {_FEWEST} or more")
            pictures["photos"] = _first(reals.pictures(range(_SHOWN)))
            conditions["photos"] = len(reals)
        # Downloads and photos can fail, so they go before the long wait for samples.
        networks = {name: self._network(name, device) for name in metrics if name != "sketch"}
        compared = {networks[name].name: networks[name] for name in metrics if name in _ON_PHOTOS}
        real = {name: reals.features(network) for name, network in compared.items() if reals}
        readers |= {name: partial(in_batches, network) for name, network in compared.items()}
        fake = sampler.read(self.samples, readers) if readers else {}
        if readers:
            conditions["samples"] = self.samples

        figures = []
        for metric in metrics:
            if target and metric == "sketch":
                source, values = Path(target.extractor).name, _means(fake["sketch"])
            elif metric == "ppl":
                lengths = path_lengths(sampler, networks[metric], self.pairs)
                source, values = networks[metric].name, {"ppl": trimmed_mean(lengths)}
                conditions["pairs"] = self.pairs
            else:
                source = networks[metric].name
                values = self._compare(metric, real[source], fake[source], device)
            figures += [Figure(name, source, value) for name, value in values.items()]
        return Result(figures, conditions, pictures)

    def chosen_metrics(self, model: str | Path, photos: bool, sketches: bool) -> list[str]:
        """Those to take when photos and sketches are at hand or not. Refuses what cannot be."""
        usual = ["fid", "kid", "pr"] * photos + ["sketch"] * sketches
        metrics = list(dict.fromkeys(self.metrics or usual))
        if not photos and (needy := [name for name in metrics if name in _ON_PHOTOS]):
            raise UserError(
                f"{needy[0]} needs real photos of the sketched shape: give --data, "
                "such as a set from `sketchgan retrieve`"
            )
        if not sketches and ("sketch" in metrics or not metrics):
            other = "" if metrics else " or --data"
            raise UserError(f"{model}: has no run's sketches beside it; give --sketch-data{other}")
        return metrics

    def _sampler(self, model: str | Path, label: int | None) -> Sampler:
        generator = ready_generator(model, fp32=True)
        require_grey_or_rgb(generator, model)
        require_class(generator, model, label, "--class")
        return Sampler(_as_the_host_runs_it(generator), self.seed, self.truncation, label)

    def _network(self, metric: str, device: torch.device) -> FeatureNetwork:
        choice = self.features or _CUSTOMARY[metric]
        if not isinstance(choice, str):
            return choice.to(device)
        if choice not in self._networks:
            self._networks[choice] = load_features(choice, device)
        return self._networks[choice]

    def _compare(
        self, metric: str, real: Tensor, fake: Tensor, device: torch.device
    ) -> dict[str, float]:
        if metric == "kid":
            return {"kid": distributions.kernel_distance(real, fake, self.seed)}
        if device.type == "cuda":  # Apple's GPUs have no float64.
            real, fake = real.to(device), fake.to(device)
        if metric == "fid":
            return {"fid": distributions.frechet_distance(real, fake)}
        if metric == "coverage":
            return {"coverage": distributions.coverage(real, fake)}
        precision, recall = distributions.precision_recall(real, fake)
        return {"precision": precision, "recall": recall}


def sketch_scores(sampler: Sampler, closeness: Closeness, samples: int) -> dict[str, float]:
    """The sketch metric alone, for a generator that is already loaded."""
    return _means(sampler.read(samples, {"sketch": closeness})["sketch"])


def _means(scores: Tensor) -> dict[str, float]:
    return dict(zip(SCORES, scores.double().mean(0).tolist(), strict=True))


def _first(batches: Iterator[Tensor]) -> Tensor:
    return torch.cat([batch.cpu() for batch in batches])


def _as_the_host_runs_it(generator: Generator) -> Generator:
    """On a GPU, the blocks that were trained in float16 run in it. Never bfloat16: a figure that
    is to be set beside published ones must not include its rounding."""
    on_gpu = generator.mapping.w_avg.is_cuda
    return use_ops(generator, FusedOps(torch.float16)) if on_gpu else generator
