"""Lets the host's calc_metrics.py take our sketch score, as `--metrics sketch`."""

import functools
import math
from pathlib import Path
from typing import Any

from sketch_plugin.errors import UserError

SCORING_SEAMS = frozenset({"calc_metrics", "metric_main", "subprocess_fn"})


def add_sketch_metric(namespace: dict[str, Any]) -> None:
    """`namespace` is calc_metrics.py's, in its first process or in one that it spawns."""
    command, in_process = namespace["calc_metrics"], namespace["subprocess_fn"]
    host_main = command.callback
    model = ""  # The host hands a metric the network, but not the place that it came from.

    @functools.wraps(host_main)
    def main(**values: Any) -> Any:
        if "sketch" in values["metrics"]:
            from sketch_plugin.metrics.targets import RunSketches

            path = values["network_pkl"]
            if Path(path).is_file() and RunSketches.beside(path) is None:
                raise UserError(
                    f"{path}: the sketch metric needs the pickle in the directory of its run; "
                    "elsewhere, use `sketchgan metrics --sketch-data`"
                )
            if set(values["metrics"]) == {"sketch"}:
                # The host insists on photos, which this metric never opens.
                values["data"] = values["data"] or "(none needed)"
        return host_main(**values)

    @functools.wraps(in_process)
    def subprocess_fn(rank: int, args: Any, temp_dir: str) -> Any:
        nonlocal model
        model = args.network_pkl
        return in_process(rank, args, temp_dir)

    def sketch(options: Any) -> dict[str, float]:
        from sketch_plugin.metrics.closeness import SCORES
        from sketch_plugin.metrics.evaluation import Evaluation

        if options.rank:  # The host sends rank 0's results to the others.
            return dict.fromkeys(SCORES, math.nan)
        return {each.name: each.value for each in Evaluation(["sketch"]).measure(model).figures}

    command.callback, namespace["subprocess_fn"] = main, subprocess_fn
    namespace["metric_main"].register_metric(sketch)
