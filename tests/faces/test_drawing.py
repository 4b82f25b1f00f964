import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sketch_plugin.faces import FaceModel, steering
from sketch_plugin.faces.finder import find_landmarks, placed
from sketch_plugin.faces.layout import PAPER_LANDMARKS
from sketch_plugin.faces.pairs import named_extractor
from sketch_plugin.models import ready_generator
from sketch_plugin.pictures import to_levels, to_signed
from sketch_plugin.sketches import Drawing, read_drawings
from tests.faces.cartoons import LANDMARKS, cartoon, face, pixels

# Inside an open mouth, and above or below a shut one.
LIPS = np.s_[[21, 24], 14:18]


@pytest.fixture(scope="module")
def outline(tmp_path_factory):
    path = tmp_path_factory.mktemp("outline") / "face.png"
    cartoon(True, as_sketch=True, size=256).save(path)
    return read_drawings([path])[0]


@given(st.floats(0.2, 3), st.floats(-1, 1), st.floats(-1, 1))
def test_a_face_is_found_at_any_place_and_scale(outline, zoom, x, y):
    found = find_landmarks(Drawing("", outline.segments * zoom + (x, y)))
    assert np.abs((np.array(found) - (x, y)) / zoom - LANDMARKS).max() < 0.04


def test_a_drawing_moves_only_if_it_is_a_face_out_of_place(outline):
    moved = find_landmarks(placed(outline, PAPER_LANDMARKS))
    assert np.abs(np.subtract(moved, PAPER_LANDMARKS)).max() < 0.02
    assert placed(outline, LANDMARKS) is outline
    for point, reach in [(LANDMARKS.left_eye, 0.1), (LANDMARKS.mouth, 0.14), ((0, 0), 0)]:
        part = Drawing("", outline.segments[(abs(outline.segments - point) < reach).all((1, 2))])
        assert placed(part, PAPER_LANDMARKS) is part


def test_peoples_drawings_are_found(real_data):
    paths = [real_data / "sketches" / "deepfacedrawing"]
    for drawing in read_drawings(paths):
        # These were drawn over the paper's guide.
        assert np.abs(np.subtract(find_landmarks(drawing), PAPER_LANDMARKS)).max() < 0.06


def test_photos_follow_the_drawing_wherever_it_is(face_model, drawn, tmp_path):
    cartoon(True, True, size=512, zoom=0.4, shift=(0.25, -0.2)).save(drawn / "corner.png")
    face("draw", drawn, "--model", face_model, "--out", tmp_path / "out")
    shut, wide, corner = (pixels(tmp_path / f"out/{n}.png") for n in ("shut", "open", "corner"))
    assert max(wide[LIPS].mean(), corner[LIPS].mean()) < shut[LIPS].mean() - 30
    assert np.abs(shut - np.asarray(cartoon(False, size=32))).mean() < 30


def test_a_blank_page_gives_a_face(face_model, tmp_path):
    Image.new("L", (200, 200), 255).save(tmp_path / "blank.png")
    face("draw", tmp_path / "blank.png", "--model", face_model, "--out", tmp_path / "face.png")
    assert np.abs(pixels(tmp_path / "face.png") - np.asarray(cartoon(False, size=32))).mean() < 35


def test_a_morph_runs_from_one_photo_to_the_other(face_model, drawn, tmp_path):
    options = (drawn / "shut.png", drawn / "open.png", "--model", face_model, "--out", tmp_path)
    face("draw", *options)
    face("morph", *options, "--frames", 2)
    frames = [pixels(path) for path in sorted(tmp_path.glob("frame*"))]
    assert frames[0][LIPS].mean() > frames[1][LIPS].mean() > frames[2][LIPS].mean()
    for frame, name in [(frames[0], "shut"), (frames[2], "open")]:
        assert np.abs(frame - pixels(tmp_path / f"{name}.png")).max() <= 1


def test_a_mix_takes_only_the_named_part(face_model, face_photos, tmp_path):
    shut, wide, lips = face_photos / "shut-00.png", face_photos / "open-01.png", {}
    for part in ("mouth", "eyes"):
        face("mix", shut, f"--{part}", wide, "--photos", "--model", face_model, "--out", tmp_path)
        lips[part] = pixels(tmp_path / "mix.png")[LIPS].mean()
    assert lips["mouth"] < lips["eyes"] - 30


def test_sketches_are_never_overwritten(face_model, drawn):
    before = (drawn / "open.png").read_bytes()
    for out in (drawn, drawn / "open.png"):
        printed = face("draw", drawn, "--model", face_model, "--out", out, fails=True)
        assert "among the inputs" in printed
    assert (drawn / "open.png").read_bytes() == before


def test_subset_writes_a_smaller_model(face_model, tmp_path):
    options = ("subset", "--model", face_model, "--match", "shut*", "--out", tmp_path / "shut")
    assert "12 faces" in face(*options)
    assert (tmp_path / "shut").stat().st_size < face_model.stat().st_size
    assert "--overwrite" in face(*options, fails=True)


@pytest.fixture
def cartoon_generator(tiny_model, monkeypatch):
    """Stands in for a StyleGAN2 of faces: w[0] opens the mouth, and w[1] tints the skin."""

    def photos(generator, ws, size):
        ws = (ws - generator.mapping.w_avg).cpu()
        skins = [(220, 180, int(150 + 10 * w[1].clamp(-3, 3))) for w in ws]
        gaps = (ws[:, 0] / 3 + 0.5).clamp(0, 1).tolist()
        faces = [cartoon(gap, skin=s, zoom=0.85) for gap, s in zip(gaps, skins, strict=True)]
        stacked = np.stack([image.resize((size, size)) for image in faces])
        return torch.from_numpy(stacked).permute(0, 3, 1, 2)

    generator = ready_generator(tiny_model)
    generator.mapping.w_avg.zero_()
    monkeypatch.setattr(steering, "generated_photos", photos)
    monkeypatch.setattr(
        steering, "truncated_ws", lambda _, z, __: z.new_empty(len(z), 12).normal_()
    )
    torch.manual_seed(0)
    return generator


def test_steering_moves_what_is_drawn_and_keeps_the_rest(face_model, drawn, cartoon_generator):
    model = FaceModel.load(face_model)
    driver = steering.Steering(model, cartoon_generator, named_extractor("contour"), samples=512)
    ws = torch.randn(16, 12, device=model.device)
    wide, shut = (driver.steer(c, ws) for c in model.encode(model.render(read_drawings([drawn]))))
    assert (wide[:, 0] > shut[:, 0]).all() and wide[:, 0].mean() > 0.5 > -0.5 > shut[:, 0].mean()
    assert torch.cosine_similarity(wide[:, 2:], ws[:, 2:]).mean() > 0.7


def test_a_networks_faces_stand_beside_the_photo(face_model, drawn, tiny_model, cartoon_generator):
    options = ("--network", tiny_model, "--seeds", "0-3", "--show-sketch", "--model", face_model)
    face("draw", drawn / "open.png", *options, "--out", drawn / "row.png")
    assert pixels(drawn / "row.png").shape == (32, 6 * 32, 3)


def test_levels_survive_a_round_trip():
    levels = torch.arange(256, dtype=torch.uint8)
    assert torch.equal(to_levels(to_signed(levels)), levels)
