import pytest


@pytest.fixture
def saved(tmp_path):
    """Under a name that tells nothing of the format."""

    def save(data, name="a modèl.bin"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save
