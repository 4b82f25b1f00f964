"""Imitates the R1 phase of the host's loss, which reports under fixed names."""

import torch
from torch_utils import training_stats


class StyleGAN2Loss:
    # `G` is an addition that a well-known fork makes.
    def __init__(self, device, G, G_mapping, G_synthesis, D, r1_gamma):
        self.judge, self.gamma = D, r1_gamma

    def accumulate_gradients(self, phase, photos, labels, z, c, sync, gain):
        assert phase == "Dreg"
        photos = photos.clone().requires_grad_()
        scores = self.judge(photos, labels)
        slopes = torch.autograd.grad(scores.sum(), photos, create_graph=True)[0]
        squared = slopes.flatten(1).norm(dim=1) ** 2
        training_stats.report("Loss/signs/real", scores.sign())
        training_stats.report("Loss/r1_penalty", squared)
        (gain * self.gamma * squared.mean() / 2).backward()
