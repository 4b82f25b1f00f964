import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from sketch_plugin import UserError, latents
from sketch_plugin.latents import outputs
from sketch_plugin.models import load_generator
from tests.tiny import SIZE

from .helpers import drawn, refusal, seed_z, sketchgan


def frames_of(path):
    """Back at the model's size."""
    if path.suffix == ".gif":
        frames = [np.asarray(f.convert("RGB")) for f in ImageSequence.Iterator(Image.open(path))]
    else:
        _, *raw = imageio_ffmpeg.read_frames(path)
        frames = [np.frombuffer(frame, np.uint8) for frame in raw]
    return np.reshape(frames, (-1, SIZE, 256 // SIZE, SIZE, 256 // SIZE, 3)).mean((2, 4))


@pytest.mark.parametrize(("kind", "space"), [("mp4", "w"), ("gif", "z")])
def test_the_video_passes_through_each_seed(kind, space, tiny_model, tmp_path):
    outdir = tmp_path / "-50% d: é"
    flags = ["--seeds=4,9,9", "--frames=2", "--format", kind, "--space", space, "--trunc=0.8"]
    sketchgan("interpolate", "--network", tiny_model, "--outdir", outdir, *flags)
    frames, generator = frames_of(outdir / f"interpolation.{kind}"), load_generator(tiny_model)
    a, b = (z / z.norm() for z in (seed_z(4), seed_z(9)))
    start, middle, end = (generator.mapping(z, None, 0.8) for z in (a, a + b, b))
    middle = middle if space == "z" else (start + end) / 2
    wanted = [drawn(generator, ws) for ws in (start, middle, end, end, end, middle)]
    assert len(frames) == 6
    assert abs(frames - wanted).mean((1, 2, 3)).max() < 3 < abs(frames[0] - frames[1]).mean()


def test_without_a_loop_it_ends_on_the_last_seed(tiny_model, tmp_path):
    frames = frames_of(latents.interpolate(tiny_model, tmp_path, [0, 1], frames=3, loop=False))
    generator = load_generator(tiny_model)
    assert len(frames) == 4
    assert abs(frames[-1] - drawn(generator, generator.mapping(seed_z(1), None))).mean() < 3


def test_a_failed_encoding_keeps_the_old_video(tiny_model, tmp_path, monkeypatch):
    (tmp_path / "interpolation.mp4").write_text("old")
    monkeypatch.setitem(outputs._FORMATS, "mp4", ("null", "-c:v absent"))
    with pytest.raises(UserError, match="ffmpeg could not"):
        latents.interpolate(tiny_model, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--seeds=1", "two or more"), ("--frames=0", "--frames"), ("--fps=nan", "--fps")],
)
def test_bad_requests_are_refused(flag, message, tiny_model, tmp_path):
    assert message in refusal("interpolate", "--network", tiny_model, "--outdir", tmp_path, flag)
