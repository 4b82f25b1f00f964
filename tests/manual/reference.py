"""Writes docs/commands.md from the commands: python -m tests.manual.reference"""

import inspect
from pathlib import Path

import click

from sketch_plugin.cli import main

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "commands.md"
REGENERATE = "python -m tests.manual.reference"

_OPENING = f"""\
# Commands and flags

Every command also takes `--help`, and `python -m sketch_plugin` is the same as `sketchgan`. After
`install`, a checkout's `train.py` takes the flags of [`train`](#train).

This page is generated from the commands, by `{REGENERATE}`.
"""


def commands(group=main, words=()):
    """Each command that is no group, by the words that name it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


def _table(heading, rows):
    rows = [heading, ["---"] * len(heading), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def _row(option):
    """From the option's own fields: click's wording of them changes between its versions."""
    spelling = ", ".join(option.opts + option.secondary_opts)
    if not option.is_flag:
        spelling += " " + (option.metavar or _value(option.type))
    notes = [option.help or ""]
    if option.show_default:
        notes.append(f"[default: {option.default}]")
    if option.required:
        notes.append("[required]")
    return [f"`{spelling}`", " ".join(" ".join(notes).split()).replace("*", r"\*")]


def _value(kind):
    if isinstance(kind, click.Choice):
        return "|".join(kind.choices)
    if isinstance(kind, click.Path):
        return "PATH"
    names = {"integer": "INT", "boolean": "BOOL"}
    return names.get(first := kind.name.split()[0], first.upper())


def _section(name, command):
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    arguments = [
        argument.metavar or (argument.name if argument.required else f"[{argument.name}]").upper()
        for argument in command.params
        if isinstance(argument, click.Argument)
    ]
    usage = " ".join(["sketchgan", name, *arguments, *["[FLAGS]"] * bool(options)])
    parts = [f"## {name}", f"`{usage}`", inspect.cleandoc(command.help)]
    if options:
        parts.append(_table(["Flag", "Meaning"], map(_row, options)))
    return "\n\n".join(parts) + "\n"


def render():
    found = dict(commands())
    contents = [
        [f"[`{name}`](#{name.replace(' ', '-')})", command.get_short_help_str(limit=200)]
        for name, command in found.items()
    ]
    sections = [_section(name, command) for name, command in found.items()]
    return "\n".join([_OPENING, _table(["Command", "Does"], contents) + "\n", *sections])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
