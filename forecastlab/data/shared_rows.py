"""Find the rows that two panels share, whatever their series are called and whatever their units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel

_ALIKE = 0.99  # the correlation of two series' changes from row to row, from which they count as one series
_FEWEST_CHANGES = 5  # with fewer, two series are alike by chance
_ROWS_COMPARED = 400  # on each side of the first row that both may hold


def series_seen(earlier: Panel, seen_rows: int, panel: Panel, rows: range) -> int | None:
    """A series of `panel` of which some of those `rows` are among the first `seen_rows` of `earlier`."""
    for theirs, ours, their_row in _alignments(earlier, panel):
        at_risk = np.flatnonzero((their_row >= 0) & (their_row < seen_rows) & np.isin(np.arange(panel.rows), rows))
        if not len(at_risk):
            continue
        shared = np.flatnonzero((their_row >= 0) & (abs(np.arange(panel.rows) - at_risk[0]) < _ROWS_COMPARED))
        their_changes = np.diff(earlier.target[np.ix_(their_row[shared], theirs)], axis=0)
        they_saw = earlier.observed[np.ix_(their_row[at_risk], theirs)].astype(np.float32)
        for part in chunks(len(ours), len(theirs), 1 << 20):
            alike = _alike(np.diff(panel.target[np.ix_(shared, ours[part])], axis=0), their_changes)
            alike &= panel.observed[np.ix_(at_risk, ours[part])].T @ they_saw > 0
            if alike.any():
                return int(ours[part][alike.any(axis=1)][0])
    return None


def _alignments(earlier: Panel, panel: Panel) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some series of each, and for every row of `panel` the row of `earlier` that may be the same one, or -1."""
    everything = np.arange(earlier.series), np.arange(panel.series)
    for shift in {0, earlier.rows - panel.rows}:  # a file may have lost its dates, or have been given others
        rows = np.arange(panel.rows) + shift
        yield *everything, np.where((rows >= 0) & (rows < earlier.rows), rows, -1)
    if earlier.clock.dated and panel.clock.dated:
        our_groups = list(_by_dates(panel))
        for theirs, their_dates in _by_dates(earlier):
            for ours, our_dates in our_groups:
                yield theirs, ours, their_dates.get_indexer(our_dates)


def _by_dates(panel: Panel) -> Iterator[tuple[np.ndarray, pd.Index]]:
    """The series whose rows have the same dates, and those dates."""
    offsets = np.broadcast_to(panel.clock.offsets, panel.series)
    for offset in np.unique(offsets):
        dates = panel.clock.dates(int(offset), int(offset) + panel.rows)
        yield np.flatnonzero(offsets == offset), dates.tz_convert(None) if dates.tz else dates


def _alike(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[our series, their series], from changes [row, series], over the rows that both have."""
    our_known, their_known = (~np.isnan(each) * 1.0 for each in (ours, theirs))
    ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
    count = np.maximum(our_known.T @ their_known, 1)
    our_sum, their_sum = ours.T @ their_known, our_known.T @ theirs
    covariance = ours.T @ theirs - our_sum * their_sum / count
    variances = (ours.T**2 @ their_known - our_sum**2 / count) * (our_known.T @ theirs**2 - their_sum**2 / count)
    changes = (ours.T != 0) * 1.0 @ (theirs != 0)
    return np.asarray(
        (covariance > _ALIKE * np.sqrt(variances.clip(0))) & (variances > 0) & (changes >= _FEWEST_CHANGES)
    )
