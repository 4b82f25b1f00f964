"""The sketch score of a run's snapshots, recorded as the host records its metrics."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from sketch_plugin.errors import UserError
from sketch_plugin.metrics.closeness import Closeness
from sketch_plugin.metrics.evaluation import SAMPLES, sketch_scores
from sketch_plugin.metrics.streams import Sampler
from sketch_plugin.training.run import Metric, Run
from torch_utils_ext.networks import Generator


def sketch_metric(run: Run) -> Metric:
    if run.sketches is None or run.extractor is None:
        raise UserError("--metrics: sketch needs --sketch-data")
    closeness = Closeness(run.sketches, run.extractor, run.device)

    def evaluate(generator: Generator, path: Path) -> Mapping[str, float]:
        start = time.time()
        sampler = Sampler(generator, label=run.config.sketch_class)
        results = sketch_scores(sampler, closeness, SAMPLES)
        seconds = time.time() - start
        line = {
            "results": results,
            "metric": "sketch",
            "total_time": seconds,
            "total_time_str": tqdm.format_interval(seconds),
            "num_gpus": 1,
            "snapshot_pkl": path.name,
            "timestamp": time.time(),
        }
        with path.with_name("metric-sketch.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        return results

    return evaluate
