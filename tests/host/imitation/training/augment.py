"""Imitates the interface of the host's pipe: keywords switch transforms on, `p` is a buffer."""

import torch


class AugmentPipe(torch.nn.Module):
    def __init__(self, **transforms):
        super().__init__()
        self.register_buffer("p", torch.ones([]))

    def forward(self, images):
        return images + self.p * torch.randn_like(images)
