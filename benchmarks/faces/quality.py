"""Scores a face model on held-out faces and on people's drawings, and draws sheets of both.

The Frechet distance is to the held-out photos, in DINOv2, which training never sees. The chamfer
distance is from each drawing to the lines extracted from its result, in hundredths of the frame.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import torch
from safetensors.torch import load_file
from torch import Tensor

from benchmarks.faces import common
from benchmarks.faces.plain import INPUTS, Joined
from benchmarks.faces.sketches import clumsy_copies, controls
from sketch_plugin.faces import FaceModel
from sketch_plugin.faces.drawing import Artist
from sketch_plugin.faces.networks import Synthesis, in_batches, mixed_precision
from sketch_plugin.faces.pairs import extracted, load_pairs, named_extractor, sketches_of
from sketch_plugin.faces.settings import Settings
from sketch_plugin.metrics import chamfer_distances, frechet_distance
from sketch_plugin.metrics.features import Timm, clean_resize
from sketch_plugin.pictures import labelled_sheet, save_png, to_levels, to_signed

_COLUMNS, _FEATURES_PX = 13, 112


def _features(device: torch.device) -> Callable[[Tensor], Tensor]:
    dino = Timm("dinov2", "vit_small_patch14_dinov2.lvd142m", img_size=_FEATURES_PX).to(device)

    def of(photos: Tensor) -> Tensor:
        levels = (clean_resize(photos.to(device), _FEATURES_PX) + 1) * 127.5
        with mixed_precision(device):
            return dino.network((levels - dino.mean) / dino.deviation).float().cpu()

    dino.eval()
    return lambda photos: in_batches(of, photos, 64)


def _plain(weights: str, model: FaceModel) -> Callable[[Tensor], Tensor]:
    network = Synthesis(model.shape, INPUTS).to(model.device).eval()
    network.load_state_dict(load_file(weights))

    def photos(sketches: Tensor) -> Tensor:
        return network(Joined()(sketches, model.bank.tones_for(model.encode(sketches)))).cpu()

    return lambda sketches: in_batches(photos, sketches.to(model.device), model.size)


@click.command(help=__doc__)
@click.argument("model_file", metavar="MODEL")
@click.argument("prepared", type=click.Path(exists=True, path_type=Path))
@click.argument("name", type=click.Choice(["utk", "cufs"]))
@click.argument("outdir", type=click.Path(path_type=Path))
@click.option("--plain", help="The file from benchmarks.faces.plain")
@click.option("--most", type=int, help="Faces to take from each set [default: all]")
def main(model_file: str, prepared: Path, name: str, outdir: Path, plain: str, most: int) -> None:
    model, extractor = FaceModel.load(model_file), named_extractor(Settings.sketch_extractor)
    train, test = (
        load_pairs(Settings(data=str(prepared / f"{name}-{split}.zip"), size=model.size), most)
        for split in ("train", "test")
    )
    train, test = train.legible(model.shape.layout), test.legible(model.shape.layout)
    artist, clean = Artist(model), sketches_of(test.strokes)
    sets = {
        "clean": clean,
        "rough": model.render(clumsy_copies(clean)),
        "human": artist.sketches(artist.read([prepared / "drawings"])),
    }
    # All at once, since the training sketches' distance maps take most of the time.
    nearest = chamfer_distances(torch.cat([*sets.values()]), sketches_of(train.strokes)).argmin(1)
    retrieved = dict(zip(sets, nearest.split([*map(len, sets.values())]), strict=True))
    methods = {"No projection": partial(model.photo, sliders=0)}
    methods["K = 10, sliders at 0.5"] = partial(model.photo, sliders=0.5)
    methods |= {f"K = {k}": partial(model.photo, sliders=1, neighbours=k) for k in (1, 3, 10, 30)}
    if plain:
        methods["Plain network"] = _plain(plain, model)

    features = _features(model.device)
    real, rows = features(to_signed(test.photos)), {}
    outdir.mkdir(parents=True, exist_ok=True)
    for kind, sketches in sets.items():
        results = {title: method(sketches) for title, method in methods.items()}
        results["Nearest photo"] = to_signed(train.photos[retrieved[kind]])
        for title, photos in results.items():
            lines = sketches_of(extracted(to_levels(photos), extractor))
            chamfer = chamfer_distances(lines, sketches).diag().mean() * 100 / model.size
            scores = f"{frechet_distance(real, features(photos)):.0f}", f"{chamfer:.2f}"
            rows.setdefault(title, [title]).extend(scores)
        bands = {"Sketch": sketches.expand(-1, 3, -1, -1), **results}
        for start in range(0, len(sketches) if kind == "human" else 1, _COLUMNS):
            shown = {title: some[start : start + _COLUMNS] for title, some in bands.items()}
            save_png(labelled_sheet(shown, 128, _COLUMNS), outdir / f"{name}-{kind}{start}.png")
    columns = [f"{score}, {kind}" for kind in sets for score in ("Frechet", "Chamfer")]
    common.print_table(["Method", *columns], list(rows.values()))
    floor = frechet_distance(real, features(to_signed(train.photos[: len(test)])))
    click.echo(
        f"{len(test)} held-out faces, {len(sets['human'])} drawings, {len(model.bank)} codes."
    )
    click.echo(f"As many training photos have a Frechet distance of {floor:.0f}.")

    sketches = model.render(controls(model.landmarks))
    bands = {"Sketch and shadow": torch.minimum(sketches, model.shadow(sketches))}
    bands |= {title: method(sketches) for title, method in methods.items()}
    save_png(labelled_sheet(bands, 128, len(sketches)), outdir / f"{name}-controls.png")


if __name__ == "__main__":
    main()
