"""Makes test pictures of known strokes, and measures how well the strokes were recovered."""

import cv2
import numpy as np
from PIL import Image

from sketch_plugin.sketches import Drawing, read_drawings, render
from sketch_plugin.sketches.drawing import fit


def ellipse(x, y, across, down):
    turn = np.linspace(0, 2 * np.pi, 60)
    return np.stack([x + across * np.cos(turn), y + down * np.sin(turn)], axis=1)


def box(left, top, right, bottom):
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])


# Off centre and lopsided, so that a shift, flip or turn shows.
CAT = [
    ellipse(0.42, 0.5, 0.27, 0.22),
    np.array([[0.2, 0.37], [0.18, 0.15], [0.36, 0.285]]),
    np.array([[0.5, 0.29], [0.66, 0.2], [0.65, 0.385]]),
    ellipse(0.32, 0.46, 0.04, 0.04),
    ellipse(0.53, 0.46, 0.04, 0.04),
    np.array([[0.33, 0.6], [0.42, 0.65], [0.52, 0.58]]),
    np.array([[0.6, 0.55], [0.82, 0.64]]),
]
FENCE = [
    box(0.1, 0.15, 0.9, 0.85),
    *(np.array([[0.1, y], [0.9, y]]) for y in np.linspace(0.15, 0.85, 11)[1:-1]),
]


def draw(image, strokes, colour, width, side=None, corner=(0, 0)):
    lines = [
        np.round((s * (side or len(image)) + corner - 0.5) * 16).astype(np.int32) for s in strokes
    ]
    return cv2.polylines(image, lines, False, colour, width, cv2.LINE_AA, shift=4)


def canvas(strokes=CAT, pen=(0, 0, 0), paper=(255, 255, 255), width=3, size=(400, 400)):
    image = np.full((size[1], size[0], 3), paper, np.uint8)
    return draw(image, strokes, pen, width, side=min(size))


def sheet(strokes=CAT, pen=(40, 40, 70), width=3, ruling=None, print_colour=(165, 190, 220)):
    """A page of A4 proportions. `ruling` is None, "lines" or "squares"."""
    page = np.full((1188, 840, 3), (245, 243, 235), np.uint8)
    if ruling == "lines":
        page[110:-40:32] = page[111:-40:32] = print_colour
        page[:, 90:92] = (230, 150, 150)
    elif ruling == "squares":
        page[10::22] = page[:, 10::22] = page[11::22] = page[:, 11::22] = print_colour
    ink = draw(np.full_like(page, 255), strokes, pen, width, side=640, corner=(120, 260))
    return cv2.multiply(page, ink, scale=1 / 255)


def photograph(
    page,
    desk=(120, 80, 50),
    tilt=15,
    turn=5,
    distance=1.0,
    shadow=0.45,
    penumbra=0.012,
    curl=0,
    seed=0,
    height=1280,
):
    """A phone's view of the page on a grained desk, with a cast shadow, blur and noise."""
    rng = np.random.default_rng(seed)
    width = height * 3 // 4

    def blotches(rows, columns):
        coarse = rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    if curl:
        y, x = np.indices(page.shape[:2], np.float32)
        page = cv2.remap(
            page, x, y + curl * np.sin(x / 270), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
    corners = box(0, 0, *page.shape[1::-1])[:4].astype(np.float32)
    rotation = cv2.Rodrigues(np.radians([-tilt, tilt / 3, turn]))[0]
    in_space = (corners - corners.mean(axis=0)) @ rotation[:, :2].T + (0, 0, 1250 * distance)
    seen = in_space[:, :2] / in_space[:, 2:] * 0.78 * height + (width / 2, height / 2)
    grain = 0.1 * min(desk) ** -0.2 * (255 - max(desk)) * blotches(12, 220)
    scene = (grain[..., None] * 2 + desk).astype(np.float32)
    transform = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
    cv2.warpPerspective(
        page.astype(np.float32),
        transform,
        (width, height),
        scene,
        borderMode=cv2.BORDER_TRANSPARENT,
    )
    y, x = np.indices((height, width), np.float32) / height
    edge = (x + 0.6 * y - rng.uniform(0.6, 0.8) + 0.03 * blotches(4, 4)) / penumbra
    light = (0.95 - 0.2 * y) * (1 - shadow * (0.5 + 0.5 * np.tanh(edge)))
    scene = cv2.GaussianBlur(scene * light[..., None], (0, 0), height / 1600)
    scene += 3 * rng.standard_normal(scene.shape, np.float32)
    return scene.clip(0, 255).astype(np.uint8)


def read_back(folder, image, name="sketch.png", placement="auto", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(folder / name, **options)
    (drawing,) = read_drawings([folder / name], placement)
    return drawing


def as_drawing(strokes, fitted=False):
    segments = np.concatenate([np.stack([s[:-1], s[1:]], axis=1) for s in strokes])
    return Drawing("truth", fit(segments) if fitted else segments.astype(np.float32))


def agreement(drawing, strokes=CAT, fitted=False, slack=0.012):
    """The lower of two shares: found ink near the true strokes, and true ink near the found."""
    pair = [drawing, as_drawing(strokes, fitted)]
    lines, nearby = render(pair, 256, 1) < 192, render(pair, 256, 1 + 512 * slack) < 192
    return min(nearby[1][lines[0]].mean(), nearby[0][lines[1]].mean())
