import shutil

import pytest

from tests.tiny import write_model

from .helpers import write_tuned


@pytest.fixture(scope="session")
def tuned_model(tiny_model, tmp_path_factory):
    """In a run's directory, beside its source."""
    run = tmp_path_factory.mktemp("run")
    shutil.copy(tiny_model, run / "source.pkl")
    return write_tuned(tiny_model, run / "network-final.pkl")


@pytest.fixture(scope="session")
def classes_model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("classes") / "classes.pkl", c_dim=3)
