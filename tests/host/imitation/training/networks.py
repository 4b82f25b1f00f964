import torch
from torch_utils import persistence


@persistence.persistent_class
class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.use_fp16 = True
        self.gain = torch.nn.Parameter(torch.ones(()))
        self.register_buffer("noise_const", torch.randn(4, 4))

    def forward(self, images, force_fp32=False):
        images = images * self.gain + self.noise_const
        return images.half() if self.use_fp16 and not force_fp32 else images
