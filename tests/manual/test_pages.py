"""The manual against the product: its reference, flags, links and Python."""

import ast
import importlib.util
import re

import pytest

from .reference import PAGE, REGENERATE, ROOT, commands, render

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)
    return [text for language, text in fenced if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == render(), f"{PAGE.name} is stale; run: {REGENERATE}"


@each_page
def test_the_sketch_flags_exist(page):
    real = {flag for _, command in commands() for option in command.params for flag in option.opts}
    assert set(re.findall(r"--sketch(?:-[a-z]+)+", page.read_text("utf-8"))) <= real


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_the_modules_and_names_exist(page):
    for module in re.findall(r"python -m ([\w.]+)", page.read_text("utf-8")):
        assert importlib.util.find_spec(module), module
    for source in blocks(page, "python"):
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                exec(ast.unparse(statement), {})
