"""The face page's requests."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel

from sketch_plugin.faces import FaceModel
from sketch_plugin.faces.finder import placed
from sketch_plugin.faces.settings import DEFAULT_SLIDER
from sketch_plugin.studio.encoding import png, preview_url, shadow_url
from sketch_plugin.studio.strokes import Sketch, from_drawing, to_drawing
from sketch_plugin.studio.worker import computed


class Sitting(BaseModel):
    sketch: Sketch
    sliders: dict[str, float] = {}


def face_page(path: str | Path) -> APIRouter:
    model, router = FaceModel.load(path), APIRouter()

    @router.get("")
    async def about() -> dict[str, Any]:
        return {
            "name": Path(path).name,
            "resolution": model.size,
            "windows": model.shape.layout.shares,
            "slider": DEFAULT_SLIDER,
        }

    @router.post("/preview")
    async def preview(sitting: Sitting) -> dict[str, str]:
        def work() -> dict[str, str]:
            sketches = model.render([to_drawing(sitting.sketch)])
            photos, shadows = model.photo_and_shadow(sketches, sitting.sliders)
            return {"photo": preview_url(photos[0]), "shadow": shadow_url(1 - shadows[0, 0])}

        return await computed(work)

    @router.post("/photo")
    async def photo(sitting: Sitting) -> Response:
        def work() -> bytes:
            return png(model.photo(model.render([to_drawing(sitting.sketch)]), sitting.sliders)[0])

        return Response(await computed(work), media_type="image/png")

    @router.post("/placed")
    def place(sketch: Annotated[Sketch, Body(embed=True, min_length=1)]) -> Sketch | None:
        drawing = to_drawing(sketch)
        moved = placed(drawing, model.landmarks)
        return None if moved is drawing else from_drawing(moved)

    return router
