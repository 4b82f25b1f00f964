import itertools

import torch


class InfiniteSampler(torch.utils.data.Sampler):
    def __init__(self, dataset):
        super().__init__(dataset)
        self.size = len(dataset)

    def __iter__(self):
        return itertools.cycle(range(self.size))
