"""Imitates the host's statistics: one global store, read through a collector."""

import torch

_reported = {}


def report(name, value):
    _reported.setdefault(name, []).extend(torch.as_tensor(value).flatten().tolist())


class Collector:
    def __init__(self, keep_previous):
        self.values = {}

    def update(self):
        self.values = dict(_reported)
        _reported.clear()

    def as_dict(self):
        return {
            name: {"num": len(values), "mean": sum(values) / len(values), "std": 0.0}
            for name, values in self.values.items()
        }
