"""The model page's requests."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import torch
from fastapi import APIRouter, Body, FastAPI, HTTPException
from fastapi.responses import FileResponse
from pydantic import Field

from sketch_plugin.matching.bank import DEFAULT_SIZE
from sketch_plugin.matching.protocol import choose_matcher
from sketch_plugin.models import ready_generator, require_grey_or_rgb, safe_precision
from sketch_plugin.plugins import load_plugins
from sketch_plugin.sampling import device_of
from sketch_plugin.studio.comparison import EDITS, Comparer, Share, View
from sketch_plugin.studio.growing_bank import GrowingBank
from sketch_plugin.studio.matches import Finder, Matches
from sketch_plugin.studio.strokes import MOST_SKETCHES, Sketch
from sketch_plugin.studio.tuning import Progress, Tuning, Tunings
from sketch_plugin.studio.worker import computed
from sketch_plugin.training.config import TrainConfig, flag
from sketch_plugin.training.options import checked
from sketch_plugin.training.preparation import choose_extractor

_Drawn = Annotated[Sketch, Field(min_length=1)]


def model_page(
    network: str | Path, sketch_extractor: str | None = None, sketch_bank: int | None = None
) -> APIRouter:
    """The options are those of training. The extractor draws the guide; tuning needs none."""
    plugins = load_plugins()
    options = {"resume": network, "sketch_extractor": sketch_extractor, "sketch_bank": sketch_bank}
    given = checked(options, plugins)
    extractor_name = given.pop("sketch_extractor", TrainConfig.sketch_extractor)
    flags = [word for name, value in given.items() for word in (flag(name), str(value))]

    generator = ready_generator(given["resume"])
    require_grey_or_rgb(generator, network)
    device = device_of(generator)
    extractor = choose_extractor(extractor_name, plugins.hook)
    extractor.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    matcher = partial(
        choose_matcher(TrainConfig.sketch_matcher, plugins.hook), device, safe_precision(device)
    )
    bank = GrowingBank(generator, matcher, sketch_bank or DEFAULT_SIZE)
    finder, comparer = Finder(bank, extractor), Comparer(generator)
    tunings, started = Tunings([*flags, "--freeze-synthesis"], bank.ended), time.time()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        bank.start()
        try:
            yield
        finally:
            tunings.close()
            bank.stop()

    router = APIRouter(lifespan=lifespan)

    def known(tuning_id: str) -> Tuning:
        if (tuning := tunings.get(tuning_id)) is None:
            raise HTTPException(404, "The studio no longer has that tuning. Tune again.")
        return tuning

    def finished(tuning_id: str) -> Tuning:
        if (tuning := known(tuning_id)).status.state != "done":
            raise HTTPException(409, "That tuning has not finished.")
        return tuning

    @router.get("")
    async def about() -> dict[str, Any]:
        return {
            "name": Path(network).name,
            "resolution": generator.img_resolution,
            "edits": min(EDITS, generator.w_dim),
            "started": started,
            "ready": bank.ready,
            "total": bank.size,
            "studying": bank.studying,
            "error": bank.error,
        }

    @router.post("/matches")
    async def matches(sketch: Annotated[Sketch, Body(embed=True)]) -> Matches:
        return await computed(lambda: finder.find(sketch))

    @router.post("/tunings")
    async def tune(
        sketches: Annotated[list[_Drawn], Body(min_length=1, max_length=MOST_SKETCHES)],
        strength: Annotated[Share, Body()] = TrainConfig.sketch_strength,
    ) -> dict[str, Any]:
        tuning = tunings.start(sketches, strength)
        files = {"model": tuning.model.name, "sketches": tuning.sketches.name}
        return {"id": tuning.id, "started": started, "command": tuning.command, "files": files}

    @router.get("/tunings/{tuning_id}")
    async def progress(tuning_id: str) -> Progress:
        return known(tuning_id).status

    @router.post("/tunings/{tuning_id}/cancel")
    async def cancel(tuning_id: str) -> None:
        known(tuning_id).cancel()

    @router.post("/tunings/{tuning_id}/comparison")
    async def comparison(tuning_id: str, view: View) -> dict[str, list[str]]:
        model = finished(tuning_id).model
        return await computed(lambda: comparer.compare(model, view))

    @router.get("/tunings/{tuning_id}/model")
    async def download_model(tuning_id: str) -> FileResponse:
        return FileResponse(finished(tuning_id).model)

    @router.get("/tunings/{tuning_id}/sketches")
    async def download_sketches(tuning_id: str) -> FileResponse:
        return FileResponse(known(tuning_id).sketches)

    return router
