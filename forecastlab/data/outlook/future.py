"""Which series and steps can be forecast beyond the data's end."""

from collections.abc import Iterator

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.panel import Columns, Panel, first_true
from forecastlab.data.special_days.holiday_warnings import holiday_warnings
from forecastlab.data.special_days.holidays import closed_by_calendar
from forecastlab.data.summary import named
from forecastlab.data.task import Task
from forecastlab.data.time.clock import WEEK
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names
from forecastlab.messages.data import ClosedStepsLeftOut, NoFutureInputs, StoppedSeriesLeftOut
from forecastlab.messages.planning import LaunchesForecast, OutsideTrainingRange, SeriesLate, TotalsLackSeries

_RANGE_MARGIN = 0.1  # a planned value is warned of once it lies outside its series' range by this share of the width
_LATE_SHARE = 0.25  # of its values; a young series that is silent for longer has ended
_LONGEST_GAP = 2048  # rows; a longer silence counts as this long


def continuing(panel: Panel, task: Task) -> np.ndarray:
    """[series]: false for one that has ended."""
    return _outlook(panel, task)[0].copy()


def coming_cells(panel: Panel, task: Task) -> np.ndarray:
    """[step, series]: what forecast.csv holds, which is each continuing series at the steps when it is not closed."""
    going_on, closed, _ = _outlook(panel, task)
    return np.asarray(going_on & ~closed)


def rows_behind(panel: Panel, origins: np.ndarray) -> np.ndarray:
    """[origin, series]: the rows without a value just before the origin, which lengthen a forecast's lead time."""
    behind = np.zeros((len(origins), panel.series), int)
    silent = ~panel.observed[origins - 1] & (panel.first_observed < origins[:, None])
    for place in np.flatnonzero(silent.any(axis=1)):
        latest_first = panel.observed[max(0, origins[place] - _LONGEST_GAP) : origins[place]][::-1]
        behind[place, silent[place]] = first_true(latest_first[:, silent[place]])
    return behind


def launch_cells(panel: Panel, task: Task) -> np.ndarray:
    """[step, series + launch]: where a series without history is on sale.

    One of the panel's own is from the first step for which it has a known-future value of its own.
    """
    given = np.zeros((task.horizon, panel.series), bool)
    if (blank := panel.first_observed >= panel.rows).any():
        for missing in _lacking_inputs(panel, task).values():
            given |= ~missing & blank & (missing.shape[1] > 1)
    cells = np.maximum.accumulate(given, axis=0)
    if panel.launches:
        cells = np.hstack([cells, np.arange(task.horizon)[:, None] >= panel.launches.first_step])
    return cells & ~_outlook(panel, task)[1].all(axis=1, keepdims=True) if cells.any() else cells


def coming_values(panel: Panel, horizon: int) -> Columns:
    """Each known-future column [step, series + launch], NaN where it is not given."""
    coming, launches = {}, panel.launches
    for name, values in panel.future.items():
        coming[name] = np.full((horizon, panel.series + (len(launches.ids) if launches else 0)), np.nan)
        given = values[panel.rows : panel.rows + horizon]
        coming[name][: len(given), : panel.series] = given
        if launches and name in launches.future:
            given = launches.future[name][:horizon]
            coming[name][: len(given), panel.series :] = given
    return coming


def ended(panel: Panel, task: Task) -> np.ndarray:
    """[series]: it gets no forecast."""
    return ~continuing(panel, task) & ~launch_cells(panel, task)[:, : panel.series].any(axis=0)


def outlook_warnings(panel: Panel, task: Task) -> Iterator[Message]:
    """What forecast.csv lacks, and what in it is a guess."""
    if (stopped := ended(panel, task)).any():
        yield StoppedSeriesLeftOut(named(panel, stopped))
    yield from silence_warnings(panel, task)
    if closed := closed_steps_warning(panel, task):
        yield closed
    if launches := launch_warning(panel, task):
        yield launches
    yield from range_warnings(panel, task, panel, panel.rows)
    yield from holiday_warnings(panel, task.horizon)


def silence_warnings(panel: Panel, task: Task) -> Iterator[Message]:
    """Of series that are forecast across a gap, and of totals that lack series."""
    if (late := late_cells(panel, task).sum(axis=0) > 0).any():
        yield SeriesLate(named(panel, late))
    if panel.hierarchy is not None and (stopped := ended(panel, task)).any():
        yield TotalsLackSeries(named(panel, stopped))


def late_cells(panel: Panel, task: Task) -> np.ndarray:
    """[row, series], for the last rows: the values that continuing series have yet to report."""
    return _outlook(panel, task)[2]


def launch_warning(panel: Panel, task: Task) -> LaunchesForecast | None:
    ids = panel.ids + (panel.launches.ids if panel.launches else ())
    launching = np.flatnonzero(launch_cells(panel, task).any(axis=0))
    return LaunchesForecast(Names.of(ids[index] for index in launching)) if len(launching) else None


def range_warnings(panel: Panel, task: Task, history: Panel, rows: int) -> Iterator[OutsideTrainingRange]:
    """Of coming values far outside what their series had in the first `rows` of `history`, which has the same ids."""
    for name, (beyond, low, high) in _beyond_range(panel, task, history, rows).items():
        if outside := int((beyond > _RANGE_MARGIN).sum()):
            step, series = np.unravel_index(beyond.argmax(), beyond.shape)
            figures = (float(each[series % len(each)]) for each in (panel.future[name][panel.rows + step], low, high))
            time = panel.clock.label(panel.rows + int(step), int(series))
            yield OutsideTrainingRange(name, outside, panel.ids[series], time, *figures)


def outside_range(panel: Panel, task: Task) -> Columns:
    """By column, [series]: it has a coming value far outside all that it has had."""
    found = _beyond_range(panel, task, panel, panel.rows)
    return {name: beyond.max(axis=0) > _RANGE_MARGIN for name, (beyond, _, _) in found.items()}


def _beyond_range(panel: Panel, task: Task, history: Panel, rows: int) -> dict[str, tuple[np.ndarray, ...]]:
    """By column: how many widths of its range each coming value [step, series] lies outside it; and the two ends."""
    found: dict[str, tuple[np.ndarray, ...]] = {}
    for name, values in panel.future.items():
        coming, seen = values[panel.rows : panel.rows + task.horizon], history.future[name][:rows]
        if panel.categories.is_indicator(name) or not len(coming):
            continue
        low, high = np.fmin.reduce(seen, axis=0), np.fmax.reduce(seen, axis=0)
        scale = np.maximum(high - low, 1e-3 * np.maximum(abs(low), abs(high))) + 1e-12
        beyond = np.nan_to_num(np.maximum(low - coming, coming - high) / scale)
        found[name] = beyond * coming_cells(panel, task)[: len(coming)], low, high
    return found


def closed_steps_warning(panel: Panel, task: Task) -> ClosedStepsLeftOut | None:
    going_on, closed, _ = _outlook(panel, task)
    closed = closed & going_on
    if not closed.any():
        return None
    step, series = np.argwhere(closed)[0]
    first = panel.clock.label(panel.rows + step, series)
    return ClosedStepsLeftOut(named(panel, closed.any(axis=0)), int(closed.sum()), first)


def future_inputs_absent(panel: Panel, task: Task) -> NoFutureInputs | None:
    """Why there can be no forecast beyond the data, or None. Inputs that are only partly there are an error."""
    lacking = _lacking_inputs(panel, task)
    if not lacking:
        return None
    going_on, closed, _ = _outlook(panel, task)
    if closed.all():
        return None
    if all(missing.all() for missing in lacking.values()):
        return NoFutureInputs(Names.of(panel.categories.columns_of(lacking)), task.horizon)
    wanted = going_on & ~closed
    for name, missing in lacking.items():
        if (missing & wanted).any():
            step, series = np.argwhere(missing & wanted)[0]
            raise UserError(
                f"The known-future column {panel.categories.column_of(name)} has no value "
                f"for series {panel.ids[series]} at {panel.clock.label(panel.rows + step, series)}.",
                f"Add that step to data.future_path, or lower task.horizon from {task.horizon}.",
            )
    return None


def _lacking_inputs(panel: Panel, task: Task) -> Columns:
    """For each known-future column, [step, series or 1]: true where its coming value is not given."""
    lacking = {}
    for name, values in panel.future.items():
        known = values[panel.rows : panel.rows + task.horizon]
        lacking[name] = np.ones((task.horizon, values.shape[1]), bool)
        lacking[name][: len(known)] = np.isnan(known)
    return lacking


def _outlook(panel: Panel, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which [series] continue, which coming cells [step, series] are closed, and the `late_cells`.

    A series without a last value is late, and still forecast, if its silence is within a reporting delay. It is also
    late if the silence is under a season or horizon and it is expected back: the silence is short, it once returned
    from a gap two thirds as long, or its coming covariates are all given. Otherwise it has ended. So has one that has
    no coming covariates while others have some.
    """
    # Without what differs among the runs of a study, so that they share the work.
    return _shared_outlook(panel, Task(1, task.horizon, task.season, panel.rows, panel.rows, panel.rows))


@per_panel
def _shared_outlook(panel: Panel, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    closed, closed_ahead = np.split(closed_by_calendar(panel, task.horizon), [panel.rows])
    all_given, none_given = _own_inputs(panel, task, closed_ahead)
    most = max(task.season, task.horizon, 3)
    quarter = round(13 * WEEK / panel.clock.seconds) if panel.clock.seconds else task.season
    usual = max(task.horizon, 3, min(task.season, quarter))
    # A feed may be down for a few days, which is many rows where the steps are short.
    delay = max(min(2 * max(task.horizon, task.season), quarter), panel.clock.rows_in(WEEK) or 0)

    going_on = panel.first_observed < panel.rows
    for series in np.flatnonzero(going_on & ~panel.observed[-1:].all(axis=0)):
        seen = panel.observed[~closed[:, series], series]  # nobody misses a row on a closed day
        rows = np.flatnonzero(seen)
        silent, longest_gap = len(seen) - 1 - rows[-1], np.diff(rows).max(initial=1) - 1
        expected_back = silent <= usual or silent <= 1.5 * longest_gap or all_given[series]
        is_late = (silent < most and expected_back) or silent <= min(delay, _LATE_SHARE * len(rows))
        going_on[series] = silent == 0 or (is_late and not none_given[series])
    behind = rows_behind(panel, np.array([panel.rows]))[0] * going_on if panel.rows else np.zeros(panel.series, int)
    last = np.arange(panel.rows - behind.max(initial=0), panel.rows)
    return going_on, closed_ahead.copy(), (last[:, None] >= panel.rows - behind) & ~closed[last]


def _own_inputs(panel: Panel, task: Task, closed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[series]: it has all its coming covariates; and it has none, though another series has some.

    Both show whether the user expects a forecast for it. A column that all series share shows nothing.
    """
    lacking = [missing for missing in _lacking_inputs(panel, task).values() if missing.shape[1] > 1]
    some = np.zeros(panel.series, bool)
    complete = np.ones(panel.series, bool)
    for missing in lacking:
        some |= ~missing.all(axis=0)
        complete &= (~missing | closed).all(axis=0)
    return some & complete, ~some & some.any()
