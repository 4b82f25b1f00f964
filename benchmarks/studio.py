"""The studio's time from lifting the pen to painted pictures, in headless Chromium.

python -m benchmarks.studio [--network PKL] [--face MODEL] [--bank 1638 --bank 16384]
"""

import statistics
from pathlib import Path

import click
from playwright.sync_api import Page

from benchmarks.browser import CHROMIUM, Stroke, chromium, draw, studio
from benchmarks.timing import machine
from sketch_plugin.demo import BUNDLED_MODEL

# Model-drawn: a boot, trousers, a t-shirt, a bag and a dress.
OUTLINES = [
    "520,200 880,180 880,420 930,620 905,800 720,800 705,735 420,805 80,790 110,690 430,520",
    "350,60 650,60 670,400 660,940 550,940 500,330 450,940 340,940 330,400",
    "400,80 500,140 600,80 850,220 780,380 700,340 700,920 300,920 300,340 220,380 150,220",
    "100,400 330,400 380,170 620,170 670,400 900,400 920,830 80,830",
    "410,60 590,60 620,250 580,400 720,930 280,930 420,400 380,250",
]
# The page marks a grid as busy until it has set the new pictures.
_STOPWATCH = """() => addEventListener("pointerup", ({ timeStamp }) => {
    const grid = document.querySelector(".answer .samples");
    window.latency = (async () => {
        await new Promise((done) => new MutationObserver((_, observer) => {
            if (grid.ariaBusy === "false") done(observer.disconnect());
        }).observe(grid, { attributeFilter: ["aria-busy"] }));
        await Promise.all([...document.querySelectorAll("img[src]")].map((img) => img.decode()));
        await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
        return performance.now() - timeStamp;
    })();
}, { capture: true })"""


def _strokes(outline: str) -> list[Stroke]:
    """One for each side."""
    corners = [(float(x), float(y)) for x, y in (corner.split(",") for corner in outline.split())]
    return list(zip(corners, corners[1:] + corners[:1], strict=True))


def _latencies_ms(page: Page) -> list[float]:
    page.evaluate(_STOPWATCH)
    times = []
    for outline in OUTLINES:
        page.keyboard.press("c")
        page.wait_for_selector(".answer [aria-busy=false] img")
        for stroke in _strokes(outline):
            draw(page, stroke)
            times.append(page.evaluate("window.latency"))
    return times


@click.command(help=__doc__)
@click.option("--network", default=str(BUNDLED_MODEL))
@click.option("--face", type=Path, help="Time the face page too")
@click.option("--bank", "banks", type=int, multiple=True, default=[1638, 16384])
def main(network: str, face: Path | None, banks: list[int]) -> None:
    if not CHROMIUM:
        raise click.ClickException("needs Chromium: put chromium on PATH")
    cases: dict[str, tuple[tuple[object, ...], str]] = {
        f"{Path(network).name}, bank of {size:,}": (
            ("--network", network, "--sketch-bank", size),
            f"#bank:text-is('of {size:,}')",
        )
        for size in banks
    }
    if face:
        cases[f"Face page, {face.name}"] = (("--face", face), "#photo img")
    rows = ["| Case | Strokes | Median, ms | 95th percentile, ms |", "|---|---|---|---|"]
    with chromium() as browser:
        for name, (options, ready) in cases.items():
            with studio(*options) as address, browser.new_page() as page:
                page.goto(address)
                page.wait_for_selector(ready, timeout=3_600_000)
                times = _latencies_ms(page)
            median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            rows.append(f"| {name} | {len(times)} | {median:.0f} | {slow:.0f} |")
    click.echo("\n".join([machine(), *rows]))


if __name__ == "__main__":
    main()
