"""One row of named features for each forecast cell: an origin, a step and a series. For models such as trees."""

from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Columns, Panel, forward_fill, running_sums
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, YEAR
from forecastlab.features.named import Features

_LAGS = 4
_SAME_PHASE = 4  # the earlier cycles that are averaged
_MOST_NUMBERED_SERIES = 64  # up to this many series, a series' number is a feature


class Cells(NamedTuple):
    """Each [cell]."""

    origins: np.ndarray
    steps: np.ndarray
    series: np.ndarray  # within the block


class CellTable(NamedTuple):
    features: Features  # [cell, feature]; the target's values are measured from `centre`, in `unit`
    centre: np.ndarray
    unit: np.ndarray


class _Column:
    """Values [time, series or 1] and their means over rows. NaN stands for a gap, and for a row outside the data."""

    def __init__(self, values: np.ndarray) -> None:
        self._rows, self._width = values.shape
        self._values = np.pad(values.astype(float), ((1, 1), (0, 0)), constant_values=np.nan).ravel()
        self._sums = running_sums(np.nan_to_num(values)).ravel()
        self._counts = running_sums(~np.isnan(values)).ravel()

    def at(self, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self._values.take(self._places(rows + 1, series, self._rows + 1))

    def mean(self, ends: np.ndarray, series: np.ndarray, span: int) -> np.ndarray:
        """Over the `span` rows before each end."""
        last, first = self._places(ends, series, self._rows), self._places(ends - span, series, self._rows)
        count = self._counts.take(last) - self._counts.take(first)
        return (self._sums.take(last) - self._sums.take(first)) / np.where(count, count, np.nan)

    def _places(self, rows: np.ndarray, series: np.ndarray, highest: int) -> np.ndarray:
        rows = rows.clip(0, highest)
        return rows * self._width + series if self._width > 1 else rows


class TabularFeatures:
    """Of a block of series. `periods` are the cycles in rows whose earlier values are read, the year among them."""

    def __init__(self, panel: Panel, task: Task, block: slice, periods: list[int], ids: tuple[str, ...]) -> None:
        """`ids` are those of the training data. If they are few, a series' place among them is a feature."""

        def of_block(values: np.ndarray) -> np.ndarray:
            return values if values.shape[-1] == 1 else values[..., block]

        self._panel, self._periods, self._window = panel, periods, task.lookback
        target = panel.target[:, block]
        filled = forward_fill(target)
        self._target, self._filled = _Column(target), _Column(filled)
        self._zeros = _Column(np.where(np.isnan(target), np.nan, target == 0))
        self._changes = _Column(abs(np.diff(filled, axis=0, prepend=np.nan)))
        self._future = {name: _Column(of_block(values)) for name, values in panel.future.items()}
        self._past = {name: _Column(of_block(values)) for name, values in panel.past.items()}
        self._static = {name: of_block(values) for name, values in panel.static.items()}
        self._numbers = None
        if 1 < len(ids) <= _MOST_NUMBERED_SERIES:
            self._numbers = np.array([ids.index(name) if name in ids else np.nan for name in panel.ids[block]])
        self._offsets = np.broadcast_to(panel.clock.offsets, panel.series)[block]

    def table(self, cells: Cells) -> CellTable:
        origins, steps, series = cells
        window, target = self._window, self._target
        last = self._filled.at(origins - 1, series)
        centre = np.nan_to_num(_or(target.mean(origins, series, max(window // 4, 1)), last))
        change = np.nan_to_num(self._changes.mean(origins, series, 2 * window))
        unit = np.maximum(change, 1e-3 * abs(centre)) + 1e-12

        levels = {"last": last} | {f"lag{lag}": target.at(origins - lag, series) for lag in range(2, _LAGS + 1)}
        for span in sorted({2, max(window // 8, 3), max(window // 2, 4), window, 4 * window}):
            levels[f"mean{span}"] = target.mean(origins, series, span)
        columns = {name: (values - centre) / unit for name, values in levels.items()}
        columns |= {name: values / unit for name, values in self._seasonal(cells, centre).items()}
        columns |= {
            "step": steps,
            "level": centre / unit,
            "unit": np.log(unit),
            "recent_change": self._changes.mean(origins, series, max(window // 4, 2)) / unit,
            "recent_zeros": self._zeros.mean(origins, series, max(window // 4, 2)),
            "zeros": self._zeros.mean(origins, series, 2 * window),
        }
        columns |= self._calendar(cells) | self._covariates(cells)
        if self._numbers is not None:
            columns["series"] = self._numbers[series]
        values = np.empty((len(columns), len(origins)), np.float32)
        for row, column in zip(values, columns.values(), strict=True):
            row[:] = column
        return CellTable(Features(tuple(columns), values.T), centre, unit)

    def _seasonal(self, cells: Cells, centre: np.ndarray) -> Columns:
        """Earlier values in the cell's phase: against the present level, and against the level of their own time."""
        origins, steps, series = cells
        columns, span = Columns(), max(self._window // 4, 1)
        for period in self._periods:
            backs = [(steps // period + cycle) * period for cycle in range(1, _SAME_PHASE + 1)]
            values = np.stack([self._target.at(origins + steps - back, series) for back in backs])
            rises = values - np.stack([self._target.mean(origins - back, series, span) for back in backs])
            columns |= {
                f"season{period}.last": values[0] - centre,
                f"season{period}.mean": _mean_of_rows(values) - centre,
                f"season{period}.last_rise": rises[0],
                f"season{period}.mean_rise": _mean_of_rows(rises),
            }
        return columns

    def _calendar(self, cells: Cells) -> Columns:
        clock, steps = self._panel.clock, cells.origins + cells.steps + self._offsets[cells.series]
        columns = {f"phase{period}": steps % period for period in self._periods[:1]}
        if clock.dated and clock.seconds < YEAR / 2 and len(steps):
            low = int(steps.min())
            dates = clock.dates(low, int(steps.max()) + 1)
            fields = ["day_of_week", "day"] if clock.seconds <= DAY else []
            if any(period * clock.seconds > 0.9 * YEAR for period in self._periods):
                fields.append("day_of_year")
            columns |= {field: np.asarray(getattr(dates, field))[steps - low] for field in fields}
        return columns

    def _covariates(self, cells: Cells) -> Columns:
        origins, steps, series = cells
        columns = {f"static.{name}": values[series % len(values)] for name, values in self._static.items()}
        for name, column in self._future.items():
            value, usual = column.at(origins + steps, series), column.mean(origins, series, self._window)
            size = abs(value) + abs(usual) + 1e-12
            columns[f"future.{name}"] = value
            if not self._panel.categories.is_indicator(name):  # a category's level needs no more
                columns[f"future.{name}.relative"] = (value - usual) / size
                columns[f"future.{name}.change"] = (value - column.at(origins + steps - 1, series)) / size
                columns[f"future.{name}.recent"] = (
                    value - column.mean(origins, series, max(self._window // 4, 1))
                ) / size
                for period in self._periods[:1]:
                    earlier = column.at(origins + steps % period - period, series)
                    columns[f"future.{name}.season"] = (value - earlier) / size
        for name, column in self._past.items():
            value, usual = column.at(origins - 1, series), column.mean(origins, series, self._window)
            columns[f"past.{name}"] = value
            columns[f"past.{name}.relative"] = (value - usual) / (abs(value) + abs(usual) + 1e-12)
        return columns


def _or(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def _mean_of_rows(values: np.ndarray) -> np.ndarray:
    count = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)
