"""Is the difference between two scores real? A Diebold-Mariano test, joined with the variance over seeds.

The variance over time is the equal-weighted cosine estimate: the mean square of the slowest cosine waves in the loss
difference, scaled up by what dependence takes from them. With k waves the statistic follows Student's t on k degrees of
freedom, which is the small-sample correction.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from forecastlab.evaluation.metrics import Sums, metric, needed
from forecastlab.messages.studies import TooFewOrigins

Verdict = Literal["better", "worse", "cannot tell"]
ALPHA = 0.05
_MOST_UNITS = 2000  # beyond this, neighbours are merged, so that no later step grows with the backtest
_FEWEST_ORIGINS, _FEWEST_HORIZONS, _FEWEST_SERIES = 12, 3, 20
_FEWEST_WAVES = 2
_SEED_INFLATION = 4.0  # three seeds often understate their variance, so the degrees of freedom allow for this factor
_ROUNDING = 1e-7  # scores closer than this, relatively, are the same forecasts stored twice


@dataclass(frozen=True, eq=False)
class Pairing:
    """The units over which the losses of one task are paired."""

    axis: str  # origin, or series where there is one origin
    scored: np.ndarray  # the positions on that axis that have a scored cell
    overlap: int = 1  # how many neighbouring origins share a target row

    @staticmethod
    def of(origin_cells: np.ndarray, series_cells: np.ndarray, overlap: int) -> "Pairing":
        origins, series = np.flatnonzero(origin_cells), np.flatnonzero(series_cells)
        if len(origins) == 1 and len(series) >= _FEWEST_SERIES:
            return Pairing("series", series)
        return Pairing("origin", origins, overlap)

    @property
    def obstacle(self) -> TooFewOrigins | None:
        """Why no test is possible."""
        count, needed = len(self.scored), max(_FEWEST_ORIGINS, _FEWEST_HORIZONS * self.overlap)
        if self.axis == "series" or count >= needed:
            return None
        return TooFewOrigins(count, needed, overlapping=needed > _FEWEST_ORIGINS)

    @property
    def merged(self) -> int:
        """How many neighbours make one unit."""
        return -(-len(self.scored) // _MOST_UNITS)

    def units(self, sums: Sums) -> dict[str, np.ndarray]:
        """Sums along the axis -> sums by unit."""
        count = len(self.scored)
        starts = np.linspace(0, count, count // self.merged, endpoint=False).astype(int)
        return {name: np.add.reduceat(values[self.scored], starts) for name, values in sums.items()}

    def damping(self, series: np.ndarray) -> np.ndarray:
        """[wave]: the share of the long-run variance that each of the slow cosine waves of `series` [unit] should hold.

        Overlap acts as a moving sum, and what correlation outlasts it as a first-order autoregression.
        """
        count = len(series)
        if self.axis == "series":
            return np.ones(count - 1)
        span, lag = max(1, self.overlap / self.merged), -(-self.overlap // self.merged)
        carried = 1e-9
        if (lagged := series[lag:] @ series[:-lag]) > 0:
            carried = lagged / (series @ series)
            carried = min(0.999, carried + (1 + 3 * carried) / count)  # a sample understates it by that much
        # Only waves that are damped little: up to two thirds of the frequency at which half the power is lost.
        most = min(0.4 * count ** (2 / 3), count / span, -count * math.log(carried) / lag / (1.5 * math.pi))
        turns = np.arange(1, max(_FEWEST_WAVES, int(most)) + 1) / (2 * count)  # in one unit
        by_overlap = (np.sinc(turns * span) / np.sinc(turns)) ** 2
        return by_overlap * (1 - carried) ** 2 / (1 + carried**2 - 2 * carried * np.cos(2 * np.pi * turns * lag))


@dataclass(frozen=True, eq=False)
class SeedLosses:
    """One candidate's test losses, for each of its seeds."""

    metric: str
    sums: Sums  # each [seed, unit]

    @staticmethod
    def of(name: str, pairing: Pairing, seeds: list[Sums]) -> "SeedLosses":
        units = [pairing.units(needed(name, sums)) for sums in seeds]
        return SeedLosses(name, {loss: np.stack([sums[loss] for sums in units]) for loss in units[0]})

    @cached_property
    def scores(self) -> np.ndarray:
        """[seed]"""
        return metric(self.metric, {loss: values.sum(axis=1) for loss, values in self.sums.items()})

    @cached_property
    def score(self) -> float:
        return float(self.scores.mean())

    @cached_property
    def influence(self) -> np.ndarray:
        """[unit]: centred jackknife values, whose mean varies as the score does, whatever the metric's formula."""
        without = metric(self.metric, {k: v.sum(axis=1, keepdims=True) - v for k, v in self.sums.items()}).mean(axis=0)
        return (len(without) - 1) * (without.mean() - without)

    @cached_property
    def cosines(self) -> np.ndarray:
        """The influence's cosine coefficients, slowest first."""
        return dct(self.influence, norm="ortho")[1:]


class Difference(NamedTuple):
    """The first score minus the second, with its 95% interval. NaN where no test is possible."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def compare(a: SeedLosses, b: SeedLosses, pairing: Pairing, paired_seeds: bool = False) -> Difference:
    """`paired_seeds` says that the two started from the same draws, seed by seed."""
    value = a.score - b.score
    if pairing.obstacle:
        return Difference(value)
    damping = pairing.damping(a.influence - b.influence)
    waves = len(damping)
    slow = a.cosines[:waves] - b.cosines[:waves]
    over_time = float(slow @ slow / damping.sum()) / len(a.influence)
    samples = [a.scores - b.scores] if paired_seeds else [a.scores, b.scores]
    over_seeds = [(float(s.var(ddof=1)) / len(s), len(s) - 1) for s in samples if len(s) > 1]
    variance = over_time + sum(part for part, _ in over_seeds)
    if not math.isfinite(variance):
        return Difference(value)
    negligible = abs(value) <= _ROUNDING * abs(a.score)
    if not variance:
        return Difference(value, value, value, float(negligible))

    # Welch and Satterthwaite's degrees of freedom, never more than those of the plain formula.
    freedom = min(
        _freedom([(over_time, waves), *((weight * part, df) for part, df in over_seeds)])
        for weight in (1, _SEED_INFLATION)
    )
    error = math.sqrt(variance)
    half_width = error * float(stdtrit(freedom, 1 - ALPHA / 2))
    p = 1.0 if negligible else 2 * float(stdtr(freedom, -abs(value) / error))
    return Difference(value, value - half_width, value + half_width, p)


def _freedom(parts: list[tuple[float, int]]) -> float:
    total = sum(variance for variance, _ in parts)
    return 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. NaN stays, and is no member of the family."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def verdict(difference: float, p: float) -> Verdict:
    """Of the first against the second, for a score where lower is better."""
    if math.isnan(p) or p >= ALPHA:
        return "cannot tell"
    return "better" if difference < 0 else "worse"
