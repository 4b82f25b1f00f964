"""Which device does the work."""

import torch
from torch import Tensor


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps", 0) if torch.backends.mps.is_available() else torch.device("cpu")


def sent(values: Tensor, device: torch.device) -> Tensor:
    """To the device, without waiting for the work that is queued there."""
    if device.type == "cuda" and values.is_cpu and values.numel():
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)
