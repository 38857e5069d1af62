"""Show a model its series by the local clock, so that a day is the same number of rows across a clock change."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel, running_sums
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, HOUR, WEEK, Clock
from forecastlab.data.time.wall_clock import NO_ROW, at_fixed_offset, rows_by_wall_time, utc_offsets
from forecastlab.features.adjusting import with_first_values
from forecastlab.features.decomposition import mean_of

_WEEKS_COMPARED = 4  # before a clock change, with the week after it
_STANDARD_ERRORS = 1.5  # by which UTC must fit better, since most series with a timezone follow people


@dataclass(frozen=True, eq=False)
class LocalTime:
    """The rows around an origin stay in place, and those beyond a clock change move by that change.

    A series that keeps to UTC does not move. That is judged at each origin, from the clock changes before it.
    """

    utc_offset: np.ndarray  # [1], in seconds, at training's end: a model's phases are those of this offset
    evidence: np.ndarray  # [sum and sum of squares, series]: of `_utc_gains` in the training rows
    evidence_end: np.ndarray  # [series or 1]: the step after those rows

    @staticmethod
    def learn(panel: Panel, task: Task) -> "LocalTime | None":
        """None where a clock change is no whole number of steps, or the season does not follow the clock."""
        clock = panel.clock
        if not (clock.dated and clock.timezone and 0 < clock.seconds <= HOUR and HOUR % clock.seconds == 0):
            return None
        if _rows_in(WEEK, clock) % task.season and task.season % _rows_in(DAY, clock):
            return None
        gains = _utc_gains(panel.head(task.train_end))[1]
        evidence = np.stack([gains.sum(axis=0), (gains**2).sum(axis=0)])
        return LocalTime(utc_offsets(clock, task.train_end)[-1, :1].copy(), evidence, clock.offsets + task.train_end)

    def of_new_series(self, panel: Panel) -> "LocalTime":
        """For other series, which are judged by their own rows."""
        return replace(self, evidence=np.zeros((2, panel.series)), evidence_end=panel.clock.offsets)

    def keeps_utc(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """[origin, series]. Later rows count in whole days, so that few origins differ.

        Without an earlier clock change to judge by, a series is taken to follow local time.
        """
        rows, gains = _utc_gains(panel)
        start, day = self.evidence_end - panel.clock.offsets, _rows_in(DAY, panel.clock)
        gains = gains * (rows[:, None] >= start)
        known = np.searchsorted(rows, start + (origins[:, None] - start) // day * day)
        total, squares = (
            of_training + np.take_along_axis(running_sums(later), known, axis=0)
            for of_training, later in zip(self.evidence, (gains, gains**2), strict=True)
        )
        return np.asarray(total > _STANDARD_ERRORS * np.sqrt(squares))

    def for_training(self, panel: Panel, task: Task) -> Panel:
        """The panel as seen from the last training row."""
        local = ~self.keeps_utc(panel, np.array([task.train_end]))[0]
        ahead = self._steps_ahead(panel.clock, panel.rows + task.horizon)
        return self._view(panel, ahead, ahead[task.train_end - 1] * local, local, task.validation_end)

    def forecast(
        self, model: Callable[[Panel, np.ndarray], Forecast], panel: Panel, origins: np.ndarray, horizon: int
    ) -> Forecast:
        """What `model` forecasts from the panel as each origin sees it, on the panel's own steps."""
        ahead = self._steps_ahead(panel.clock, panel.rows + horizon)
        local = ~self.keeps_utc(panel, origins)
        groups: dict[bytes, list[int]] = {}  # the origins that see the same panel
        for index, origin in enumerate(origins):
            groups.setdefault(local[index].tobytes() + ahead[origin].tobytes(), []).append(index)
        parts = []
        for group in groups.values():
            own, is_local = origins[group], local[group[0]]
            view = self._view(panel, ahead, ahead[own[0]] * is_local, is_local, len(ahead))
            moved = ahead[own[:, None] + np.arange(horizon)] - ahead[own[0]]  # [origin, step, series or 1]
            made = model(view, own)
            parts.append(_on_own_steps(made, view, own, moved * is_local) if moved.any() else made)
        if len(parts) == 1:
            return parts[0]
        return Forecast.joined(parts)[np.argsort(np.concatenate(list(groups.values())))]

    def _steps_ahead(self, clock: Clock, rows: int) -> np.ndarray:
        """[row, series or 1]: how far the local clock is ahead of where it stood at training's end."""
        return _whole_steps(utc_offsets(clock, rows) - self.utc_offset, clock)

    def _view(self, panel: Panel, ahead: np.ndarray, now: np.ndarray, local: np.ndarray, end: int) -> Panel:
        """From an origin at which the series' clocks are `now` [series] steps ahead. No row moves back across `end`."""
        clock = replace(at_fixed_offset(panel.clock, int(self.utc_offset[0])), offsets=_shared(panel.clock, now))
        if not np.ptp(ahead, axis=0).any() or not local.any():
            return replace(panel, clock=clock)
        rows = np.arange(len(ahead))[:, None]
        source = rows.repeat(panel.series, axis=1)  # [row + horizon, series]
        offsets = np.broadcast_to(panel.clock.offsets, panel.series)
        for offset in np.unique(offsets[local]):
            series = np.flatnonzero(local & (offsets == offset))
            source[:, series] = rows_by_wall_time(ahead[:, series[0] % ahead.shape[1]] - now[series[0]])[:, None]

        source[(rows < end) & (source >= end)] = NO_ROW
        absent = (source == NO_ROW) | (source >= panel.rows)
        target = np.where(absent[: panel.rows], np.nan, _at_rows(panel.target, source))
        # A covariate keeps its last value through a skipped hour. One that all series share moves as most of them do.
        source = np.maximum.accumulate(source.clip(0), axis=0)
        of_most = source[:, [np.argmax(local == (local.mean() >= 0.5))]]

        def moved(columns: Columns) -> Columns:
            return {
                name: _at_rows(values, of_most if values.shape[1] == 1 else source) for name, values in columns.items()
            }

        target = with_first_values(target, panel)
        return replace(panel, target=target, clock=clock, past=moved(panel.past), future=moved(panel.future))


def _rows_in(seconds: int, clock: Clock) -> int:
    return round(seconds / clock.seconds)


def _whole_steps(seconds: np.ndarray, clock: Clock) -> np.ndarray:
    return np.trunc(seconds / clock.seconds).astype(np.int64)


def _shared(clock: Clock, now: np.ndarray) -> np.ndarray:
    """The clock's offsets, moved on by `now` [series]. They keep their shape where all series move alike."""
    return np.asarray(clock.offsets + (now if np.ptp(now) else now[0]))


def _at_rows(values: np.ndarray, source: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, source[: len(values)].clip(max=len(values) - 1), axis=0)


def _utc_gains(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the week after each clock change, and their gains [row, series].

    A gain is the squared error of the earlier weeks' mean at the same local time, less that at the same time in UTC.
    """
    week, offsets = _rows_in(WEEK, panel.clock), utc_offsets(panel.clock, panel.rows)
    rows = week + np.flatnonzero((offsets[week:] != offsets[:-week]).any(axis=1))
    change = _whole_steps(offsets[rows] - offsets[rows - week], panel.clock)  # [row, series or 1]
    same_utc = rows[:, None] - week * np.arange(1, _WEEKS_COMPARED + 1)[:, None, None]  # [week, row, 1]
    series = np.arange(panel.series)
    by_utc, by_local = (
        np.where(earlier >= 0, panel.target[earlier.clip(0), series], np.nan)
        for earlier in (same_utc, same_utc + change)
    )
    unpaired = np.isnan(by_utc + by_local)
    utc_error, local_error = (
        (panel.target[rows] - mean_of(np.where(unpaired, np.nan, earlier), axis=0)) ** 2
        for earlier in (by_utc, by_local)
    )
    return rows, np.nan_to_num(local_error - utc_error)


def _on_own_steps(made: Forecast, view: Panel, origins: np.ndarray, moved: np.ndarray) -> Forecast:
    """Each step takes the forecast of the step that lies `moved` [origin, step, series] further on."""
    horizon = moved.shape[1]
    wanted = (np.arange(horizon)[:, None] + moved).clip(0)
    steps = wanted.clip(max=horizon - 1)
    arrays = {
        name: np.take_along_axis(values, steps[..., None] if name == "quantiles" else steps, axis=1)
        for name, values in made.arrays.items()
    }
    # After a skipped hour, the last steps lie beyond the model's horizon. They go on as a week or a day before.
    origin, step, series = np.nonzero(wanted >= horizon)
    start, week = origins[origin], _rows_in(WEEK, view.clock)
    cycle = np.where(start + horizon > week, week, _rows_in(DAY, view.clock))

    def cycle_before(step: np.ndarray | int) -> np.ndarray:
        earlier = step - cycle
        seen = np.where(start + earlier >= 0, view.target[(start + earlier).clip(0, view.rows - 1), series], np.nan)
        return np.where(earlier < 0, seen, made.mean[origin, earlier.clip(0), series])

    rise = np.zeros(wanted.shape)
    rise[origin, step, series] = np.nan_to_num(cycle_before(wanted[origin, step, series]) - cycle_before(horizon - 1))
    return made.with_arrays(arrays).rescaled(1.0, rise)
