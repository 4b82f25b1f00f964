import base64
from contextlib import suppress

import pytest
from PIL import Image

from sketch_plugin import limits
from sketch_plugin.errors import UserError
from sketch_plugin.sketches import read_drawings

from .pictures import CAT, agreement, canvas

SQUARE = 'viewBox="0 0 100 100"'


def svg(body, attributes=SQUARE):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<svg {namespaces} {attributes}>{body}</svg>"


def cat(style="stroke:black"):
    points = (" ".join(f"{x},{y}" for x, y in stroke * 100) for stroke in CAT)
    lines = "".join(f'<polyline points="{line}"/>' for line in points)
    return f"<style>polyline {{fill:none;{style}}}</style>{lines}"


def embedded(kind, data):
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def read(folder, text, encoding="utf-8"):
    (folder / "a.SVG").write_text(text, encoding)
    return read_drawings([folder / "a.SVG"])[0]


@pytest.mark.parametrize(
    "body",
    [
        cat(),
        cat("stroke:white"),
        cat("stroke:red;stroke-width:0.02"),
        '<rect width="100" height="100" fill="#123"/>' + cat("stroke:white"),
        f'<defs><g id="c">{cat()}</g></defs><use xlink:href="#c"/>',
    ],
    ids=["black", "white", "hairline", "dark background", "use"],
)
def test_square_view_box_keeps_its_place(tmp_path, body):
    assert agreement(read(tmp_path, svg(body))) > 0.98


@pytest.mark.parametrize("size", ['viewBox="0 0 200 100"', 'width="210mm" height="297mm"', ""])
def test_other_sizes_are_fitted(tmp_path, size):
    assert agreement(read(tmp_path, svg(cat(), size), "utf-16"), fitted=True) > 0.97


def test_square_drawing_with_no_canvas_is_fitted(tmp_path):
    drawing = read(tmp_path, svg('<path d="M50 50 L300 300" stroke="black"/>', ""))
    assert (drawing.segments.min(), drawing.segments.max()) == pytest.approx((0.0625, 0.9375))


@pytest.mark.parametrize(
    "template",
    [
        '<image href="{}" width="100" height="100"/>',
        '<image xlink:href="{}" width="100" height="100"/>',
        '<filter id="f" x="0" y="0" width="1" height="1"><feImage href="{}"/></filter>'
        '<rect width="100" height="100" filter="url(#f)"/>',
    ],
)
def test_embedded_images_are_read_and_linked_files_are_not(tmp_path, template):
    other = tmp_path / "other.png"
    Image.fromarray(canvas()).save(other)
    inline = svg(template.format(embedded("png", other.read_bytes())))
    assert agreement(read(tmp_path, inline)) > 0.98
    linking = svg(template.format(other))
    for text in (linking, svg(template.format(embedded("svg+xml", linking.encode())))):
        with pytest.raises(UserError, match="is blank"):
            read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (svg("<g>"), "not a valid SVG"),
        ("<html/>", "not a valid SVG"),
        ('<!DOCTYPE svg [<!ENTITY e SYSTEM "other.txt">]>' + svg("&e;"), "not a valid SVG"),
        (svg("<g>" * 300 + "</g>" * 300), "over 100 deep"),
        (
            svg("".join(f'<use id="a{i}" href="#a{i + 1}"/>' for i in range(4500))),
            "cannot be drawn|not a valid",
        ),
        (svg(""), "is blank"),
    ],
    ids=["unclosed", "html", "external entity", "deep", "chain of links", "empty"],
)
def test_errors(tmp_path, text, cause):
    with pytest.raises(UserError, match=f"a.SVG: .*({cause})"):
        read(tmp_path, text)


def test_stylesheets_and_paths_that_begin_like_data_are_not_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.css").write_text("polyline {stroke: black}")
    Image.fromarray(canvas()).save(tmp_path / "other.png")
    with suppress(OSError):  # Windows has no such name, and needs none to follow the path.
        (tmp_path / "data:image").mkdir()
    body = '<style>@import url("other.css");</style>' + cat("")
    body += '<image href="data:image/../other.png" width="100" height="100"/>'
    with pytest.raises(UserError, match="is blank"):
        read(tmp_path, '<?xml-stylesheet href="other.css"?>' + svg(body))


@pytest.mark.parametrize(
    "body",
    [
        "".join(
            f"<style>#m{i} {{mask: url(#m{(i + 1) % 3})}}</style>"
            f'<mask id="m{i}"><rect width="99" height="99"/></mask>'
            for i in range(3)
        )
        + '<rect width="99" height="99" mask="url(#m0)"/>',
        '<filter id="f"><feMorphology radius="500"/></filter>'
        '<rect width="99" height="99" filter="url(#f)"/>',
    ],
    ids=["cycle through a stylesheet", "endless filter"],
)
def test_what_would_crash_or_hang_the_renderer_is_refused(tmp_path, monkeypatch, body):
    monkeypatch.setattr(limits, "SVG_DRAWING_SECONDS", 0.5)
    with pytest.raises(UserError, match=r"a\.SVG: cannot be drawn within"):
        read(tmp_path, svg(body))


def test_drawing_is_held_to_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SVG_DRAWING_BYTES", 1)
    with pytest.raises(UserError, match="cannot be drawn within"):
        read(tmp_path, svg('<rect width="99" height="99" opacity="0.5"/>' * 300))
