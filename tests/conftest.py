import os
import signal
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell's background job inherits a deaf ear for Ctrl-C, and would pass it on to every command.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests build their own kernels and banks, and leave the user's alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKETCHGAN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def any_drafts():
    from tests import tiny

    with tiny.any_drafts():
        yield


def _folder_or_skip(variable, what, default=""):
    folder = os.environ.get(variable, default)
    if not folder or not Path(folder).is_dir():
        pytest.skip(f"needs {what}: set {variable}")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def host_checkout():
    """An unmodified checkout of stylegan2-ada-pytorch. Copy it before changing it."""
    return _folder_or_skip("SKETCHGAN_TEST_HOST", "a checkout of stylegan2-ada-pytorch")


@pytest.fixture(scope="session")
def peer_checkout():
    return _folder_or_skip("SKETCHGAN_TEST_GANSKETCHING", "a checkout of GANSketching")


@pytest.fixture(scope="session")
def real_data():
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    return _folder_or_skip("SKETCHGAN_TEST_DATA", "the real sketches and photos", beside_checkout)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device("cuda", 0)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.tiny import write_model

    return write_model(tmp_path_factory.mktemp("model") / "tiny.pkl")


@pytest.fixture(scope="session")
def sketch_folder(tmp_path_factory):
    from tests.tiny import write_sketches

    return write_sketches(tmp_path_factory.mktemp("drawings") / "boxes", 3)


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    from tests.tiny import write_photos

    return write_photos(tmp_path_factory.mktemp("pictures") / "photos")
