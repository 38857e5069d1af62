"""Tell whether a panel's last period is still in progress, and leave it out if so."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from forecastlab.data.blocks import series_blocks
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.holidays import days_of_steps, on_holiday
from forecastlab.data.time.clock import DAY, WEEK, YEAR
from forecastlab.errors import UserError
from forecastlab.messages.data import LastPeriodLeftOut

LastPeriod = Literal["auto", "whole", "partial"]
_FEWEST_ROWS, _MOST_ROWS = 8, 1500  # that show how the series usually move
_SMALL_SHARE = 0.8  # a partial period holds less than this share of the lowest value that could be expected
_DEVIATIONS = 5.0  # the total must fall by this many robust standard deviations of its usual change
_NEARLY_ALL = 0.85  # the share of the series that must fall with the total
# Series must fall alike: the interquartile range of their log shares may exceed twice its usual size by this much.
_LIKE = 0.3


def without_period_in_progress(panel: Panel, stated: LastPeriod, earlier: Panel | None = None) -> Panel:
    """`earlier` data shows how the series usually move, where the panel itself holds only the latest rows."""
    if stated == "whole":
        return panel
    if stated == "partial":
        cause = "data.last_period says so"
    elif _has_not_ended(panel):
        cause = "it has not ended"
    elif (share := _shared_fall(_preceded_by(panel, earlier) if earlier else panel)) is not None:
        cause = f"nearly all series fall together in it, to {share:.0%} of what was to be expected"
    else:
        return panel
    if not panel.observed[:-1].any():
        raise UserError(f"The only period is in progress, since {cause}.", "Set data.last_period=whole to use it.")
    return replace(without_last_row(panel), warnings=(*panel.warnings, LastPeriodLeftOut(panel.last_label, cause)))


def without_last_row(panel: Panel) -> Panel:
    """Its known-future values stay, as those of the first step to forecast."""
    launches = panel.launches
    if launches:
        future = {
            name: np.pad(each, ((1, 0), (0, 0)), constant_values=np.nan) for name, each in launches.future.items()
        }
        launches = replace(launches, first_step=launches.first_step + 1, future=future)
    past = {name: values[:-1] for name, values in panel.past.items()}
    # Without later values, the known-future columns would cover the first step alone.
    future = {name: values if len(values) > panel.rows else values[:-1] for name, values in panel.future.items()}
    return replace(panel, target=panel.target[:-1], past=past, future=future, launches=launches)


def is_left_out(panel: Panel) -> bool:
    return any(isinstance(warning, LastPeriodLeftOut) for warning in panel.warnings)


def now(timezone: str | None) -> pd.Timestamp:
    return pd.Timestamp.now(timezone)


def _has_not_ended(panel: Panel) -> bool:
    clock = panel.clock
    if not clock.dated or np.ptp(clock.offsets):
        return False
    step, moment = clock.first_step + panel.rows - 1, now(clock.timezone)
    start, end = clock.dates(step, step + 2)
    if clock.seconds < DAY:  # without a zone, this machine's clock may be hours from the data's
        return bool(clock.timezone) and start <= moment < end
    # A week's date may be its last day, unless it is a Monday.
    by_end = DAY * 2 <= clock.seconds <= 4 * WEEK and start.day_of_week != 0
    (first_day,), (days,) = days_of_steps(clock, step, step + 1, labelled_by_end=by_end)
    return bool(first_day <= np.datetime64(moment.date()) < first_day + days)


def _preceded_by(panel: Panel, earlier: Panel) -> Panel:
    clock = earlier.clock
    if panel.rows >= earlier.rows or not (clock.dated and panel.clock.dated) or np.ptp(clock.offsets):
        return panel
    old, new = (
        pd.DataFrame(each.target, each.clock.stamps(each.clock.first_step + np.arange(each.rows)), each.ids)
        for each in (earlier, panel)
    )
    (last,), (follows,) = clock.locate(new.index[-1:], clock.first_step, clock.first_step + _MOST_ROWS)
    if not follows:
        return panel
    new.index = clock.zoned(new.index)
    joined = new.combine_first(old).reindex(clock.dates(clock.first_step, last + 1), columns=old.columns)
    return Panel(joined.to_numpy(), earlier.ids, clock)


def _shared_fall(panel: Panel) -> float | None:
    """The share of the expected total that the last row holds, where that looks like a part of a period."""
    clock = panel.clock
    if not clock.dated or np.ptp(clock.offsets) or panel.rows < _FEWEST_ROWS:
        return None
    values = panel.target[-_MOST_ROWS:]
    series = np.flatnonzero(~np.isnan(values[-2:]).any(axis=0) & ~(values < 0).any(axis=0))
    # One series alone has many odd days, but an odd week or month is most often a part of one.
    fewest = 1 if clock.seconds >= WEEK and panel.series == 1 else 2
    if len(series) < fewest or (panel.holidays and clock.seconds <= WEEK and on_holiday(panel)[-1].mean() > 0.5):
        return None

    def scaled_blocks() -> Iterator[np.ndarray]:
        """Each series counts by its usual size, so that one large one does not speak for all."""
        for block in series_blocks(len(values), len(series)):
            own = values[:, series[block]]
            size = np.nanmean(own[:-1], axis=0)
            yield own[:, size > 0] / size[size > 0]

    lags = {*clock.seasons, *(round(period / clock.seconds) for period in (YEAR, 52 * WEEK))} - {0, 1}
    total, count = np.sum([(np.nansum(own, axis=1), (~np.isnan(own)).sum(axis=1)) for own in scaled_blocks()], axis=0)
    shares = _share_of_expected((total / np.maximum(count, 1))[:, None], lags)[:, 0]
    share, earlier = shares[-1], shares[:-1][np.isfinite(shares[:-1])]
    if not share < _SMALL_SHARE or len(earlier) < _FEWEST_ROWS - 2 or shares[-2] < _SMALL_SHARE:
        return None
    changes = np.log(earlier.clip(0.01))
    noise = 1.5 * np.median(abs(changes - np.median(changes)))
    falls_before = (earlier < min(1.25 * share + 0.05, _SMALL_SHARE)).sum()
    if np.log(max(share, 0.01)) > -_DEVIATIONS * noise or falls_before > len(earlier) / 200:
        return None
    by_series = np.hstack([_share_of_expected(own, lags) for own in scaled_blocks()])
    return float(share) if _all_fall_alike(by_series, share) else None


def _all_fall_alike(shares: np.ndarray, share: float) -> bool:
    """From each series' shares [time, series]. One that often drops so far by itself says nothing."""
    limit = (1 + share) / 2
    telling = np.isfinite(shares[-1]) & (
        (shares[:-1] < limit).sum(axis=0) <= 0.15 * np.isfinite(shares[:-1]).sum(axis=0)
    )
    if telling.sum() < min(2, len(telling)):  # sparse series show it in their total alone
        return len(telling) >= 20
    logs = np.log(shares[-_FEWEST_ROWS:, telling].clip(0.05, 20))
    spreads = [np.ptp(np.quantile(row[~np.isnan(row)], [0.25, 0.75])) for row in logs if not np.isnan(row).all()]
    # A part of a count is noisier than the whole.
    usual = np.median(spreads[:-1] or [0]) / np.sqrt(max(share, 0.1))
    return bool((shares[-1, telling] < limit).mean() >= _NEARLY_ALL and spreads[-1] <= _LIKE + 2 * usual)


def _share_of_expected(values: np.ndarray, lags: set[int]) -> np.ndarray:
    """[time, series]: each value over the lowest of the one before it and those that each cycle suggests."""

    def back(rows: int) -> np.ndarray:
        return np.pad(values, ((rows, 0), (0, 0)), constant_values=np.nan)[: len(values)]

    expected = back(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for lag in lags:
            with_the_cycles_change = back(1) * back(lag) / back(lag + 1)
            expected = np.fmin(expected, np.where(back(lag) == 0, 0, with_the_cycles_change))
        return np.where(expected > 0, values / expected, np.nan)
