"""The figures that a page gives for each series and total: its forecast's sum, earlier ones, and its errors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import DAY, WEEK, YEAR
from forecastlab.report.drawing.forecast import recent_rows
from forecastlab.report.findings.leaderboard import volumes
from forecastlab.report.pages.subject import Subject
from forecastlab.runs.candidate import Candidate

_LEAST_RECORDED = 0.5  # the share of a period's values without which it is no yardstick
_WORKING_DAYS = 260  # in 52 weeks


class EarlierPeriod(NamedTuple):
    """What the forecast is set beside: the same steps a year earlier or, on a shorter history, the last steps."""

    rows_back: int
    is_year: bool

    @staticmethod
    def of(panel: Panel, horizon: int) -> "EarlierPeriod":
        seconds = panel.clock.seconds
        # 52 weeks keep the weekdays.
        year = round((52 * WEEK if seconds < 2 * WEEK else YEAR) / seconds) if seconds else 0
        year = _WORKING_DAYS if panel.clock.freq == "B" and seconds >= DAY else year
        return EarlierPeriod(year, True) if horizon <= year <= panel.rows else EarlierPeriod(horizon, False)

    def values(self, subject: Subject) -> np.ndarray:
        """[step, series and launch], without wild ones."""
        rows = subject.panel.rows - self.rows_back + np.arange(subject.task.horizon)
        usable = (rows[:, None] >= 0) & ~subject.wild[rows.clip(0)]
        values = np.where(usable, subject.panel.target[rows.clip(0)], np.nan)
        return subject.padded(values)[:, : subject.whole.series]


def facts(subject: Subject) -> pd.DataFrame:
    """A row for each entry."""
    horizon, total = subject.task.horizon, subject.with_totals(subject.mean)
    table = pd.DataFrame({"total": _summed(total), "steps": (~np.isnan(total)).sum(axis=0)})
    if subject.scored:
        return table.join(_score(subject))
    earlier = EarlierPeriod.of(subject.panel, horizon).values(subject)
    table["earlier"], table["change"], table["recorded"] = _like_for_like(subject, earlier)
    table.loc[~(table["recorded"] >= _LEAST_RECORDED), ["earlier", "change"]] = np.nan
    table["comparable"] = table["earlier"] * (1 + table["change"])
    if subject.last_forecast is not None:
        last = subject.by_step(subject.last_forecast, ["mean"])["mean"]
        table["last_forecast"], table["revision"], table["revised"] = _like_for_like(subject, last)
    if subject.what_if:
        table["lift"] = _summed(subject.with_totals(subject.what_if.change))
    return table.join(_errors(subject))


def _summed(values: np.ndarray) -> np.ndarray:
    """Over the steps; NaN where none has a value."""
    return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))


def _like_for_like(subject: Subject, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each [entry], over the cells that both have: the other's sum, the forecast's change from it, and their share."""
    forecast, both = ~np.isnan(subject.mean), ~np.isnan(subject.mean + other)
    theirs, ours = (_summed(subject.with_totals(np.where(both, each, np.nan))) for each in (other, subject.mean))
    shared, cells = (subject.with_totals(each.sum(axis=0, dtype=float)) for each in (both, forecast))
    with np.errstate(divide="ignore", invalid="ignore"):
        return theirs, np.where(theirs > 0, ours / theirs - 1, np.nan), shared / cells


def _errors(subject: Subject) -> pd.DataFrame:
    """On test."""
    record, panel = subject.record, subject.panel
    tested = record.candidate if record and "test" in record.candidate.first.metrics else None
    recent = panel.target[recent_rows(panel, subject.task)]
    table = pd.DataFrame(
        np.nan, range(len(subject.names)), ["mae", "wape", "relative_bias", "mase", "coverage", "baseline"]
    )
    table["volume"] = subject.with_totals(volumes(tested, recent))
    if not (record and tested):
        return table
    own = {"mae": _mae(tested), "wape": tested.by_series("wape") / 100, "relative_bias": tested.relative_bias("series")}
    own |= {name: tested.by_series(name) for name in ("mase", "coverage")}
    own |= {"baseline": _mae(record.baseline)} if record.baseline else {}
    for name, values in own.items():
        table[name] = subject.padded(values)
    if subject.outlook and (of_totals := subject.outlook.total_errors) is not None:
        table.loc[subject.whole.series :, list(of_totals)] = of_totals.to_numpy()
    if subject.outlook and (levels := subject.outlook.tables.levels) is not None:
        table.loc[subject.whole.series, "coverage"] = levels["coverage"].iloc[0]  # of the grand total
    return table


def _mae(candidate: Candidate) -> np.ndarray:
    return candidate.mean_loss("series", "raw_absolute")


def _score(subject: Subject) -> pd.DataFrame:
    """Against what then happened. A series has the figures of series.csv."""
    assert subject.scored is not None
    cells = subject.by_step(subject.scored.rows, ["y", "mean"])
    actual, forecast = (subject.with_totals(cells[name]) for name in ("y", "mean"))
    table = pd.DataFrame({"happened": _summed(actual), "expected": _summed(forecast), "volume": _summed(abs(actual))})
    table["relative_bias"] = (table["expected"] - table["happened"]) / table["volume"]
    table["mae"] = pd.DataFrame(abs(forecast - actual)).mean()
    by_series = subject.scored.series.set_index("unique_id").reindex(subject.whole.ids).reset_index(drop=True)
    table.loc[by_series.index, "mae"] = by_series["mae"]
    return table.assign(backtest_mae=by_series["backtest_mae"], baseline=by_series["baseline_mae"])
