"""Fashion-MNIST at 32 px. As a command, writes its training photos as a zip for `pretrain`."""

import gzip
import io
import zipfile
from pathlib import Path

import click
import numpy as np
from PIL import Image

# Where Debian's dataset-fashion-mnist puts the four .gz files.
FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASSES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)

folder_option = click.option(
    "--fashion-mnist",
    "folder",
    type=click.Path(exists=True, path_type=Path),
    default=FOLDER,
    help="The folder of the data set's four .gz files.",
)


def load(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """uint8 [N, 32, 32], padded with the black of the background, and classes [N]."""

    def read(kind: str, header: int) -> np.ndarray:
        data = gzip.decompress((folder / f"{split}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    photos = read("images-idx3", 16).reshape(-1, 28, 28)
    return np.pad(photos, ((0, 0), (2, 2), (2, 2))), read("labels-idx1", 8).astype(np.int64)


@click.command()
@click.argument("out", type=click.Path(path_type=Path))
@folder_option
def main(out: Path, folder: Path) -> None:
    with zipfile.ZipFile(out, "x") as archive:
        for index, photo in enumerate(load(folder, "train")[0]):
            file = io.BytesIO()
            Image.fromarray(photo).convert("RGB").save(file, "PNG", compress_level=1)
            archive.writestr(f"{index:05d}.png", file.getvalue())


if __name__ == "__main__":
    main()
