import pytest

from tests.faces.cartoons import TINY, cartoon, face, write_faces


@pytest.fixture(scope="session")
def face_photos(tmp_path_factory):
    return write_faces(tmp_path_factory.mktemp("faces") / "photos")


@pytest.fixture(scope="session")
def face_model(face_photos, tmp_path_factory):
    """Trained for just long enough to tell an open mouth from a shut one."""
    path = tmp_path_factory.mktemp("face-model") / "cartoons.safetensors"
    face("train", "--data", face_photos, "--out", path, *TINY, "--steps", 300, "--lr", 0.003)
    return path


@pytest.fixture
def drawn(tmp_path):
    """A folder with shut.png and open.png."""
    folder = tmp_path / "drawn"
    folder.mkdir()
    for is_open, name in enumerate(["shut", "open"]):
        cartoon(is_open, as_sketch=True, size=256).save(folder / f"{name}.png")
    return folder
