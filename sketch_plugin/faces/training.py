"""From a set of faces to a model file: both stages, with a log and a state to continue from."""

import json
import logging
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from sketch_plugin.devices import best_device, own_randomness, seed_globally
from sketch_plugin.errors import UserError, reported_plainly
from sketch_plugin.faces import windows
from sketch_plugin.faces.bank import Bank, evenly_spread, packed_ink
from sketch_plugin.faces.critic import FeatureCritic
from sketch_plugin.faces.layout import Landmarks
from sketch_plugin.faces.model import FaceModel, FaceNetworks
from sketch_plugin.faces.networks import (
    Architecture,
    Discriminator,
    InkDecoders,
    in_batches,
    initialise,
    mixed_precision,
    place_on,
    tones_of,
)
from sketch_plugin.faces.pairs import Pairs, load_pairs, sketches_of
from sketch_plugin.faces.roughening import random_batch
from sketch_plugin.faces.settings import Settings
from sketch_plugin.faces.stages import (
    Allowance,
    EmbeddingStage,
    PhotoStage,
    Stage,
    partly_projected,
    practise,
)
from sketch_plugin.files import atomic_writer, write_atomically
from sketch_plugin.pictures import save_png, tile, to_signed
from sketch_plugin.progress import progress_bar
from sketch_plugin.sampling import derived_seed
from sketch_plugin.training.console import command_line, deferred_interrupt, logging_to
from sketch_plugin.training.directory import RunDirectory
from sketch_plugin.training.statistics import KeptValues

logger = logging.getLogger(__name__)

EMBEDDING_SHARE = 0.2
_TICKS_A_STAGE, _STATE_INTERVAL_S = 10, 60
_PREVIEWS = 10
_STATE_VERSION = 1
_MAY_CHANGE = ("minutes", "steps", "data")


@reported_plainly()
def train(out: Path, settings: Settings, overwrite: bool = False) -> FaceModel:
    """Writes the model to `out`. If an earlier call was cut short, this one continues it.

    Logs, pictures and the state go in a folder of the same name plus `.run`.
    """
    settings = settings.resolved(on_gpu=best_device().type != "cpu")
    if out.is_dir() or (out.exists() and not overwrite):
        raise UserError(f"{out}: exists; choose another --out, or replace a file with --overwrite")
    directory = _Directory(out.with_name(f"{out.name}.run"))
    given = windows.given_windows(settings.windows)
    state = directory.saved_state(settings)
    pairs = load_pairs(settings)
    layout, landmarks = windows.arrange(pairs, given)
    legible = pairs.legible(layout)
    checksum, count = pairs.checksum(), len(pairs)
    if state and (state["checksum"], state["windows"]) != (checksum, layout.shares):
        raise UserError(f"{directory.path}: was begun on other faces; delete it to start anew")
    del pairs
    directory.path.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(directory.lock, timeout=0),
            logging_to(directory.log),
            own_randomness(best_device()),
        ):
            options = json.dumps(asdict(settings), indent=2)
            write_atomically(directory.path / "training_options.json", options.encode())
            save_png(windows.picture(legible, layout, landmarks), directory.path / "windows.png")
            if len(legible) < count:
                logger.info("Leaving out %d faces that draw too faintly.", count - len(legible))
            logger.info("Training on %d faces.", len(legible))
            logger.info("Check the windows in %s", directory.path / "windows.png")
            shape = Architecture(layout, settings.width, settings.code_size)
            trainer = _Trainer(settings, shape, legible, directory, checksum, state)
            model = trainer.run(landmarks)
            model.save(out)
            directory.state.unlink(missing_ok=True)
            use = command_line("sketchgan", "face", "draw", "SKETCH", "--model", out)
            logger.info("Wrote %s\nTo use it:\n  %s --out face.png", out, use)
    except Timeout:
        raise UserError(f"{directory.path}: is in use by another training") from None
    return model


class _Directory(RunDirectory):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.state = path / "face-state.pt"

    def saved_state(self, settings: Settings) -> dict[str, Any] | None:
        if not self.state.is_file():
            return None
        try:
            state = torch.load(self.state, map_location="cpu", weights_only=True)
            version, before = state["version"], state["settings"]
        except Exception as error:  # Damaged bytes can raise nearly anything.
            raise UserError(f"{self.state}: is damaged; delete it to start anew") from error
        if version != _STATE_VERSION:
            raise UserError(f"{self.state}: is another release's; delete it to start anew")
        for name, value in asdict(settings).items():
            if name not in _MAY_CHANGE and before[name] != value:
                raise UserError(
                    f"{self.path}: was begun with --{name.replace('_', '-')} {before[name]}; "
                    "give that to continue, or delete the folder to start anew"
                )
        return state


class _Trainer:
    def __init__(
        self,
        settings: Settings,
        shape: Architecture,
        pairs: Pairs,
        directory: _Directory,
        checksum: int,
        state: dict[str, Any] | None,
    ) -> None:
        self.settings, self.shape, self.directory = settings, shape, directory
        self.device = best_device()
        self.pairs, self.checksum = pairs.to(self.device), checksum
        seed_globally(settings.seed, self.device)
        with self.device:
            self.networks = FaceNetworks(shape)
            self.decoders, self.discriminator = InkDecoders(shape), Discriminator(shape)
        self.all = nn.ModuleList([self.networks, self.decoders, self.discriminator])
        initialise(self.all)
        self.critic = FeatureCritic(settings.size)  # Afterwards, as it comes with weights.
        place_on(self.device, self.all.append(self.critic))
        self.allowances = [
            Allowance(
                60 * settings.minutes * share,
                settings.steps and max(round(settings.steps * share), 1),
            )
            for share in (EMBEDDING_SHARE, 1 - EMBEDDING_SHARE)
        ]
        self.first_stage, self.saved_optimisers = 0, []
        if state:
            self.all.load_state_dict(state.pop("networks"))
            self.first_stage, self.saved_optimisers = state["stage"], state.pop("optimisers")
            for allowance, spent in zip(self.allowances, state["spent"], strict=True):
                allowance.seconds, allowance.steps = spent
            logger.info(
                "Continuing from stage %d, step %d.",
                self.first_stage + 1,
                state["spent"][self.first_stage][1],
            )

    def run(self, landmarks: Landmarks) -> FaceModel:
        networks, settings = self.networks, self.settings
        if self.first_stage == 0:
            stage = EmbeddingStage(networks.encoders, self.decoders)
            self._practise(0, "Components", stage, 2 * settings.batch, settings.lr)
        bank = self._bank()
        if not self.allowances[1].steps:
            networks.mapping.start_from(self.decoders)
        inputs = partly_projected(networks.encoders, bank.codes if settings.roughen else None)
        parts = networks.mapping, networks.synthesis, self.discriminator, self.critic
        model = FaceModel(self.shape, networks, bank, landmarks, self.pairs.stroke_width_px)
        self._practise(
            1,
            "Photos",
            PhotoStage(inputs, *parts, settings.likeness),
            settings.batch,
            settings.lr,
            model,
        )
        networks.eval().requires_grad_(False)
        return model

    def _bank(self) -> Bank:
        def encoded(strokes: Tensor) -> Tensor:
            return self.networks.encoders(sketches_of(strokes))

        def decoded(codes: Tensor) -> Tensor:
            return packed_ink(self.decoders(codes), self.shape.layout).cpu()

        self.all.eval()
        size = self.settings.size
        with mixed_precision(self.device):
            codes = in_batches(encoded, self.pairs.strokes, size)
            ink = in_batches(decoded, codes, size)
        tones = in_batches(lambda some: tones_of(to_signed(some)), self.pairs.photos, size)
        return Bank(self.pairs.names, codes, tones, ink)

    def _practise(
        self,
        number: int,
        title: str,
        stage: Stage,
        batch: int,
        lr: float,
        model: FaceModel | None = None,
    ) -> None:
        settings, allowance, statistics = self.settings, self.allowances[number], KeptValues()
        while self.saved_optimisers:
            saved = self.saved_optimisers.pop()
            stage.optimisers[len(self.saved_optimisers)].load_state_dict(saved)
        batches = partial(
            random_batch, self.pairs, self.shape.layout, batch, settings.mirror, settings.roughen
        )
        seed, saved_at = derived_seed(settings.seed, number), time.monotonic()
        tick = int(allowance.spent * _TICKS_A_STAGE)
        shown = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        progress = progress_bar(desc=title, total=1, initial=allowance.spent, bar_format=shown)
        with progress, deferred_interrupt() as interrupted:
            for losses in practise(stage, batches, allowance, lr, seed):
                progress.update(allowance.spent - progress.n)
                for name, value in losses.items():
                    statistics.report(f"Loss/{name}", value)
                if int(allowance.spent * _TICKS_A_STAGE) > tick:
                    tick = int(allowance.spent * _TICKS_A_STAGE)
                    self._log(number, batch, statistics)
                    if model:
                        self._preview(model)
                if interrupted.is_set() or time.monotonic() - saved_at > _STATE_INTERVAL_S:
                    self._save_state(number, stage)
                    saved_at = time.monotonic()
                if interrupted.is_set():
                    logger.info("Stopped. The same command continues from here.")
                    raise KeyboardInterrupt

    def _log(self, number: int, batch: int, statistics: KeptValues) -> None:
        allowance, summary = self.allowances[number], statistics.collect()
        kimg, seconds = allowance.steps * batch / 1000, allowance.seconds
        place = {"stage": number + 1, "step": allowance.steps, "kimg": kimg, "seconds": seconds}
        self.directory.append_statistics({**place, **summary})
        losses = " ".join(f"{name} {entry['mean']:.4f}" for name, entry in summary.items())
        logger.info("stage %d step %-6d kimg %-7.1f time %-6.0f %s", *place.values(), losses)

    def _preview(self, model: FaceModel) -> None:
        """Training sketches, the photos made of them, and the true photos."""
        some = self.pairs[evenly_spread(range(len(self.pairs)), _PREVIEWS)]
        sketches = sketches_of(some.strokes)
        self.networks.eval()
        rows = [sketches, model.photo(sketches, 0), to_signed(some.photos)]
        save_png(tile(rows), self.directory.path / "preview.png")
        self.networks.mapping.train()
        self.networks.synthesis.train()

    def _save_state(self, number: int, stage: Stage) -> None:
        state = {
            "version": _STATE_VERSION,
            "settings": asdict(self.settings),
            "checksum": self.checksum,
            "windows": self.shape.layout.shares,
            "stage": number,
            "spent": [(allowance.seconds, allowance.steps) for allowance in self.allowances],
            "networks": self.all.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in stage.optimisers],
        }
        with atomic_writer(self.directory.state) as file:
            torch.save(state, file)
