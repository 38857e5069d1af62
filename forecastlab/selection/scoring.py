"""Score a delivered forecast against what then happened, and decide whether to fit again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.data.outlook.conform import conform, with_launch_series
from forecastlab.data.outlook.forecast_table import quantile_column, steps_ahead, with_dates
from forecastlab.data.panel import Panel
from forecastlab.errors import NoOverlap, UserError
from forecastlab.messages.base import Message, Names, some
from forecastlab.messages.data import LastPeriodLeftOut, SeasonPhaseAssumed
from forecastlab.messages.planning import SeriesNotForecast, SeriesNotScored
from forecastlab.runs.decisions import Advice, Ranking, ScoredForecast
from forecastlab.runs.promise import Promise

_NOISE_OF_ONE_ERROR = 0.75  # the deviation of an absolute error, as a share of its mean
# The advice is to fit again if the overall MAE exceeds the backtest's by this share, and by this many standard
# deviations of the error between the backtest's origins.
_LEAST_EXCESS, _DEVIATIONS = 0.2, 2.0
# One series went wrong if its MAE is over twice the backtest's, and this many standard errors above it. That is
# stricter than the overall test, since among many series some are always unlucky.
_DEVIATIONS_OF_A_SERIES = 4.0
_LEAST_BIAS = 0.1  # a smaller share of the actual values is never reported as a fault
_DEVIATION_OVER_MAE = 1.25  # of normal errors
_MOST_WRONG = 0.2  # if a larger share of the series went wrong, the advice is also to fit again
_EARLIER_TASKS, _ROWS_COMPARED = 3, 8


def score_forecast(promise: Promise, forecast: pd.DataFrame, newer: Panel) -> ScoredForecast:
    """`forecast` has the rows of forecast.csv. Raises NoOverlap where the newer data has a value for none."""
    end, levels = promise.end, promise.task.quantiles
    rows = with_dates(forecast, end.clock)
    rows = rows.assign(y=_actuals(rows, _on_the_same_clock(newer, promise)))
    if rows["y"].isna().all():
        raise _no_overlap(rows, newer)
    delivered, rows = rows["unique_id"].unique(), rows.dropna(subset="y").reset_index(drop=True)

    series, step = steps_ahead(rows, end, promise.task.horizon)
    rows["baseline"] = np.where(series >= 0, promise.baseline[step, series], np.nan)
    error = rows["mean"] - rows["y"]
    median = rows.get(quantile_column(0.5), rows["mean"]) if promise.by_median else rows["mean"]
    low, high = (rows[quantile_column(level)] for level in (levels[0], levels[-1]))
    # The first steps are easier than the whole horizon, which the backtest's error by series is of.
    ease = np.nan_to_num(promise.by_step / (np.mean(promise.by_step) or 1), nan=1.0)
    losses = {
        "mae": abs(median - rows["y"]),
        "rmse": error**2,
        "bias": error,
        "coverage": rows["y"].between(low, high).astype(float) if len(levels) > 1 else np.nan,
        "backtest_mae": np.append(promise.mae, np.nan)[series] * ease[step],
        "backtest_coverage": np.append(promise.coverage, np.nan)[series],
        "baseline_mae": abs(rows["baseline"] - rows["y"]),
    }
    cells = pd.DataFrame(losses)
    by_series = _by_series(cells, rows["unique_id"], with_launch_series(end))
    overall = cells.mean()
    overall["rmse"] **= 0.5
    promised = cells.dropna(subset="backtest_mae")
    ratio = _ratio(promised["mae"].sum(), promised["backtest_mae"].sum()) if len(promised) else np.nan
    # A launch or a new series promised nothing, so the advice leaves it out.
    size, steps = abs(rows["y"][promised.index]).sum() or np.nan, len(np.unique(step))
    bias = promised["bias"].sum() / size
    noise = _DEVIATION_OVER_MAE * np.sqrt(np.square(promised["backtest_mae"]).sum()) / size
    advice = _advice(promise, by_series, float(ratio), len(promised), steps)
    return ScoredForecast(
        promise=promise,
        forecast=forecast,
        rows=rows,
        series=by_series,
        overall=overall,
        ratio=float(ratio),
        tested=promised.mean() if len(promised) else overall,
        relative_bias=float(error.sum() / (abs(rows["y"]).sum() or np.nan)),
        advice=_weighing_bias(advice, promise, abs(bias), noise, steps),
        warnings=_warnings(delivered, by_series["unique_id"], newer),
    )


def score_last_forecast(newest: Ranking, earlier: list[Ranking]) -> ScoredForecast | None:
    """The latest forecast that the study delivered from a shorter form of the newest task's data, on that data."""
    shorter = [ranking for ranking in earlier if ranking.source == newest.source and ranking.end != newest.end]
    for ranking in shorter[:_EARLIER_TASKS]:
        if ranking.winner and (forecast := ranking.winner.forecast()) is not None:
            promise = Promise.of(ranking.winner, ranking.panel, ranking.best_baseline)
            if _continues(newest.panel, promise.end):
                try:
                    return score_forecast(promise, forecast, newest.panel)
                except UserError:  # another frequency, other series, or no later rows
                    continue
    return None


def _continues(newer: Panel, end: Panel) -> bool:
    """It repeats most of those last rows, which other data of the same name does not. Some may have been revised."""
    if (newer.clock.dated, bool(newer.clock.timezone)) != (end.clock.dated, bool(end.clock.timezone)):
        return False
    row, series = np.nonzero(end.observed[-_ROWS_COMPARED:])
    row += max(0, end.rows - _ROWS_COMPARED)
    stamps = end.clock.stamps(row + end.clock.offsets[series % len(end.clock.offsets)])
    now = _actuals(pd.DataFrame({"unique_id": pd.Index(end.ids)[series], "ds": stamps}), newer)
    return 2 * np.isclose(now, end.target[row, series]).sum() > (~np.isnan(now)).sum() > 0


def _on_the_same_clock(newer: Panel, promise: Promise) -> Panel:
    end = promise.end
    if newer.source_columns.get("time") == []:  # rows without a time are placed by the last ones that they repeat
        known, _ = conform(replace(newer, past={}, future={}), end, old_start=bool(promise.data.get("start")))
        if any(isinstance(warning, SeasonPhaseAssumed) for warning in known.warnings):
            raise NoOverlap("The newer rows have no times, and lack the last rows before the forecast.", "Keep those.")
        return known
    if (newer.clock.dated, bool(newer.clock.timezone)) != (end.clock.dated, bool(end.clock.timezone)):
        raise UserError(
            f"The newer data's times, such as {newer.clock.label(0)}, are not written like the forecast's, "
            f"which follow {end.clock.label(end.rows - 1)}.",
            "Give both dates, and either both a timezone or neither.",
        )
    if end.clock.dated and newer.rows > 1 and not 2 / 3 < newer.clock.seconds / end.clock.seconds < 1.5:
        raise UserError(
            f"The newer data has frequency {newer.clock.freq}, and the forecast has {end.clock.freq}.",
            f"Give data at the forecast's frequency, or set data.freq={end.clock.freq} and data.duplicates.",
        )
    return newer


def _actuals(rows: pd.DataFrame, newer: Panel) -> np.ndarray:
    clock, series = newer.clock, pd.Index(newer.ids).get_indexer(rows["unique_id"])
    steps, found = clock.locate(pd.Index(rows["ds"]), clock.first_step, int(clock.offsets.max()) + newer.rows)
    row = steps - clock.offsets[series % len(clock.offsets)]
    found &= (series >= 0) & (row >= 0) & (row < newer.rows)
    return np.where(found, newer.target[row.clip(0, newer.rows - 1), series], np.nan)


def _no_overlap(rows: pd.DataFrame, newer: Panel) -> NoOverlap:
    if not rows["unique_id"].isin(newer.ids).any():
        return NoOverlap(
            f"The newer data has no overlap with the forecast: its series are {some(newer.ids, 3)}, "
            f"and the forecast's are {some(rows['unique_id'].unique(), 3)}.",
            "Check data.path and data.id.",
        )
    first, last = (str(stamp).removesuffix(" 00:00:00") for stamp in (rows["ds"].min(), rows["ds"].max()))
    return NoOverlap(
        f"The newer data has no overlap with the forecast: it runs from {newer.clock.label(0)} to "
        f"{newer.clock.label(newer.rows - 1)}, and has no value on the forecast's steps, {first} to {last}.",
        "Set data.path to a file that holds what happened on some of those steps.",
    )


def _by_series(cells: pd.DataFrame, ids: pd.Series, panel: Panel) -> pd.DataFrame:
    """Those whose error lies furthest above the promise come first."""
    grouped = cells.groupby(ids, sort=False)
    table = grouped.mean()
    table.insert(0, "cells", grouped.size())
    table["rmse"] **= 0.5
    table["ratio"] = _ratio(table["mae"], table["backtest_mae"])
    allowed = 1 + np.maximum(1, _DEVIATIONS_OF_A_SERIES * _NOISE_OF_ONE_ERROR / np.sqrt(table["cells"]))
    table["went_wrong"] = table["ratio"] > allowed
    parts = {name: texts for name, texts in panel.id_columns.items() if name not in (*table, "unique_id")}
    table = table.join(pd.DataFrame(parts, panel.ids, dtype="str"))
    return table.sort_values(["went_wrong", "ratio", "mae"], ascending=False, kind="stable").reset_index()


def _ratio(error: pd.Series | float, promised: pd.Series | float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((error == 0) & (promised == 0), 1.0, np.divide(error, promised))


def _advice(promise: Promise, by_series: pd.DataFrame, ratio: float, cells: int, steps: int) -> Advice:
    if np.isnan(ratio):
        return "no promise"
    by_origin = promise.by_origin[promise.by_origin > 0]
    # How much the error varied between the backtest's origins, which each had the whole horizon.
    usual = by_origin.std() / by_origin.mean() * (promise.task.horizon / steps) ** 0.25 if len(by_origin) else 0
    deviation = max(usual, _NOISE_OF_ONE_ERROR / np.sqrt(cells))
    wrong = by_series["went_wrong"]
    if ratio > 1 + max(_LEAST_EXCESS, _DEVIATIONS * deviation) or wrong.mean() > _MOST_WRONG:
        return "fit again"
    return "check series" if wrong.any() else "keep"


def _weighing_bias(advice: Advice, promise: Promise, bias: float, noise: float, steps: int) -> Advice:
    """Errors of the usual size still mislead an order if they all point one way. `noise` is their sum's by chance."""
    if advice in ("fit again", "no promise") or not bias > max(_LEAST_BIAS, _DEVIATIONS * noise):
        return advice
    past = promise.bias_by_origin[np.isfinite(promise.bias_by_origin)]
    usual = np.sqrt(np.mean(past**2)) * (promise.task.horizon / steps) ** 0.25 if len(past) else 0
    return "fit again" if bias > _DEVIATIONS * usual else "check bias"


def _warnings(delivered: pd.Series, scored: pd.Series, newer: Panel) -> list[Message]:
    warnings: list[Message] = [each for each in newer.warnings if isinstance(each, LastPeriodLeftOut)]
    if len(absent := pd.Index(delivered).difference(scored, sort=False)):
        warnings.append(SeriesNotScored(Names.of(absent)))
    selling = pd.Index(newer.ids)[np.nan_to_num(newer.target[-1]) != 0]
    if len(new := selling.difference(delivered, sort=False)):
        warnings.append(SeriesNotForecast(Names.of(new)))
    return warnings
