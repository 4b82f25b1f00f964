import pytest
import torch

from sketch_plugin.faces import FaceModel


@pytest.fixture(scope="session")
def face_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("face") / "untrained.safetensors"
    torch.manual_seed(0)
    model = FaceModel.untrained()
    # At their starting size, the weights would give one flat grey for every sketch.
    for layer in model.networks.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.fill_(2)
    model.save(path)
    return path
