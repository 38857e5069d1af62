"""Find the weekdays and times of day that never have a value, such as a shop's Sundays and nights."""

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.panel import first_true
from forecastlab.data.time.clock import DAY, WEEK, Clock

_FEWEST_TIMES = 3  # that a time must have been missed, before it can count as closed
_CHANCE = 0.001  # that random gaps pass for a closure anywhere in the panel


def closed_steps(observed: np.ndarray, clock: Clock, ahead: int = 0) -> np.ndarray:
    """[time + ahead, series]: steps whose time of day or of the week never has a value, in the panel or that series."""
    rows, series = observed.shape
    closed = np.zeros((rows + ahead, series), bool)
    if not clock.dated or clock.seconds > DAY or observed.all():
        return closed
    starts = np.broadcast_to(clock.offsets - clock.offsets.min(), series)
    groups = {int(start): np.flatnonzero(starts == start) for start in np.unique(starts)}
    length = rows + ahead + max(groups)
    anywhere = np.zeros((length, 1), bool)  # by date, which is not by row where series are aligned at their ends
    for start, columns in groups.items():
        anywhere[start : start + rows, 0] |= observed.take(columns, axis=1).any(axis=1)

    low = int(clock.offsets.min())
    local = clock.dates(low, low + length).tz_localize(None).as_unit("us").to_numpy().astype(np.int64)
    gappy = within_span(observed).sum(axis=0) - observed.sum(axis=0) >= _FEWEST_TIMES
    for cycle in (DAY, WEEK):
        if not clock.seconds < cycle < length * clock.seconds / 2:
            continue
        phase = local % (cycle * 1_000_000)
        for_all = _never_observed(anywhere, phase, _CHANCE)
        for start, columns in groups.items():
            own = slice(start, start + rows + ahead)
            closed[np.ix_(for_all[own, 0], columns)] = True
            if len(tested := columns[gappy[columns]]):
                never = _never_observed(observed.take(tested, axis=1), phase[own], _CHANCE / series)
                found = never.any(axis=0)
                closed[:, tested[found]] |= never[:, found]
    return closed


def within_span(observed: np.ndarray) -> np.ndarray:
    """[time, series]: from each series' first value to its last."""
    row = np.arange(len(observed))[:, None]
    return np.asarray((row >= first_true(observed)) & (row < len(observed) - first_true(observed[::-1])))


def _never_observed(observed: np.ndarray, phase: np.ndarray, chance: float) -> np.ndarray:
    """[step, series]: the step's phase was missed too often for chance. `phase` [step] may run on beyond the rows."""
    phases, code = np.unique(phase, return_inverse=True)
    seen, due = (count_by(code[: len(observed)], len(phases), flags) for flags in (observed, within_span(observed)))
    # How often a value is missing at the times that do have values tells how likely a random gap is.
    missed, total = np.sum(due - seen, axis=0, where=seen > 0), np.sum(due, axis=0, where=seen > 0)
    by_chance = ((missed + 1) / (total + 2)) ** due * len(phases)
    return np.asarray(((seen == 0) & (due >= _FEWEST_TIMES) & (by_chance < chance))[code])


def count_by(code: np.ndarray, codes: int, flags: np.ndarray) -> np.ndarray:
    """[time, series] -> [code, series]."""
    order = np.argsort(code, kind="stable")
    present, firsts = np.unique(code[order], return_index=True)
    counts = np.zeros((codes, flags.shape[1]), np.int32)
    counts[present] = by_blocks(lambda own: np.add.reduceat(own[order], firsts, axis=0, dtype=np.int32), flags)
    return counts
