"""Scores for a model's samples, and the baseline that needs no training.

Here is the arithmetic, which is quick to import. `evaluation` and `retrieval` are the commands.
"""

from sketch_plugin.metrics.chamfer import chamfer_distances, chamfer_shift
from sketch_plugin.metrics.distributions import (
    coverage,
    frechet_distance,
    kernel_distance,
    precision_recall,
)
from sketch_plugin.metrics.look import look_kept

__all__ = [
    "chamfer_distances",
    "chamfer_shift",
    "coverage",
    "frechet_distance",
    "kernel_distance",
    "look_kept",
    "precision_recall",
]
