"""The real command, driven in real Chromium."""

import re
import zipfile
from urllib.parse import urlparse

import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import CHROMIUM, chromium, draw, on_screen, studio
from sketch_plugin.demo import BUNDLED_MODEL, BUNDLED_SKETCHES
from sketch_plugin.models import load_generator
from sketch_plugin.sampling import render, seeded_inputs

from .shapes import BOOT, SMALL_FACE, TROUSERS

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: put chromium on PATH")

PATIENCE_MS = 300_000
LINE = [(100, 500), (900, 500)]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def address():
    with studio("--sketch-bank", 1024) as address:
        yield address


@pytest.fixture
def context(browser):
    """Fails the test on a script error, or on a request to anything but the studio."""
    faults, hosts = [], set()
    with browser.new_context(
        viewport={"width": 1280, "height": 800},
        reduced_motion="reduce",
        permissions=["clipboard-read", "clipboard-write"],
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        yield context
    assert not faults and hosts <= {"127.0.0.1", None}


def visit(context, address):
    page = context.new_page()
    page.goto(address)
    page.wait_for_selector(".samples img")
    return page


@pytest.fixture
def page(context, address):
    page = visit(context, address)
    page.wait_for_selector("#bank:text-is('of 1,024')")
    return page


def pictures(page, grid="#matches"):
    page.wait_for_selector("[aria-busy=true]", state="detached")
    return page.locator(f"{grid} img").evaluate_all("images => images.map(image => image.src)")


def ink(page):
    """The strokes on the canvas."""
    page.wait_for_selector("#ink[d]", state="attached")
    strokes = page.get_attribute("#ink", "d").split("M")[1:]
    pairs = (re.findall(r"([\d.]+),([\d.]+)", stroke)[1:] for stroke in strokes)
    return [[(float(x), float(y)) for x, y in stroke] for stroke in pairs]


def download(page, button, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=button, exact=True).click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def trouser_share(model):
    """Of its samples, those with two legs: bright on either side of a dark gap, near the hem."""
    generator = load_generator(model)
    hem = render(generator, *seeded_inputs(generator, 100, seed=0))[:, 0, 22:28].mean(1)
    legs = torch.minimum(hem[:, 10:15].amax(1), hem[:, 17:22].amax(1))
    return ((legs - hem[:, 14:18].amin(1) > 0.5) & (hem[:, :8].amax(1) < -0.5)).float().mean()


def test_draw_match_tune_download_and_load(page, tmp_path):
    blank, shadow = pictures(page), page.get_attribute("#shadow", "src")
    draw(page, TROUSERS[0][:4])
    pictures(page)
    expect(page.locator("#verdict")).to_contain_text("No whole shape")
    draw(page, TROUSERS[0][3:], TROUSERS[1])
    assert len(set(pictures(page)) - set(blank)) > 10
    assert page.get_attribute("#shadow", "src") != shadow

    page.get_by_role("button", name="Tune to 1 sketch").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Tune to 1 sketch").click()
    page.wait_for_selector("progress[value]")
    page.reload()
    page.wait_for_selector("#tuned img")
    before = pictures(page, "#tuned")
    page.get_by_role("slider", name="Blend").fill("0")
    assert before != pictures(page, "#tuned") == pictures(page, "#source")
    page.get_by_role("button", name="Reset").click()
    page.keyboard.press("r")
    assert set(pictures(page, "#tuned")).isdisjoint(before)

    model = download(page, "Download model", tmp_path)
    assert trouser_share(BUNDLED_MODEL) < 0.25 and trouser_share(model) > 0.75
    sketches = download(page, "Download sketches", tmp_path)
    with zipfile.ZipFile(sketches) as archive:
        assert archive.namelist() == ["sketch-1.svg"]
    page.get_by_role("button", name="Copy command").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("python train.py ") and f" {sketches.name} " in copied

    draw(page, LINE)
    expect(page.locator("#outdated")).to_contain_text("Tune again")


def test_the_tools_and_their_shortcuts(page):
    draw(page, LINE)
    whole = ink(page)
    page.keyboard.press("e")
    draw(page, [(500, 300), (500, 700)], [(50, 50)])
    left, right = cut = ink(page)
    assert 465 < left[-1][0] < 480 and 520 < right[0][0] < 535
    for key, expected in [("c", []), ("z", cut), ("Control+z", whole), ("Control+Shift+Z", cut)]:
        page.keyboard.press(key)
        assert ink(page) == expected

    page.keyboard.press("n")
    page.keyboard.press("p")
    draw(page, [(500, 200), (1020, 200), (1020, 800), (500, 800)])
    assert [{round(y) for _, y in stroke} for stroke in ink(page)] == [{200}, {800}]
    page.get_by_role("button", name="Remove this sketch").click()
    assert ink(page) == cut

    page.get_by_role("button", name="Trace over sample 2", exact=True).click()
    expect(page.locator("#tracing")).to_be_visible()
    page.keyboard.press("x")
    expect(page.locator("#tracing")).to_be_hidden()


def test_keys_a_finger_and_a_stylus_draw_but_a_palm_does_not(page, context):
    page.focus("#canvas")
    for key in ["Space", "ArrowRight", "ArrowDown", "Space"]:
        page.keyboard.press(key)
    assert ink(page)[0][-1] == (525, 525)

    send = context.new_cdp_session(page).send
    start, end = ({"x": x, "y": y} for x, y in on_screen(page, LINE))

    def stylus(kind, point):
        how = {"button": "left", "buttons": int(kind != "mouseReleased"), "pointerType": "pen"}
        send("Input.dispatchMouseEvent", {"type": kind, **point, **how})

    def swipe():
        for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
            send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe()
    stylus("mousePressed", end)
    swipe()
    stylus("mouseMoved", start)
    stylus("mouseReleased", start)
    assert [round(stroke[-1][0], -1) for stroke in ink(page)[1:]] == [900, 100]


def test_files_are_dropped_and_pasted_and_their_names_stay_text(page):
    svg = (BUNDLED_SKETCHES / "boots" / "tall.svg").read_text()
    page.evaluate(
        """svg => {
            const [dataTransfer, clipboardData] = [new DataTransfer(), new DataTransfer()];
            dataTransfer.items.add(new File(["text"], "<b>é & co.png"));
            dataTransfer.items.add(new File([svg], "tall.svg"));
            document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
            clipboardData.setData("text", svg);
            document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        svg,
    )
    expect(page.get_by_role("alert")).to_contain_text("<b>é & co.png: ")
    expect(page.get_by_role("button", name="Tune to 2 sketches")).to_be_enabled()
    assert ink(page)


def test_fast_strokes_leave_one_request_not_a_queue(page):
    pictures(page)
    held = []
    page.route("**/matches", lambda route: held.append(route))
    draw(page, *BOOT, *TROUSERS, LINE)
    assert len(held) == 1
    with page.expect_request("**/matches") as second:
        held[0].continue_()
    assert len(second.value.post_data_json["sketch"]) == 5
    page.unroute_all()
    pictures(page)
    assert len(held) <= 2


def test_two_tabs_keep_their_own_drawings_over_a_reload(page, context, address):
    draw(page, *BOOT)
    other = visit(context, address)
    other.keyboard.press("c")
    draw(other, LINE)
    for tab in (page, other):
        drawn, matches = ink(tab), pictures(tab)
        tab.reload()
        tab.wait_for_selector("#matches img")
        assert (ink(tab), pictures(tab)) == (drawn, matches)
    assert (len(ink(page)), len(ink(other))) == (2, 1)


def test_the_face_page_and_a_drawing_that_outlives_its_server(context, face_model, tmp_path):
    with studio("--face", face_model) as address:
        page = visit(context, address)
        page.get_by_role("slider", name="All").fill("0")
        expect(page.get_by_role("slider", name="Nose")).to_have_value("0")
        blank = pictures(page, "#photo")
        draw(page, *BOOT)
        drawn = pictures(page, "#photo")
        page.get_by_role("slider", name="Mouth").fill("1")
        assert blank != drawn != pictures(page, "#photo")
        with Image.open(download(page, "Save photo", tmp_path)) as photo:
            assert photo.size == (32, 32)
        assert download(page, "Save", tmp_path).read_text().count("<polyline") == 2
        page.keyboard.press("c")
        draw(page, *SMALL_FACE)
        as_drawn = page.get_attribute("#ink", "d")
        page.get_by_role("button", name="Align drawing").click()
        expect(page.locator("#ink")).not_to_have_attribute("d", as_drawn)
        assert min(x for stroke in ink(page) for x, _ in stroke) > 150
        page.keyboard.press("z")
    draw(page, LINE)
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    page.close()
    with studio("--face", face_model, port=urlparse(address).port):
        assert len(ink(visit(context, address))) == len(SMALL_FACE) + 1
