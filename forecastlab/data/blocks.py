"""Work through a table [time, series] a block of series at a time, so that no temporary is as large as the table."""

from collections.abc import Callable

import numpy as np

_CELLS_A_BLOCK = 1 << 17  # float64 temporaries of this size stay in the processor's cache
_FEWEST_SERIES = 16  # a narrower block would read a cache line for every value or two


def series_blocks(rows: int, series: int) -> list[slice]:
    """There is one even without series."""
    size = max(_FEWEST_SERIES, _CELLS_A_BLOCK // max(1, rows))
    return [slice(first, min(first + size, series)) for first in range(0, max(1, series), size)]


def by_blocks(function: Callable[..., np.ndarray], *tables: np.ndarray) -> np.ndarray:
    """`function(*tables)`, for one that treats each series on its own.

    The last axis of each table and of the result is the series. The first table is [time, series], and another may
    have one column for all series.
    """
    rows, series = tables[0].shape
    blocks = series_blocks(rows, series)
    if len(blocks) == 1:
        return function(*tables)
    whole = None
    for block in blocks:
        part = function(*(table if table.shape[-1] == 1 else table[..., block] for table in tables))
        if whole is None:
            whole = np.empty((*part.shape[:-1], series), part.dtype)
        whole[..., block] = part
    assert whole is not None
    return whole
