"""The `convert` command."""

from typing import Any

import click

from sketch_plugin.hookspecs import hookimpl


@hookimpl
def sketchgan_commands() -> list[click.Command]:
    return [convert]


@click.command()
@click.option(
    "--network", "--source", required=True, metavar="MODEL", help="A path, URL or preset to read"
)
@click.option("--dest", "--out", required=True, metavar="FILE", help="The file to write")
@click.option("--discriminator", metavar="FILE", help="Take the discriminator from this file")
@click.option("--dest-discriminator", metavar="FILE", help="With .pth: write the discriminator too")
@click.option("--drop-clamp", is_flag=True, help="With .pth or .pt: accept changed pictures")
@click.option("--overwrite", is_flag=True, help="Replace files that exist")
def convert(**options: Any) -> None:
    """Save a model in another format, running none of its code.

    The suffix of --dest picks the format: .pkl for stylegan2-ada-pytorch, .pth for GANSketching,
    .pt for rosinality's stylegan2-pytorch, or .safetensors. All of these are read, and so are
    TensorFlow-era pickles, and MobileStyleGAN's wheel (random-face) and checkpoints.
    """
    from sketch_plugin import converting

    written = [converting.convert(**options), options["dest_discriminator"]]
    click.echo(f"Wrote {' and '.join(str(path) for path in written if path)}")
