"""`Ops.tiled` for a CPU: a block runs on a few samples, or a band of rows, at a time.

What it makes on the way then stays in the cache, and in memory that the allocator hands out again.
Whole, each of those tensors would be mapped afresh, and its page faults cost more than its sums.
"""

from collections.abc import Callable, Iterator
from itertools import product

from torch import Tensor

from torch_utils_ext.kernels import launch as k

# Of a block's input. Less wastes more on the rows that two bands share.
_TILE_BYTES = 1 << 21


def _spans(count: int, most: int) -> Iterator[slice]:
    return (slice(start, min(start + most, count)) for start in range(0, count, most))


def tiled(
    block: Callable[..., Tensor], x: Tensor, styles: list[Tensor], noises: list[Tensor | None]
) -> Tensor:
    samples, channels, rows, columns = x.shape
    fit = max(_TILE_BYTES // (channels * columns * x.element_size()), 1)
    if samples * rows <= fit:
        return block(x, styles, noises)
    whole = None
    for some, band in product(_spans(samples, max(fit // rows, 1)), _spans(rows, fit)):
        top, bottom = max(band.start - 1, 0), min(band.stop + 1, rows)
        own_noises = [
            None if n is None else n.expand(samples, -1, -1, -1)[some, :, 2 * top : 2 * bottom]
            for n in noises
        ]
        made = block(x[some, :, top:bottom], [style[some] for style in styles], own_noises)
        up = made.shape[3] // columns
        if whole is None:
            whole = k.empty((samples, made.shape[1], up * rows, up * columns), made)
        sound = made[:, :, up * (band.start - top) : up * (band.stop - top)]
        whole[some, :, up * band.start : up * band.stop] = sound
    assert whole is not None
    return whole
