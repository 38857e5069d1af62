"""The values that a page draws, packed so that a browser unpacks only what is looked at."""

import gzip
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.outlook.forecast_table import quantile_column
from forecastlab.data.panel import Columns
from forecastlab.evaluation.known_errors import evenly_spread
from forecastlab.report.pages.backtest_line import backtest_line
from forecastlab.report.pages.subject import Subject

_MOST_COVARIATES, _MOST_QUANTILES = 12, 21
_LARGEST_SINGLE = 1e5  # above it, sums of single-precision numbers may be off by a whole unit


@dataclass(frozen=True, eq=False)
class ChartValues:
    """Arrays [time, entry or 1] by name. Those of the past end at the data's end, and covariates a horizon later."""

    past: Columns
    ahead: Columns
    covariates: Columns

    @staticmethod
    def of(subject: Subject, rows: int) -> "ChartValues":
        panel, horizon, covariates = subject.panel, subject.task.horizon, {}
        for name, values in list((panel.future | panel.past).items())[:_MOST_COVARIATES]:
            shown = values[panel.rows - rows : panel.rows + horizon].astype(float)
            shown = np.pad(shown, ((0, rows + horizon - len(shown)), (0, 0)), constant_values=np.nan)
            covariates[name] = subject.padded(shown) if shown.shape[1] > 1 else shown
        return ChartValues(_past(subject, panel.target[-rows:]), _ahead(subject), covariates)

    def coarser(self) -> "ChartValues":
        """With five digits of all that is derived, which takes a quarter less room. Values and means keep theirs."""

        def rounded(arrays: Columns) -> Columns:
            return {
                name: each if name in ("actual", "mean", "happened") else _to_16_bits(each)
                for name, each in arrays.items()
            }

        return ChartValues(rounded(self.past), rounded(self.ahead), self.covariates)

    def cells(self, rows: int) -> int:
        """Of one entry."""
        return sum(len(values) for values in self._cut(rows))

    def layout(self) -> dict[str, Any]:
        return {role: list(getattr(self, role)) for role in ("past", "ahead", "covariates")}

    def packed(self, entries: np.ndarray, rows: int) -> bytes:
        """Entry after entry, with each one's arrays in the order of `layout`.

        One byte gives a number's size. Then come the first bytes of all numbers, all second bytes and so on, which
        compresses better.
        """
        numbers = np.vstack([values[:, entries % values.shape[1]] for values in self._cut(rows)]).T
        size = 4 if np.fmax.reduce(abs(numbers), axis=None, initial=0) < _LARGEST_SINGLE else 8
        planes = np.ascontiguousarray(numbers, f"<f{size}").reshape(-1, 1).view(np.uint8).T
        return gzip.compress(bytes([size]) + planes.tobytes(), 3, mtime=0)

    def _cut(self, rows: int) -> list[np.ndarray]:
        earlier = len(self.past["actual"]) - rows
        past, covariates = ([values[earlier:] for values in role.values()] for role in (self.past, self.covariates))
        return [*past, *self.ahead.values(), *covariates]


def _to_16_bits(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values.astype(np.float32))
    return np.asarray(np.where(abs(values) < 2**16, np.ldexp(np.round(fraction * 2**16) / 2**16, exponent), values))


def _past(subject: Subject, actual: np.ndarray) -> Columns:
    rows, record = len(actual), subject.record
    past = {"actual": subject.with_totals(actual)}
    if subject.levels:
        past["reporting"] = subject.with_totals((~np.isnan(actual)).astype(np.float32))
    if record and subject.has_backtest:
        line = backtest_line(record.candidate.first, subject.panel, rows)
        past |= {name: subject.padded(line.pop(name)) for name in list(line)}
        of_series = past["backtest"][:, : actual.shape[1]]
        of_totals = subject.with_totals(np.where(np.isnan(actual), np.nan, of_series))[:, subject.whole.series :]
        past["backtest"][:, subject.whole.series :] = of_totals
    if subject.wild.any():
        past["wild"] = subject.with_totals(subject.wild[-rows:].astype(np.float32)) > 0
    return past


def _ahead(subject: Subject) -> Columns:
    if subject.outlook is None:
        return {}
    tables, levels = subject.outlook.tables, subject.task.quantiles
    quantiles = [quantile_column(levels[at]) for at in evenly_spread(len(levels), _MOST_QUANTILES)]
    ahead = {"mean": subject.with_totals(subject.mean)}
    ahead |= _quantiles(subject, tables.forecast, tables.totals, quantiles)
    if tables.cumulative is not None:
        running = _quantiles(subject, tables.cumulative, tables.cumulative_totals, quantiles)
        ahead |= {f"cumulative_{name}": values for name, values in running.items()}
    if tables.effects is not None:
        parts = subject.by_step(tables.effects, list(tables.effects.columns[3:]))
        ahead |= {name: subject.with_totals(values) for name, values in parts.items()}
    if subject.what_if:
        ahead["base"] = subject.with_totals(subject.what_if.base)
        ahead["changed"] = subject.with_totals(subject.what_if.changed.astype(float))
    if subject.scored:
        scored = subject.by_step(subject.scored.rows, ["y", "mean"])
        ahead["happened"] = subject.with_totals(scored["y"])
        # A total's forecast must be of the same series as its actual value.
        ahead["mean"] = np.where(np.isnan(ahead["happened"]), ahead["mean"], subject.with_totals(scored["mean"]))
    return ahead


def _quantiles(
    subject: Subject, of_series: pd.DataFrame, of_totals: pd.DataFrame | None, columns: list[str]
) -> Columns:
    arrays = {name: subject.padded(values) for name, values in subject.by_step(of_series, columns).items()}
    # The rows of a table of totals are the cells that are forecast, total by total.
    listed = ~np.isnan(subject.with_totals(subject.mean)[:, subject.whole.series :].T)
    if of_totals is not None and len(of_totals) == listed.sum():
        for name, values in arrays.items():
            values[:, subject.whole.series :].T[listed] = of_totals[name]
    return arrays
