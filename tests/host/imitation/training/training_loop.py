"""One training step that makes each of the host loop's outdated or CUDA-only calls."""

import json
from pathlib import Path

import dnnlib
import numpy as np
import torch
from torch_utils import misc
from torch_utils.ops import conv2d_gradfix, grid_sample_gradfix

from . import networks


def training_loop(run_dir, rank, num_gpus, data_loader_kwargs, G_opt_kwargs, **_):
    device = torch.device("cuda", rank)
    torch.manual_seed(rank)
    dataset = torch.rand(8, 1, 4, 4)
    sampler = misc.InfiniteSampler(dataset)
    loader = torch.utils.data.DataLoader(dataset, sampler=sampler, **data_loader_kwargs)
    network = block = networks.Block().to(device)
    if num_gpus > 1:
        network = torch.nn.parallel.DistributedDataParallel(
            block, device_ids=[device], broadcast_buffers=False
        )
    optimizer = dnnlib.util.construct_class_by_name(block.parameters(), **G_opt_kwargs)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

    start.record(torch.cuda.current_stream(device))
    images = next(iter(loader)).to(device).requires_grad_()
    grid = torch.from_numpy(np.zeros([1, 4, 4, 2], np.float32)).pin_memory().to(device)
    conv2d_gradfix._should_use_custom_op(images)
    scores = network(grid_sample_gradfix.grid_sample(images, grid))
    (gradient,) = torch.autograd.grad(scores.square().sum(), images, create_graph=True)
    gradient.square().sum().backward()
    optimizer.step()
    end.record(torch.cuda.current_stream(device))
    end.synchronize()

    report = {
        "dtype": str(scores.dtype),
        "gain": block.gain.item(),
        "noise": block.noise_const.tolist(),
        "step_ms": start.elapsed_time(end),
        "gpu_bytes": torch.cuda.max_memory_allocated(device),
    }
    torch.cuda.reset_peak_memory_stats()
    Path(run_dir, f"rank{rank}.json").write_text(json.dumps(report))
