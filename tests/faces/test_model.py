import pickle

import pytest
import torch

from sketch_plugin.errors import UserError
from sketch_plugin.faces import COMPONENTS, FaceModel, model_file


@pytest.fixture(scope="module")
def model(face_model):
    return FaceModel.load(face_model)


def scribbles(count):
    return torch.randn(count, 1, 32, 32, generator=torch.Generator().manual_seed(0)).add(1).sign()


def test_a_saved_model_draws_the_same(model, tmp_path):
    model.save(tmp_path / "copy")
    copy = FaceModel.load(tmp_path / "copy")
    torch.testing.assert_close(*(m.photo_and_shadow(scribbles(2)) for m in (model, copy)))
    assert (copy.landmarks, copy.bank.names) == (model.landmarks, model.bank.names)


def test_a_slider_moves_its_own_component_alone(model):
    dense = scribbles(8).amin(0, keepdim=True)
    codes, projected = model.encode(dense), model.refined(dense, 1)
    for part, name in enumerate(COMPONENTS):
        expected = codes.clone()
        expected[:, part] = (codes[:, part] + projected[:, part]) / 2
        sliders = dict.fromkeys(COMPONENTS, 0) | {name: 0.5}
        torch.testing.assert_close(model.refined(dense, sliders), expected)
        assert not torch.allclose(codes[:, part], projected[:, part])


def test_what_is_not_drawn_comes_from_one_training_face(model):
    sketch, mouth = torch.ones(1, 1, 32, 32), COMPONENTS.index("mouth")
    assert torch.isclose(model.refined(sketch, 0), model.bank.codes).all(2).all(1).any()
    model.shape.layout.windows[mouth].of(sketch)[..., -3:, :] = -1
    codes = model.refined(sketch, 0)
    torch.testing.assert_close(codes[:, mouth], model.encode(sketch)[:, mouth])
    assert torch.isclose(codes[:, -2:], model.bank.codes[:, -2:]).all(2).all(1).any()


@pytest.mark.parametrize("sliders", [{"ear": 1}, {"nose": 1.5}, float("nan")])
def test_bad_sliders_are_refused(model, sliders):
    with pytest.raises(UserError, match=r"component|range"):
        model.photo(scribbles(1), sliders)


def test_the_shadow_is_faint_and_follows_the_nearest_face(model):
    shadows = model.shadow_of(model.bank.codes[[0, -1]])
    assert shadows.shape == (2, 1, 32, 32)
    assert 0.2 - 1e-6 <= shadows.min() < 0.95 and shadows.max() <= 1
    assert not torch.allclose(*shadows, atol=0.01)


def test_a_subset_projects_onto_its_own_faces(model):
    limited = model.limited(["open-*"], count=3)
    assert limited.bank.names == ("open-01.png", "open-09.png", "open-17.png")
    moved = limited.refined(scribbles(1), 1, neighbours=1)
    assert torch.isclose(moved, limited.bank.codes).all(2).any(0).all()
    with pytest.raises(UserError, match="no face in the bank matches men"):
        model.limited(["men/*"])


def test_a_pickle_is_refused_unopened(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(UserError, match="is no model"):
        FaceModel.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"size": 64},
        {"size": 0},
        {"size": "big"},
        {"width": 1e6},
        {"names": []},
        {"windows": {}},
        {"landmarks": [[0, 0]]},
        {"stroke_width_px": 1e9},
        {"version": 2},
    ],
)
def test_a_wrong_description_is_refused(face_model, tmp_path, change):
    with model_file.reading(face_model) as (about, tensors):
        model_file.write(tmp_path / "model", about | change, tensors)
    with pytest.raises(UserError, match="newer" if "version" in change else "damaged"):
        FaceModel.load(tmp_path / "model")


def test_a_file_cut_short_is_refused(face_model, tmp_path):
    (tmp_path / "model").write_bytes(face_model.read_bytes()[:-100])
    with pytest.raises(UserError, match="damaged"):
        FaceModel.load(tmp_path / "model")
