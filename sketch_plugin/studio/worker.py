"""The one thread on which requests run their networks."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

_Result = TypeVar("_Result")
# Each further thread would start its own team of OpenMP threads, on the same few cores.
_THREAD = ThreadPoolExecutor(1, "studio", initializer=torch.set_grad_enabled, initargs=(False,))


async def computed(work: Callable[[], _Result]) -> _Result:
    return await asyncio.wrap_future(_THREAD.submit(work))
