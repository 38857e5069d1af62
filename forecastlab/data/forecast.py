"""The value that a model gives and a score takes."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from forecastlab.data.panel import Columns, Panel, stated_range

_ARRAYS = ("mean", "quantiles", "expected")
_CELLS_AT_ONCE = 1 << 17  # float64 temporaries of this size stay in cache


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a model returns, in the target's own units.

    `mean` is [origin, step, series]. Set `is_median=True` if it holds medians. `quantiles` is optional, and has
    `task.quantiles` on a further axis.
    """

    mean: np.ndarray  # [origin, step, series]: the point forecast, which is the mean unless `is_median`
    quantiles: np.ndarray | None = None  # [origin, step, series, level]
    _: KW_ONLY
    is_median: bool = False  # the point forecast was fitted to absolute errors
    expected: np.ndarray | None = None  # [origin, step, series]: the mean, where a model gives it beside a median
    levels: tuple[float, ...] | None = None  # of the quantiles; None: the task's

    @property
    def arrays(self) -> Columns:
        return {name: values for name in _ARRAYS if (values := getattr(self, name)) is not None}

    def with_arrays(self, arrays: Columns) -> "Forecast":
        return replace(self, **arrays)  # type: ignore[arg-type]

    def __getitem__(self, origins: slice | np.ndarray) -> "Forecast":
        return self.with_arrays({name: values[origins] for name, values in self.arrays.items()})

    def rescaled(self, factor: np.ndarray | float, shift: np.ndarray | float) -> "Forecast":
        """Every value times `factor`, plus `shift`. Both broadcast to [origin, step, series]."""
        return self.transformed(lambda values: values * factor + shift)

    def clipped(self, panel: Panel, origins: np.ndarray) -> "Forecast":
        floor = floor_at(panel, origins)
        return self.transformed(lambda values: np.maximum(values, floor))

    def transformed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Forecast":
        arrays = {name: change(values) for name, values in self.arrays.items() if name != "quantiles"}
        if self.quantiles is not None:
            arrays["quantiles"] = np.moveaxis(change(np.moveaxis(self.quantiles, -1, 0)), 0, -1)
        return self.with_arrays(arrays)

    @staticmethod
    def joined(parts: list["Forecast"]) -> "Forecast":
        """Along the origins. Where only some have quantiles, the others' are NaN."""
        fullest = max(parts, key=lambda part: len(part.arrays))

        def of_part(part: Forecast, name: str) -> np.ndarray:
            shape = (len(part.mean), *fullest.arrays[name].shape[1:])
            return part.arrays.get(name, np.broadcast_to(np.nan, shape))

        joined = {name: np.concatenate([of_part(part, name) for part in parts]) for name in fullest.arrays}
        return fullest.with_arrays(joined)

    def to_stored(self) -> Columns:
        labels = {"is_median": np.array([self.is_median]), "levels": np.array(self.levels or ())}
        return self.arrays | labels

    @staticmethod
    def from_stored(arrays: Columns) -> "Forecast":
        return Forecast(
            arrays["mean"],
            arrays.get("quantiles"),
            is_median=bool(arrays.get("is_median", False)),
            expected=arrays.get("expected"),
            levels=tuple(map(float, arrays.get("levels", ()))) or None,
        )


def floor_at(panel: Panel, origins: np.ndarray) -> np.ndarray:
    """[origin, 1, series]: the stated one, or zero for a series that had no negative value before the origin."""
    if panel.bounds != "auto":
        return np.full((len(origins), 1, panel.series), stated_range(panel.bounds)[0], float)
    return np.where(panel.first_negative >= origins[:, None], 0.0, -np.inf)[:, None]


def chunks(origins: int, cells_per_origin: int, cells: int = _CELLS_AT_ONCE) -> Iterator[slice]:
    """Runs of origins of about `cells` cells, so that temporaries do not grow with the backtest."""
    size = max(1, cells // max(1, cells_per_origin))
    return (slice(start, min(start + size, origins)) for start in range(0, origins, size))
