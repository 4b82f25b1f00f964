"""Retune a StyleGAN2 pickle from a few hand sketches."""

from sketch_plugin.errors import UserError
from sketch_plugin.hookspecs import hookimpl
from sketch_plugin.training.api import pretrain, train
from sketch_plugin.training.verdict import read_report

__all__ = ["UserError", "hookimpl", "pretrain", "read_report", "train"]
