"""Keep isolated wild values, such as typos, from steering a forecast."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel
from forecastlab.data.screening.spikes import Packed, Spikes, find_jumps, find_spikes, recurring
from forecastlab.data.special_days.holidays import on_holiday
from forecastlab.data.task import Task
from forecastlab.data.time.clock import WEEK
from forecastlab.messages.base import Names
from forecastlab.messages.data import WildValues

_NAMED = 5
_MOST_TIMES = 20  # that a holiday or a common flag makes a value


def wild_values(panel: Panel, season: int, cutoff: int) -> np.ndarray:
    """[time, series]: single values far from their neighbours, which no recurrence, covariate or shared date explains.

    A row before `cutoff` is judged by all rows before `cutoff`, and a later row by the rows up to itself.
    """
    rows, series = _wild_cells(panel, season, cutoff)
    wild = np.zeros(panel.target.shape, bool)
    wild[rows, series] = True
    return wild


def without_wild_values(panel: Panel, season: int, cutoff: int) -> Panel:
    """The panel with gaps in their place, or the same object if it has none."""
    wild = wild_values(panel, season, cutoff)
    return replace(panel, target=np.where(wild, np.nan, panel.target)) if wild.any() else panel


def guarded(panel: Panel, task: Task, cutoff: int) -> Panel:
    """What models, blend weights and intervals learn from. Scores use the panel itself."""
    return _cached_without_wild_values(panel, task.season, min(cutoff, panel.rows)) if task.guard else panel


_cached_without_wild_values = lru_cache(maxsize=3)(without_wild_values)  # every run of a study asks for the same


def wild_value_warning(panel: Panel, season: int) -> WildValues | None:
    rows, series = _wild_cells(panel, season, panel.rows)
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
    size = min(max(4 * season, 56), 1500)
    for part in chunks(panel.series if panel.rows else 0, panel.rows, 1 << 19):
        target = np.ascontiguousarray(panel.target[:, part].T)
        packed = Packed.of(target, cutoff, upside_down)
        jumps = find_jumps(packed)
        jumped[jumps.row[jumps.clear], jumps.series[jumps.clear] + part.start] = True
        single = np.flatnonzero(~recurring(packed, jumps, panel.clock, season))
        zeros = np.cumsum(target == 0, axis=1, dtype=np.int32)
        for batch in chunks(len(single), size):
            spikes = find_spikes(packed, jumps.series[single[batch]], jumps.place[single[batch]], zeros, size)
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
