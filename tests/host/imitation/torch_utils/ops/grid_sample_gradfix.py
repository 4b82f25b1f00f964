import warnings

import torch


def grid_sample(input, grid):
    warnings.warn("grid_sample_gradfix wants an older torch", stacklevel=1)
    return torch.nn.functional.grid_sample(input, grid, align_corners=False)
