"""Which device does the work."""

from contextlib import AbstractContextManager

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


def seed_globally(seed: int, device: torch.device) -> None:
    """The CPU's generator and that device's. `torch.manual_seed` would reach every GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def own_randomness(device: torch.device) -> AbstractContextManager[None]:
    """A program that calls us gets its random state back."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])
