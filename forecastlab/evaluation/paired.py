"""Is the difference between two scores real? A Diebold-Mariano test, joined with the variance over seeds.

The variance over time is the equal-weighted cosine estimate: the mean square of the slowest cosine waves in the loss
difference, scaled up by what dependence takes from them. With k waves the statistic follows Student's t on k degrees of
freedom, which is the small-sample correction.

Where origins are too few for that, many series take their place. And one error may be so many times the other that no
dependence explains it, however little data there is.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import fdtr, stdtr, stdtrit

from forecastlab.evaluation.common_shock import common_errors, common_variance
from forecastlab.evaluation.metrics import Sums, metric, needed
from forecastlab.messages.studies import TooFewOrigins

Verdict = Literal["better", "worse", "cannot tell"]
ALPHA = 0.05
_MOST_UNITS = 2000  # beyond this, neighbours are merged, so that no later step grows with the backtest
# A test over time needs so many origins, and they must span so many horizons. Otherwise the losses are paired over
# series, if there are enough of those.
_FEWEST_ORIGINS, _FEWEST_HORIZONS, _FEWEST_SERIES = 12, 3, 20
_FEWEST_WAVES = 2
_DRAWS_OF_MANY_SERIES = 5  # benchmarks/calibration.py measures the false verdicts that this allows
_UNEVEN_SHOCK = 1.5  # the mean over series understates a shock that hits some harder than others
_FEWEST_EXACT_CELLS = 12  # on counts, fewer cells than this are hit exactly by luck
_SEED_INFLATION = 4.0  # three seeds often understate their variance, so the degrees of freedom allow for this factor
_ROUNDING = 1e-7  # scores closer than this, relatively, are the same forecasts stored twice


@dataclass(frozen=True, eq=False)
class Pairing:
    """The units over which the losses of one task are paired."""

    axis: str  # origin, or series where origins are too few
    scored: np.ndarray  # the positions on that axis that have a scored cell
    overlap: int = 1  # how many neighbouring origins share a target row
    stretches: float = 1.0  # how many horizons the scored origins cover
    cells: int = 0
    rows: np.ndarray | None = None  # [origin, step]: each cell's target row, for a pairing over series

    @staticmethod
    def of(
        origin_cells: np.ndarray, series_cells: np.ndarray, overlap: int, rows: np.ndarray | None = None
    ) -> "Pairing":
        origins, series = np.flatnonzero(origin_cells), np.flatnonzero(series_cells)
        stretches = 1 + (len(origins) - 1) / overlap
        over_time = Pairing("origin", origins, overlap, stretches, int(origin_cells.sum()))
        if over_time.obstacle and len(series) >= _FEWEST_SERIES:
            return replace(over_time, axis="series", scored=series, rows=rows)
        return over_time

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

        There are at most 0.5 n^(2/3) waves for n units, and at most one for each horizon. Autocorrelation that outlasts
        the overlap leaves fewer, down to _FEWEST_WAVES.
        """
        count = len(series)
        if self.axis == "series":
            return np.ones(count - 1)
        carried = self._carried(series)
        most = min(0.5 * count ** (2 / 3), count / self._span, self.undamped_waves(count, carried))
        turns = np.arange(1, max(_FEWEST_WAVES, int(most)) + 1) / (2 * count)  # in one unit
        by_overlap = (np.sinc(turns * self._span) / np.sinc(turns)) ** 2
        angles = 2 * np.pi * turns * self.lag
        return by_overlap * (1 - carried) ** 2 / (1 + carried**2 - 2 * carried * np.cos(angles))

    def freedom(self, series: np.ndarray) -> float:
        """One degree for each wave, but down to one in all where even the slowest two are damped much."""
        waves = len(self.damping(series))
        if self.axis == "series":
            return waves
        return min(waves, max(1.0, self.undamped_waves(len(series), self._carried(series))))

    @property
    def _span(self) -> float:
        """The overlap in units."""
        return max(1, self.overlap / self.merged)

    @property
    def lag(self) -> int:
        """How many units apart two must be to share no target row."""
        return math.ceil(self._span)

    def _carried(self, series: np.ndarray) -> float:
        """The correlation that outlasts the overlap: the larger of two estimates, since a short sample hides it."""
        count, power = len(series), float(series @ series)
        if not power > 0:
            return 1e-9
        shortness = min(1.0, 30 / count)
        direct = float(series[self.lag :] @ series[: -self.lag]) / power
        if direct > 0:
            direct += (1 + 3 * direct) / count * (1 + shortness)  # a sample understates it by about that much
        # A few horizons say little about origins a horizon apart. But overlap alone leaves neighbours a roughness of
        # about 1 / span, so a series that is much smoother must carry more. The constants are set by simulation.
        roughness = float(np.mean(np.diff(series) ** 2)) / (2 * power / count)
        from_smoothness = 1 - 1.5 * roughness * self._span + 0.27 * shortness
        return min(0.999, max(1e-9, direct, from_smoothness))

    def undamped_waves(self, count: int, carried: float) -> float:
        """Those up to two thirds of the frequency at which half the power is lost."""
        return -count * math.log(carried) / self.lag / (1.5 * math.pi)


@dataclass(frozen=True, eq=False)
class SeedLosses:
    """One candidate's test losses, for each of its seeds."""

    metric: str
    sums: Sums  # each [seed, unit]
    common: np.ndarray | None = None  # [origin, step]: what the series miss together, in the units of `size`
    validation: float = math.nan  # its score on the period before

    @staticmethod
    def of(name: str, pairing: Pairing, seeds: Sequence[Sums]) -> "SeedLosses":
        units = [pairing.units(needed(name, sums)) for sums in seeds]
        return SeedLosses(name, {loss: np.stack([sums[loss] for sums in units]) for loss in units[0]})

    def with_common_errors(self, errors: Iterable[np.ndarray], by_series: Sums) -> "SeedLosses":
        """For a pairing over series. Each seed's errors are [origin, step, series], and `by_series` is one seed's."""
        loss, _ = needed(self.metric, by_series).values()
        weights = np.sqrt(loss) if self.metric in ("rmse", "mse") else loss
        return replace(self, common=self.size * np.mean([common_errors(seed, weights) for seed in errors], axis=0))

    @cached_property
    def sizes(self) -> np.ndarray:
        """[seed]: the scores, on a scale that doubles when the errors do."""
        return np.sqrt(self.scores) if self.metric == "mse" else self.scores

    @property
    def size(self) -> float:
        return float(self.sizes.mean())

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
    """The first score minus the second, with its 95% interval. NaN where no test is possible.

    Where only `ratio_bound` tells the two apart, there is a p-value but no interval.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def compare(a: SeedLosses, b: SeedLosses, pairing: Pairing, paired_seeds: bool = False) -> Difference:
    """`paired_seeds` says that the two started from the same draws, seed by seed."""
    tested, bound = _paired_test(a, b, pairing, paired_seeds), ratio_bound(a, b, pairing)
    if math.isnan(bound):
        return tested
    if tested.p < ALPHA:
        return tested._replace(p=min(tested.p, bound))
    return Difference(tested.value, p=bound)


def _paired_test(a: SeedLosses, b: SeedLosses, pairing: Pairing, paired_seeds: bool) -> Difference:
    value = a.score - b.score
    if pairing.obstacle:
        return Difference(value)
    influence = a.influence - b.influence
    damping = pairing.damping(influence)
    slow = a.cosines[: len(damping)] - b.cosines[: len(damping)]
    over_units = float(slow @ slow / damping.sum()) / len(influence)
    samples = [a.scores - b.scores] if paired_seeds else [a.scores, b.scores]
    over_seeds = [(float(s.var(ddof=1)) / len(s), len(s) - 1) for s in samples if len(s) > 1]
    variance = over_units + sum(part for part, _ in over_seeds)
    if not math.isfinite(variance):
        return Difference(value)
    negligible = abs(value) <= _ROUNDING * abs(a.score)
    if negligible and not variance:
        return Difference(value, value, value, 1.0)
    if not variance:  # every unit differs by the same amount, which may still be one common shock
        variance = over_units = (_ROUNDING * value) ** 2

    # Welch and Satterthwaite's degrees of freedom, never more than those of the plain formula.
    waves = pairing.freedom(influence)
    freedom = min(
        _freedom([(over_units, waves), *((weight * part, df) for part, df in over_seeds)])
        for weight in (1, _SEED_INFLATION)
    )
    if waves <= _FEWEST_WAVES:  # the variance over time is then a guess, which the seeds must not make look firmer
        freedom = min(freedom, waves)
    # A common shock is either one more source of variance, or its part of the difference is not believed at all.
    # Each way is cautious enough alone, so the one that leaves more evidence counts.
    shared_part, shared_variance = _shared_by_series(a, b, pairing)
    error, widened = math.sqrt(variance), math.sqrt(variance + shared_variance)
    quantile = float(stdtrit(freedom, 1 - ALPHA / 2))
    half_width = min(quantile * widened, quantile * error + abs(shared_part))
    t = max(abs(value) / widened, (abs(value) - abs(shared_part)) / error)
    p = 1.0 if negligible else 2 * float(stdtr(freedom, -t))
    return Difference(value, value - half_width, value + half_width, p)


def _shared_by_series(a: SeedLosses, b: SeedLosses, pairing: Pairing) -> tuple[float, float]:
    """The part of the difference in score that is due to shocks common to the series, and its variance."""
    if a.common is None or b.common is None or pairing.rows is None:
        return 0.0, 0.0
    per_square = 1.0 if a.metric == "mse" else 1 / (a.size + b.size)  # from a difference of squares to one of scores
    part = per_square * float(np.mean(a.common**2 - b.common**2))
    without_shock = (a.score - b.score) / len(pairing.scored)  # the mean of independent series holds this much too
    variance = per_square**2 * common_variance(a.common, b.common, pairing.rows)
    return _UNEVEN_SHOCK * (part - without_shock), _UNEVEN_SHOCK * variance


def ratio_bound(a: SeedLosses, b: SeedLosses, pairing: Pairing) -> float:
    """A p-value from the ratio of the two errors alone, or NaN where it is not below ALPHA.

    At worst, all of a model's errors are one random draw, and the squared ratio follows F on 1 and 1 degrees of
    freedom: it takes a ratio of 25. It takes 6 where there are two draws: in twelve horizons, or in a test period and a
    validation period that both show the ratio. Where many series miss independently, the better model's small error
    cannot be one lucky draw, so the two periods count for more, down to a ratio of 2.2.

    If each period's errors really are one draw, simulation gives 6.5% false verdicts for independent periods, and 11%
    for periods correlated at 0.95.
    """
    better, worse = (a, b) if a.score < b.score else (b, a)
    small, large = better.sizes.max(), worse.sizes.min()  # the two seeds that are closest
    if not small < large or (small <= _ROUNDING * large and pairing.cells < _FEWEST_EXACT_CELLS):
        return math.nan
    draws = min(2.0, max(1.0, math.sqrt(pairing.stretches / _FEWEST_HORIZONS)))
    squared_ratio = (small / large) ** 2
    p = 2 * float(fdtr(draws, draws, squared_ratio))
    if better.validation < worse.validation:
        earlier = (better.validation / worse.validation) ** (1 if a.metric == "mse" else 2)
        shared = 1.0 if better.common is None or not better.size else np.mean(better.common**2) / better.size**2
        draws = 2 + _DRAWS_OF_MANY_SERIES * max(0.0, 1 - float(shared))
        p = min(p, 2 * float(fdtr(draws, draws, max(squared_ratio, earlier))))
    return p if p < ALPHA else math.nan


def _freedom(parts: list[tuple[float, float]]) -> float:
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
