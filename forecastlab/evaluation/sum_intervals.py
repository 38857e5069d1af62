"""Quantiles for sums of forecasts, over steps or over series.

The sizes of the parts' errors and a guess at their correlation give each sum a first spread. The sum's own errors in
the backtest then scale that spread and give the interval its shape, so whatever dependence there is stays in.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecastlab.data.task import Task
from forecastlab.evaluation.adaptive_intervals import error_shape
from forecastlab.evaluation.known_errors import latest_updates
from forecastlab.evaluation.metrics import wants_mean
from forecastlab.evaluation.past_forecasts import PastForecasts

Adding = Callable[[np.ndarray], np.ndarray]  # [origin, step, series] -> [origin, step, sum]
_UPDATES = 12
_HALF_LIFE_HORIZONS, _LEAST_HALF_LIFE = 12, 100
_GUESS_WORTH, _OTHERS_WORTH = 1.5, 8.0  # in independent errors: of the first spread, and of all sums' for one
_LARGEST_RATIO = 6.0  # an error counts for at most this many times the usual
_MOST_SHAPE_CELLS = 60_000
# A sum within a few spreads of zero has skewed errors. The shape is learnt near each of these distances.
_DISTANCES = np.log([1.0, 4.0, 16.0])


class Summed(NamedTuple):
    """Each [origin, step, sum]."""

    mean: np.ndarray
    spread: np.ndarray  # the first guess at the absolute error

    @staticmethod
    def of(add: Adding, mean: np.ndarray, sizes: np.ndarray, correlation: np.ndarray) -> "Summed":
        """`correlation` [sum] is that between any two of its parts. A cell that is no part has mean and size 0."""
        apart, together = add(sizes**2), add(sizes) ** 2
        return Summed(add(mean), np.sqrt(apart + correlation * np.maximum(together - apart, 0)))


@dataclass(frozen=True, eq=False)
class SumCalibration:
    shift: np.ndarray  # [step, sum], in first spreads: a sum of medians lies off the sum's median
    factor: np.ndarray  # [step, sum]
    shapes: np.ndarray  # [distance from zero, level]

    def quantiles(self, sums: Summed) -> np.ndarray:
        """[origin, step, sum, level]"""
        centre, spread = sums.mean + self.shift * sums.spread, self.factor * sums.spread
        distance = _distance(centre, spread)
        shape = np.stack([np.interp(distance, _DISTANCES, of_level) for of_level in self.shapes.T], axis=-1)
        return centre[..., None] + spread[..., None] * shape


class SumLearner:
    """Holds the errors of some sums over a backtest, and gives the calibration that could be had at any row."""

    def __init__(self, past: PastForecasts, add: Adding, correlation: np.ndarray, task: Task, running: bool) -> None:
        """`running` says that each sum holds that of the step before it, and so is little new evidence."""
        self.past, self.task, self._add, self._correlation = past, task, add, correlation
        usable = past.scored & ~past.wild
        self._sums = Summed.of(add, past.mean * usable, past.sizes * usable, correlation)
        known = self._sums.spread > 0
        self._errors = add(past.errors * usable) / np.where(known, self._sums.spread, np.inf)

        steps = np.arange(1, task.horizon + 1)
        gaps = np.diff(past.origins, prepend=-task.horizon)[:, None]
        self._rows = past.origins[:, None] + steps  # [origin, step]: the first at which the error is known
        # Forecasts from close origins share their errors, the more the further they look.
        self._weights = np.minimum(gaps / steps, 1)[..., None] * known
        self._near = steps // 2, np.minimum(2 * steps, task.horizon)  # steps whose errors count for each
        self._step_worth = 1.0 if running else np.sqrt(self._near[1] - self._near[0])[:, None]
        self._cell_worth = task.horizon ** (-1.0 if running else -0.5) * known.shape[2] ** -0.2

        self._updated = latest_updates(past.origins, past.origins, _UPDATES) if len(past.origins) else past.origins
        self._standardised, self._distance, self._trust = (np.zeros(known.shape) for _ in range(3))
        for row in np.unique(self._updated):
            at, (shift, factor, trust) = self._updated == row, self._scale(row)
            self._standardised[at], self._trust[at] = (self._errors[at] - shift) / factor, trust
            spread = self._sums.spread[at]
            self._distance[at] = _distance(self._sums.mean[at] + shift * spread, factor * spread)

    def calibration(self, row: float = np.inf) -> SumCalibration:
        """From the errors known before that row."""
        shift, factor, _ = self._scale(row)
        weights = (self._faded(row) * self._trust * self._cell_worth).ravel()
        cells = np.flatnonzero(weights)
        if len(cells) > _MOST_SHAPE_CELLS:
            weights = weights * len(cells) / _MOST_SHAPE_CELLS
            cells = np.random.default_rng(0).choice(cells, _MOST_SHAPE_CELLS, replace=False)
        errors, distance = self._standardised.ravel()[cells], self._distance.ravel()[cells]
        shapes = []
        for nearness in np.eye(len(_DISTANCES)):
            own = weights[cells] * np.interp(distance, _DISTANCES, nearness)
            shapes.append(error_shape(errors[own > 0], own[own > 0], self.task, centred=wants_mean(self.task)))
        return SumCalibration(shift, factor, np.array(shapes))

    def held(self, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """[test origin, step, sum]: 1 where the sum of the scored cells lay inside its interval, 0 outside, or NaN.

        `finish` clips and rounds the quantiles, as for those that are delivered.
        """
        past, parts = self.past, [np.zeros((0, *self._errors.shape[1:]))]
        for row in np.unique(self._updated[past.tested]):
            at = past.tested & (self._updated == row)
            scored = past.scored[at]
            sums = Summed.of(self._add, past.mean[at] * scored, past.sizes[at] * scored, self._correlation)
            quantiles, actual = finish(self.calibration(row).quantiles(sums)), self._add(np.nan_to_num(past.actual[at]))
            inside = (quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])
            parts.append(np.where(self._add(scored) > 0, inside, np.nan))
        return np.concatenate(parts)

    def _faded(self, row: float) -> np.ndarray:
        known = self._rows <= row
        age = np.maximum(self._rows.max(initial=0, where=known) - self._rows, 0)
        half_life = max(_HALF_LIFE_HORIZONS * self.task.horizon, _LEAST_HALF_LIFE)
        return self._weights * (known * 0.5 ** (age / half_life))[..., None]

    def _scale(self, row: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The shift and the factor [step, sum], and how far [step, 1] they rest on errors and not on the guess."""
        weights = self._faded(row)
        count = self._around(weights.sum(axis=0))
        own = count * self._step_worth
        # Sums share their hard times, so many of them count for less than as much more time.
        together = own.sum(axis=1, keepdims=True) / np.sqrt(np.maximum((own > 0).sum(axis=1, keepdims=True), 1))
        trust, own_trust = together / (together + _GUESS_WORTH), own / (own + _OTHERS_WORTH)

        def means(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Over all sums [step, 1], and of each [step, sum]."""
            total = self._around(np.einsum("oks,oks->ks", weights, values))
            of_all = total.sum(axis=1, keepdims=True) / (count.sum(axis=1, keepdims=True) + 1e-12)
            return of_all, total / (count + 1e-12)

        most = _LARGEST_RATIO * means(abs(self._errors))[0]
        errors, shift = self._errors.clip(-most, most), np.zeros(count.shape)
        if not wants_mean(self.task):
            of_all, of_each = means(errors)
            shift = trust * of_all + own_trust * (of_each - trust * of_all)
        of_all, of_each = means(abs(errors - shift))
        usual = np.maximum(of_all, 1e-6) ** trust
        return shift, usual + own_trust * (of_each - usual), trust

    def _around(self, values: np.ndarray) -> np.ndarray:
        """[step, sum]: the mean over the steps from half to twice as far ahead."""
        sums, (low, high) = np.pad(values.cumsum(axis=0), ((1, 0), (0, 0))), self._near
        return np.maximum(high - low, 1)[:, None] ** -1.0 * (sums[high] - sums[low])


def finished(quantiles: np.ndarray, never_negative: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Clipped at zero and rounded, for the sums [sum] that are so."""
    quantiles = np.maximum(quantiles, np.where(never_negative, 0, -np.inf)[:, None])
    return np.where(counts[:, None], quantiles.round() + 0.0, quantiles)


def _distance(centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.log(abs(centre) / np.where(spread > 0, spread, np.inf) + 1e-9)
