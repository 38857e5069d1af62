"""Keep wild values, such as typos, and the zeros of a closed season from steering a forecast."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forecastlab.data.caching import derived_panel, per_panel
from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel
from forecastlab.data.screening.closed_seasons import closed_seasons
from forecastlab.data.screening.level_shifts import level_shifts
from forecastlab.data.screening.spikes import Packed, Spikes, find_jumps, find_spikes, longest_run, recurring
from forecastlab.data.screening.wild_covariates import wild_columns, with_tame_covariates
from forecastlab.data.special_days.holidays import on_holiday
from forecastlab.data.summary import named
from forecastlab.data.task import Task
from forecastlab.data.time.clock import WEEK
from forecastlab.messages.base import Message, Names
from forecastlab.messages.data import ClosedSeason, LevelShifted, WildCovariate, WildValues

_NAMED = 5
# A holiday or a common flag explains a spike of up to this multiple of its highest neighbour.
_MOST_TIMES = 20


def wild_values(panel: Panel, season: int, cutoff: int) -> np.ndarray:
    """[time, series]: values and short runs far from their neighbours, which no recurrence, covariate or date explains.

    A row before `cutoff` is judged by all rows before `cutoff`, and a later row by the rows up to itself.
    """
    rows, series = _wild_cells(panel, season, cutoff)
    wild = np.zeros(panel.target.shape, bool)
    wild[rows, series] = True
    return wild


def without_wild_values(panel: Panel, season: int, cutoff: int) -> Panel:
    """The panel with gaps in their place, or the same object if it has none."""
    return _with_gaps(panel, *_wild_cells(panel, season, cutoff))


def guarded(panel: Panel, task: Task, cutoff: int) -> Panel:
    """What models, blend weights and intervals learn from. Scores use the panel itself."""
    return _screened(panel, task.season, min(cutoff, panel.rows)) if task.guard else panel


def hindsight(panel: Panel, task: Task, origins: np.ndarray) -> int:
    """The cutoff for those origins: all rows from the data's end, and the training rows in a backtest."""
    return panel.rows if origins[-1] >= panel.rows else min(task.train_end, panel.rows)


@derived_panel
def _screened(panel: Panel, season: int, cutoff: int) -> Panel:
    cells = map(np.concatenate, zip(_closed_cells(panel, cutoff), _wild_when_open(panel, season, cutoff), strict=True))
    return _with_gaps(with_tame_covariates(panel, cutoff), *cells)


def _with_gaps(panel: Panel, rows: np.ndarray, series: np.ndarray) -> Panel:
    if not len(rows):
        return panel
    target = panel.target.copy()
    target[rows, series] = np.nan
    return replace(panel, target=target)


def _closed_cells(panel: Panel, cutoff: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and series. A closed season's zeros say nothing of the open one. The forecast's bounds put them back."""
    if panel.bounds != "auto" or (seasons := closed_seasons(panel)) is None:
        return np.zeros(0, int), np.zeros(0, int)
    rows, columns = np.nonzero(seasons.closed_rows(cutoff))
    return rows, seasons.series[columns]


@per_panel
def _wild_when_open(panel: Panel, season: int, cutoff: int) -> tuple[np.ndarray, np.ndarray]:
    """The `_wild_cells` that remain without the closed seasons and the wild covariates."""
    return _wild_cells(_with_gaps(with_tame_covariates(panel, cutoff), *_closed_cells(panel, cutoff)), season, cutoff)


def hidden_wild_values(panel: Panel, season: int) -> np.ndarray:
    """[time, series]: the wild values that the guard keeps from the models at the data's end."""
    wild = np.zeros(panel.target.shape, bool)
    wild[_wild_when_open(panel, season, panel.rows)] = True
    return wild


def has_closed_season(panel: Panel) -> np.ndarray:
    """[series]"""
    return np.bincount(_closed_cells(panel, panel.rows)[1], minlength=panel.series) > 0


@per_panel
def screening_warnings(panel: Panel, season: int, horizon: int) -> list[Message]:
    """Of all that the guard keeps from the models at the data's end."""
    warnings: list[Message] = []
    if wild := _wild_warning(panel, *_wild_when_open(panel, season, panel.rows)):
        warnings.append(wild)
    for role, name, cells in wild_columns(panel, panel.rows):
        values, found = getattr(panel, role)[name], np.transpose(cells)
        places = (f"{panel.clock.label(row, series)} ({values[row, series]:,.10g})" for row, series in found[:_NAMED])
        warnings.append(WildCovariate(name, Names(tuple(places), len(found))))
    if (closing := has_closed_season(panel)).any():
        warnings.append(ClosedSeason(named(panel, closing)))
    if shifts := level_shifts(_screened(panel, season, panel.rows), season, horizon):
        shifted = np.flatnonzero(shifts.factor != 1)
        places = (
            f"{panel.ids[series]} at {panel.clock.label(shifts.start[series], series)} (to {shifts.factor[series]:.0%})"
            for series in shifted[:_NAMED]
        )
        warnings.append(LevelShifted(Names(tuple(places), len(shifted))))
    return warnings


def wild_value_warning(panel: Panel, season: int) -> WildValues | None:
    return _wild_warning(panel, *_wild_cells(panel, season, panel.rows))


def _wild_warning(panel: Panel, rows: np.ndarray, series: np.ndarray) -> WildValues | None:
    if not len(rows):
        return None
    worst = tuple(
        f"{panel.ids[column]} at {panel.clock.label(row, column)} ({panel.target[row, column]:,.10g})"
        for row, column in zip(rows[:_NAMED], series[:_NAMED], strict=True)
    )
    return WildValues(Names(worst, len(rows)))


def _wild_cells(panel: Panel, season: int, cutoff: int) -> tuple[np.ndarray, np.ndarray]:
    """Their rows and series, worst first."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for upside_down in (False, True):
        jumped = np.zeros(panel.target.shape, bool)
        unexplained = list(_unexplained_spikes(panel, season, cutoff, upside_down, jumped))
        if unexplained:
            rows, series, excess = map(np.concatenate, zip(*unexplained, strict=True))
            alone = ~_shared(panel, jumped, rows, series)
            found.append((rows[alone], series[alone], excess[alone]))
    rows, series, excess = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-excess, kind="stable")
    return rows[order], series[order]


def _unexplained_spikes(
    panel: Panel, season: int, cutoff: int, upside_down: bool, jumped: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows, series and excesses, a batch at a time. Marks in `jumped` every cell that stands out, wild or not."""
    size = min(max(4 * season, 56), 1500)  # the neighbours that a value is compared with
    for part in chunks(panel.series if panel.rows else 0, panel.rows, 1 << 18):
        target = np.ascontiguousarray(panel.target[:, part].T)
        packed = Packed.of(target, cutoff, upside_down)
        jumps = find_jumps(packed)
        jumped[jumps.row[jumps.clear], jumps.series[jumps.clear] + part.start] = True
        single = np.flatnonzero(~recurring(packed, jumps, panel.clock, season))
        zeros = np.cumsum(target == 0, axis=1, dtype=np.int32)
        for batch in chunks(len(single), size):
            spikes = find_spikes(
                packed, jumps.series[single[batch]], jumps.place[single[batch]], zeros, size, longest_run(panel.clock)
            )
            spikes = replace(spikes, series=spikes.series + part.start)
            jumped[spikes.row, spikes.series] = True
            kept = ~_explained(panel, spikes)
            yield spikes.row[kept], spikes.series[kept], spikes.excess[kept]


def _explained(panel: Panel, spikes: Spikes) -> np.ndarray:
    """[spike]: its row has a holiday, a flag that is on, or a covariate outside its range in the neighbours' rows."""
    explained = np.zeros(len(spikes.row), bool)
    if panel.holidays and panel.clock.seconds <= WEEK:
        explained |= on_holiday(panel)[spikes.row, spikes.series] & ~(spikes.times > _MOST_TIMES)
    for values in (*panel.past.values(), *panel.future.values()):
        column = spikes.series % values.shape[1]
        here, near = values[spikes.row, column], values[spikes.neighbour_rows, column[:, None]].astype(float)
        usable = spikes.ordinary & ~np.isnan(near)
        high = np.max(near, axis=1, where=usable, initial=-np.inf)
        low = np.min(near, axis=1, where=usable, initial=np.inf)
        margin = np.maximum(high - low, 0) / 10  # a covariate that only drifts is always just outside
        explained |= usable.any(axis=1) & ((here > high + margin) | (here < low - margin))
        is_flag = (low == 0) & ((near == 0) | (near == 1) | ~usable).all(axis=1)
        # A flag that was often on, with ordinary values, is no excuse for one that is twenty times as large.
        beyond_its_effect = (((near == 1) & usable).sum(axis=1) >= 3) & (spikes.times > _MOST_TIMES)
        explained |= is_flag & (here == 1) & ~beyond_its_effect
    return explained


def _shared(panel: Panel, jumped: np.ndarray, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
    """[cell]: many series jump the same way on its date, so something really happened."""
    shared = np.zeros(len(rows), bool)
    offsets = np.broadcast_to(panel.clock.offsets, panel.series)
    for offset in np.unique(offsets[series]):  # a row is one date only among series of one offset
        cells = offsets[series] == offset
        dates, date_of_cell = np.unique(rows[cells], return_inverse=True)
        block = np.ix_(dates, np.flatnonzero(offsets == offset))
        together, present = jumped[block].sum(axis=1), panel.observed[block].sum(axis=1)
        many = (together >= np.maximum(3, present / 10)) | ((together == 2) & (present == 2))
        shared[cells] = many[date_of_cell]
    return shared
