"""`sketchgan studio`."""

from typing import Any

import click

from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.training.config import builtin_options

_PASSED_TO_TRAINING = {"sketch_extractor", "sketch_bank"}


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [studio]


@click.command(params=[o for o in builtin_options() if o.name in _PASSED_TO_TRAINING])
@click.option("--network", metavar="PKL", help="The model to tune  [default: the bundled one]")
@click.option("--face", metavar="MODEL", help="Open the face page, on a model from `face train`")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    help="The browser keeps drawings by address, so keep to one port; 0 takes any",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Beyond loopback, the printed address holds a token that every visitor needs",
)
@click.option("--no-browser", is_flag=True, help="Only print the address")
def studio(
    network: str | None, face: str | None, port: int, host: str, no_browser: bool, **options: Any
) -> None:
    """Draw in the browser, and watch the model follow."""
    from sketch_plugin.demo import BUNDLED_MODEL
    from sketch_plugin.studio.face_page import face_page
    from sketch_plugin.studio.model_page import model_page
    from sketch_plugin.studio.server import listen, serve

    with listen(host, port) as listener:
        pages = {"face": face_page(face)} if face else {}
        # Whoever came only for faces is spared a bank of clothes.
        if not face or network or any(options.values()):
            pages["model"] = model_page(network or BUNDLED_MODEL, **options)
        serve(pages, listener, open_browser=not no_browser)
