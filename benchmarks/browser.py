"""Starts a real studio and drives it in headless Chromium, for its benchmark and its tests."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.timing import SKETCHGAN

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

Stroke = Sequence[tuple[float, float]]


@contextmanager
def studio(*options: object, port: int = 0) -> Iterator[str]:
    """Its address."""
    command = [*SKETCHGAN, "studio", "--no-browser", "--port", str(port), *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline() if process.stdout else "")
            if not address:
                raise RuntimeError("the studio did not start")
            yield address[0]
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def on_screen(page: Page, stroke: Stroke) -> Stroke:
    """From the canvas's own coordinates, 0 to 1000."""
    page.locator("#canvas").scroll_into_view_if_needed()
    box = page.locator("#canvas").bounding_box()
    assert box, "the canvas is hidden"
    scale = box["width"] / 1000
    return [(box["x"] + x * scale, box["y"] + y * scale) for x, y in stroke]


def draw(page: Page, *strokes: Stroke) -> None:
    for stroke in strokes:
        first, *rest = on_screen(page, stroke)
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()
