"""Makes the host, written for torch 1.7, run on today's libraries. docs/host.md lists the cures.

Libraries are imported inside the cures, by which time the host has loaded them anyway.
"""

import functools
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

from .patching import override, patch_on_import


@functools.cache
def apply_cures() -> None:
    """Cures the host's modules in this process, whether they are imported yet or not."""
    patch_on_import(
        {
            "dnnlib.util": _cast_adam_betas,
            "metrics.frechet_inception_distance": _accept_sqrtm_disp,
            "metrics.metric_utils": _drop_stale_statistics,
            "metrics.perceptual_path_length": _accept_percentile_interpolation,
            "torch_utils": _cure_missing_gpu,
            "torch_utils.custom_ops": _register_built_extensions,
            "torch_utils.misc": _accept_sampler_data_source,
            "torch_utils.ops.conv2d_gradfix": _use_plain_convolutions,
            "torch_utils.ops.grid_sample_gradfix": _use_own_grid_sample,
            "torch_utils.ops.upfirdn2d": _build_only_once,
            "training.training_loop": _share_buffers_between_ranks,
        }
    )


def _cast_adam_betas(util: ModuleType) -> None:
    construct = util.construct_class_by_name

    @functools.wraps(construct)
    def construct_class_by_name(*args: Any, **kwargs: Any) -> Any:
        if "betas" in kwargs:  # The host's first beta is the int 0, which Adam rejects.
            kwargs["betas"] = tuple(map(float, kwargs["betas"]))
        return construct(*args, **kwargs)

    override(vars(util), {"construct_class_by_name": construct_class_by_name})


def _accept_sqrtm_disp(metric: ModuleType) -> None:
    import scipy.linalg

    def sqrtm(matrix: Any, disp: bool = True) -> Any:
        root = scipy.linalg.sqrtm(matrix)
        return root if disp else (root, None)  # The host discards the error estimate.

    override(vars(metric), {"scipy.linalg.sqrtm": sqrtm})


def _drop_stale_statistics(utils: ModuleType) -> None:
    """The host knows a set of photos by its path alone, but evaluation sets get pruned by hand."""
    compute = utils.compute_feature_stats_for_dataset
    photos = Path()

    def is_fresh(cached: str) -> bool:
        if not Path(cached).is_file():
            return False
        stamps = [photos.stat(), *(path.lstat() for path in photos.rglob("*"))]
        changed = max(max(stamp.st_mtime_ns, stamp.st_ctime_ns) for stamp in stamps)
        return Path(cached).stat().st_mtime_ns >= changed

    @functools.wraps(compute)
    def compute_unless_fresh(opts: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal photos
        photos = Path(opts.dataset_kwargs["path"])
        return compute(opts, *args, **kwargs)

    override(
        vars(utils),
        {"compute_feature_stats_for_dataset": compute_unless_fresh, "os.path.isfile": is_fresh},
    )


def _accept_percentile_interpolation(metric: ModuleType) -> None:
    import numpy as np

    def percentile(*args: Any, interpolation: str = "linear", **kwargs: Any) -> Any:
        kwargs.setdefault("method", interpolation)
        return np.percentile(*args, **kwargs)

    override(vars(metric), {"np.percentile": percentile})


def _cure_missing_gpu(_: ModuleType) -> None:
    from .cpu import move_modules_to_cpu_if_needed

    move_modules_to_cpu_if_needed()


def _register_built_extensions(custom_ops: ModuleType) -> None:
    from torch.utils import cpp_extension

    def load(name: str, *args: Any, **kwargs: Any) -> Any:
        # The host drops the result and imports it by name.
        sys.modules[name] = cpp_extension.load(name, *args, **kwargs)
        return sys.modules[name]

    override(vars(custom_ops), {"torch.utils.cpp_extension.load": load})


def _accept_sampler_data_source(misc: ModuleType) -> None:
    import torch.utils.data

    class Sampler(torch.utils.data.Sampler[int]):
        def __init__(self, data_source: object = None) -> None:
            super().__init__()

    misc.InfiniteSampler.__bases__ = (Sampler,)


def _use_plain_convolutions(gradfix: ModuleType) -> None:
    # The host comes to the same answer, but warns on every convolution.
    override(vars(gradfix), {"_should_use_custom_op": lambda *_: False})


def _use_own_grid_sample(gradfix: ModuleType) -> None:
    from torch_utils_ext.grid_sample import grid_sample

    override(vars(gradfix), {"grid_sample": lambda input, grid: grid_sample(input, grid)})


def _build_only_once(op: ModuleType) -> None:
    override(vars(op), {"_init": functools.cache(op._init)})


def _share_buffers_between_ranks(loop: ModuleType) -> None:
    import torch

    def distribute(module: torch.nn.Module, device_ids: Any = None, **kwargs: Any) -> Any:
        # torch 1.7 did this even with `broadcast_buffers=False`. Without it each rank keeps its
        # own noise, and the host's consistency check fails at the first snapshot.
        for buffer in module.buffers():
            torch.distributed.broadcast(buffer, src=0)
        if not next(module.parameters()).is_cuda:
            device_ids = None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            return torch.nn.parallel.DistributedDataParallel(module, device_ids, **kwargs)

    override(vars(loop), {"torch.nn.parallel.DistributedDataParallel": distribute})
