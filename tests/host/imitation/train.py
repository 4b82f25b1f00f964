"""Imitates the command line and the seams of the host's train.py. Valid Python 3.7."""

import json
import tempfile
from pathlib import Path

import click
import dnnlib
import torch
from training import training_loop

FLAGS = {
    int: "gpus snap seed subset kimg batch freezed workers",
    float: "gamma p target",
    bool: "cond mirror fp32 nhwc nobench allow-tf32",
    str: "cfg aug augpipe resume",
}


class UserError(Exception):
    pass


def setup_training_loop_kwargs(**flags):
    known = {"data", "metrics", *" ".join(FLAGS.values()).replace("-", "_").split()}
    if not known.issuperset(flags):
        raise TypeError(f"unexpected keywords: {set(flags) - known}")
    given = {name: value for name, value in flags.items() if value is not None}
    data, gpus = Path(given["data"]), given.get("gpus", 1)
    if gpus not in (1, 2, 4, 8):
        raise UserError("--gpus takes a power of two")
    if not data.exists():
        raise UserError(f"--data: cannot find {data}")
    args = dnnlib.EasyDict(
        num_gpus=gpus,
        random_seed=given.get("seed", 0),
        total_kimg=given.get("kimg", 25000),
        batch_size=given.get("batch", 4),
        metrics=given.get("metrics", ["fid50k_full"]),
        training_set_kwargs=dnnlib.EasyDict(
            path=str(data), max_size=8, resolution=16, use_labels=False, xflip=False
        ),
        data_loader_kwargs=dnnlib.EasyDict(pin_memory=True, num_workers=given.get("workers", 0)),
        ema_kimg=10,
        loss_kwargs=dnnlib.EasyDict(r1_gamma=given.get("gamma", 0.5)),
        G_opt_kwargs=dnnlib.EasyDict(class_name="torch.optim.Adam", lr=0.01, betas=[0, 0.99]),
    )
    if "resume" in given:
        args.resume_pkl = given["resume"]
    return f"{data.stem}-auto{gpus}", args


def subprocess_fn(rank, args, temp_dir):
    if args.num_gpus > 1:
        torch.distributed.init_process_group(
            backend="nccl",
            init_method=Path(temp_dir, "meeting").as_uri(),
            rank=rank,
            world_size=args.num_gpus,
        )
    training_loop.training_loop(rank=rank, **args)


def split_metrics(text):
    return [] if text == "none" else text.split(",")


@click.command(
    params=[
        click.Option([f"--{name}"], type=kind)
        for kind, names in FLAGS.items()
        for name in names.split()
    ]
)
@click.option("--outdir", required=True)
@click.option("--data", required=True)
@click.option("--metrics", type=split_metrics)
@click.option("-n", "--dry-run", is_flag=True)
@click.pass_context
def main(ctx, outdir, dry_run, **config_kwargs):
    """Pretend to train a GAN."""
    try:
        description, args = setup_training_loop_kwargs(**config_kwargs)
    except UserError as error:
        ctx.fail(str(error))
    run_dir = Path(outdir, f"{len(list(Path(outdir).glob('[0-9]*'))):05d}-{description}")
    args.run_dir = str(run_dir)
    print(json.dumps(args, indent=2))
    data = args.training_set_kwargs
    print(args.total_kimg, data.path, data.max_size, data.resolution, data.use_labels, data.xflip)
    if dry_run:
        return
    run_dir.mkdir(parents=True)
    (run_dir / "training_options.json").write_text(json.dumps(args))
    torch.multiprocessing.set_start_method("spawn")
    with tempfile.TemporaryDirectory() as temp_dir:
        if args.num_gpus == 1:
            subprocess_fn(rank=0, args=args, temp_dir=temp_dir)
        else:
            torch.multiprocessing.spawn(subprocess_fn, (args, temp_dir), args.num_gpus)


if __name__ == "__main__":
    main()
