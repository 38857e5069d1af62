"""Warnings about a target that was read as told, and probably not as meant."""

from collections.abc import Iterator

import numpy as np

from forecastlab.data.clock import Clock
from forecastlab.data.panel import first_true
from forecastlab.data.table.detect.settings import TableSettings

_SENTINELS = (-99, -99.9, -200, -999, -999.9, -9999, -99999, 9999, 99999, 999999)


def target_warnings(target: np.ndarray, clock: Clock, marked: int, settings: TableSettings) -> Iterator[str]:
    """`marked` counts the gaps that data.missing explains."""
    observed = ~np.isnan(target)
    values = target.ravel() if observed.all() else target[observed]
    low, high = values.min(), values.max()
    for extreme in {low, high}.intersection(_SENTINELS):
        rest = values[values != extreme]
        if len(rest) and abs(rest - extreme).min() > 0.4 * abs(extreme):
            yield (
                f"{len(values) - len(rest):,} values are {extreme:g}, far from all others. If that marks a missing "
                f"reading, set data.missing={extreme:g}."
            )
    if len(values) == target.size:
        return
    after = first_true(observed[::-1])
    spans = np.maximum(len(target) - after - first_true(observed), 0).sum()
    gaps = max(0, int(spans) - len(values) - marked)
    counts = values.all() and np.mean(values > 0) > 0.95 and (values == np.round(values)).all()
    if gaps and counts and settings.gaps != "zero":
        yield (
            f"The target looks like a count, with {gaps:,} gaps and no zero. If a missing row means that there was "
            "none, set data.gaps=zero: otherwise every forecast is too high."
        )
    elif gaps > 0.6 * spans:
        yield f"{gaps / spans:.0%} of the steps have no value. If the data is coarser than that, set data.freq."
    rows = np.flatnonzero(observed.any(axis=1))
    if len(rows) > 1 and (apart := np.diff(rows)).max() > max(20, 0.1 * len(target)):
        before, then = (clock.label(rows[apart.argmax() + side]) for side in (0, 1))
        yield f"No series has a value between {before} and {then}. Check that neither is mistyped."
    if settings.align == "calendar" and np.mean(after > 0.1 * len(target)) >= 0.4:
        yield "Many series end long before the last. To test and forecast each from its own end, set data.align=end."
