"""Imitates the host's registry of metrics."""

import json
from pathlib import Path

import dnnlib
import torch


def is_valid_metric(name):
    return name == "fid50k_full"


def calc_metric(metric, G, dataset_kwargs, device):
    picture = G(z=torch.zeros(1, G.z_dim), c=None)
    return dnnlib.EasyDict(metric=metric, results={metric: picture.abs().mean().item()})


def report_metric(result, run_dir, snapshot_pkl):
    line = json.dumps({**result, "snapshot_pkl": Path(snapshot_pkl).name})
    Path(run_dir, f"metric-{result.metric}.jsonl").write_text(line)
