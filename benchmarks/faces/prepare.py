"""Splits UTKFace and CUFS into training and held-out sets, beside what the tables need.

DATA holds photos/utkface_adults.zip, photos/cufs_students.zip, quickdraw/face.ndjson and
sketches/deepface*/.
"""

import io
import shutil
import zipfile
from pathlib import Path

import click
from PIL import Image

_HELD_OUT = 500


def _repack(source: zipfile.ZipFile, names: list[str], out: Path, side: int | None) -> None:
    with zipfile.ZipFile(out, "w") as archive:
        for name in names:
            image, data = Image.open(source.open(name)), io.BytesIO()
            image = image.resize((side, side), Image.Resampling.LANCZOS) if side else image
            image.save(data, "WEBP", quality=90, method=2)
            archive.writestr(Path(name).with_suffix(".webp").as_posix(), data.getvalue())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(data: Path, out: Path) -> None:
    (out / "drawings").mkdir(parents=True, exist_ok=True)
    for path in [*data.glob("sketches/deepface*/*.jpg"), data / "quickdraw/face.ndjson"]:
        shutil.copyfile(path, out / "drawings" / path.name)
    with zipfile.ZipFile(data / "photos/utkface_adults.zip") as utk:
        names = sorted(name for name in utk.namelist() if name.endswith(".jpg"))
        _repack(utk, names[:-_HELD_OUT], out / "utk-train.zip", 128)
        _repack(utk, names[-_HELD_OUT:], out / "utk-test.zip", 128)
    with zipfile.ZipFile(data / "photos/cufs_students.zip") as cufs:
        for split in ("train", "test"):
            names = [name for name in cufs.namelist() if f"/{split}/" in name and ".jpg" in name]
            _repack(cufs, names, out / f"cufs-{split}.zip", None)


if __name__ == "__main__":
    main()
