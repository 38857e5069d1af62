"""The rows of a few long series that lie before a panel's first row.

A panel is a rectangle. Where thousands of short series stand beside a few long ones, it holds only the latest rows,
and the long series keep their earlier ones here.
"""

from dataclasses import dataclass

import numpy as np

_FEWEST_CELLS = 4_000_000  # a smaller rectangle costs less than a second fit of each model
_FEWEST_KEPT_ROWS, _FEWEST_KEPT_CELLS = 200, 1_000_000  # so that short series too leave room for a backtest
_LEAST_SAVING = 3.0  # times fewer cells, to be worth a second fit of each model


@dataclass(frozen=True, eq=False)
class EarlyRows:
    """Each array is [time, long series], and ends where the panel starts."""

    ids: tuple[str, ...]
    target: np.ndarray
    past: dict[str, np.ndarray]
    future: dict[str, np.ndarray]

    @property
    def rows(self) -> int:
        return len(self.target)

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
        arrays = {"target": self.target}
        for role in ("past", "future"):
            arrays |= {f"{role}.{index}": values for index, values in enumerate(getattr(self, role).values())}
        return arrays, {"ids": list(self.ids), "past": list(self.past), "future": list(self.future)}

    @staticmethod
    def from_stored(arrays: dict[str, np.ndarray], facts: dict[str, list[str]]) -> "EarlyRows":
        past, future = (
            {name: arrays[f"{role}.{index}"] for index, name in enumerate(facts[role])} for role in ("past", "future")
        )
        return EarlyRows(tuple(facts["ids"]), arrays["target"], past, future)


def could_be_ragged(rows: int, series: int) -> bool:
    return rows * series > _FEWEST_CELLS and rows > _LEAST_SAVING * _FEWEST_KEPT_ROWS


def rows_to_keep(lengths: np.ndarray, rows: int) -> int:
    """How many of the `rows` the rectangle should hold, for series that start so many rows before its end."""
    ordered = np.sort(lengths)
    kept = np.unique(ordered.clip(min=max(_FEWEST_KEPT_ROWS, _FEWEST_KEPT_CELLS // len(lengths))))
    longer = len(lengths) - np.searchsorted(ordered, kept, side="right")
    cells = np.where(longer > 0, kept * len(lengths) + rows * longer, rows * len(lengths))
    return int(kept[cells.argmin()]) if _LEAST_SAVING * cells.min() <= rows * len(lengths) else rows
