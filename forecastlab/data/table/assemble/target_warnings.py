"""Warnings about a target that was read as told, and probably not as meant."""

from collections.abc import Iterator

import numpy as np

from forecastlab.data.panel import first_true
from forecastlab.data.special_days.closed import closed_steps, within_span
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.time.clock import YEAR, Clock
from forecastlab.messages.base import Message
from forecastlab.messages.data import (
    AbsentTotalsMayBeZeros,
    GapsMayBeZeros,
    LongGap,
    ManySeriesEndEarly,
    MostlyGaps,
    PossibleMissingMarker,
)

_NEVER_ZERO = 1000  # a count whose least value is this high
# Common codes for a missing reading. One that lies far from all other values gets a warning.
_SENTINELS = (-99, -99.9, -99.99, -200, -999, -999.9, -999.99, -9999, -99999, 9999, 99999, 999999)


def target_warnings(target: np.ndarray, clock: Clock, marked: int, settings: TableSettings) -> Iterator[Message]:
    """`marked` counts the gaps that data.missing explains."""
    observed = ~np.isnan(target)
    count = int(np.count_nonzero(observed))
    low, high = np.fmin.reduce(target, axis=None), np.fmax.reduce(target, axis=None)
    for extreme in {low, high}.intersection(_SENTINELS):
        rest = target[observed & (target != extreme)]
        if len(rest) and abs(rest - extreme).min() > 0.4 * abs(extreme):
            yield PossibleMissingMarker(float(extreme), count - len(rest))
    if count == target.size:
        return
    closed, span = closed_steps(observed, clock), within_span(observed)
    due = int((span & ~closed).sum())
    gaps = max(0, due - count - marked)
    counts = target.all() and np.count_nonzero(target > 0) > 0.95 * count and not (target > np.floor(target)).any()
    counts &= low < _NEVER_ZERO and clock.seconds < YEAR / 6  # nobody leaves out a year for want of a sale
    if gaps and counts and settings.gaps != "zero":
        yield GapsMayBeZeros(gaps)
    elif gaps and settings.duplicates == "sum" and settings.gaps != "zero":
        yield AbsentTotalsMayBeZeros(gaps, gaps / due)
    elif gaps > 0.6 * due:
        yield MostlyGaps(gaps / due)
    elif count + marked < 0.4 * span.sum() and not (observed[1:] & observed[:-1]).any():
        yield MostlyGaps(float(1 - (count + marked) / span.sum()))  # not opening hours, but coarser data
    rows = np.flatnonzero(observed.any(axis=1))
    open_rows = np.cumsum(~closed.all(axis=1))
    if len(rows) > 1 and (apart := np.diff(open_rows[rows])).max() > max(20, 0.1 * open_rows[-1]):
        widest = apart.argmax()
        yield LongGap(clock.label(rows[widest]), clock.label(rows[widest + 1]))
    after = first_true(observed[::-1])
    if settings.align == "calendar" and np.mean(after > 0.1 * len(target)) >= 0.4:
        yield ManySeriesEndEarly()
