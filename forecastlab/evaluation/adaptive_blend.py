"""Blend weights that move from origin to origin and differ by series, from the errors known at each origin.

The panel's weights start as a robust combination, and move to the best-fitting ones as evidence grows. Each series
then tilts them by its own errors: a little for small differences, and wholly where a member clearly fails.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.guard import guarded
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.blending import weights_by_step
from forecastlab.evaluation.known_errors import CellSample, fading_sums, latest_updates
from forecastlab.evaluation.metrics import Scorer, wants_mean

_MOST_CELLS = 20_000
_UPDATES = 8  # of the panel's weights
_BLOCKS = 12  # of time, which are resampled
_SHORTEST_STRETCH = 4  # rows; evidence is counted in horizons, or in these
_MEMORY_HORIZONS = (5.0, 0.1)  # the half-lives of the slow memory and of the fast one
_LEAST_MEMORY_ROWS = (30, 1)
_ROBUST_POWER = 8.0  # the robust weights are proportional to each member's error to minus this power
_EVIDENCE_FOR_FIT = 30.0  # horizons times the root of the number of series, at which fitted weights count half
_SERIES_POWER, _EVIDENCE_FOR_SERIES = 3.0, 4.0  # the same two for a series' own errors
_VOTE_SHARE = 0.5  # the weight, beside 1 for the fit, of the mean of all series' own robust weights
# A member fails where its error is this many times the best one's: over the slow memory, and over the fast one.
_SLOW_FAILURE, _FAST_FAILURE = 1.7, 1.5
_FAILURE_POWER, _FAST_POWER = 8.0, 20.0  # how fast its weight then falls, over each
# On long series a pretrained model's errors count less: it chose nothing on the validation rows, and never goes stale.
_LONG_ROWS, _PRETRAINED_CREDIT = 365, 0.9
# A member is dropped below the first weight on average, unless a series gives it the second.
_NEGLIGIBLE, _NOTABLE = 0.02, 0.15


@dataclass(frozen=True, eq=False)
class AdaptiveWeights:
    """A member's weight in a cell is the product of its two factors, over the sum of all members' products."""

    by_step: np.ndarray  # [origin, step, member]: the panel's weights
    by_series: np.ndarray  # [origin, series or 1, member]

    def __getitem__(self, origins: slice | np.ndarray) -> "AdaptiveWeights":
        return AdaptiveWeights(self.by_step[origins], self.by_series[origins])

    @property
    def in_use(self) -> np.ndarray:
        """[member]"""
        return np.asarray(self.by_step.any(axis=(0, 1)))

    def shares(self) -> np.ndarray:
        """[origin, series, member]: the weights at an average step."""
        products = self.by_step.mean(axis=1, keepdims=True) * self.by_series
        return products / products.sum(axis=-1, keepdims=True)

    def by_member(self) -> Iterator[np.ndarray]:
        """Each member's weights [origin, step, series] in turn."""
        total = self.by_step @ self.by_series.swapaxes(1, 2)
        for member in range(self.by_step.shape[-1]):
            yield self.by_step[:, :, None, member] * self.by_series[:, None, :, member] / total


@dataclass(frozen=True, eq=False)
class BlendEvidence:
    """All that decides the weights at some origins. A saved blend keeps that of the data's end, and adds to it."""

    panel_weights: np.ndarray  # [origin, step, member]
    panel_loss: np.ndarray  # [origin, member]: the logarithm of its error over the best member's
    # Fading sums over the slow and the fast memory.
    losses: np.ndarray  # [origin, memory, series, member]
    rows: np.ndarray  # [origin, memory, series]

    def __getitem__(self, origins: slice | np.ndarray) -> "BlendEvidence":
        return BlendEvidence(*(values[origins] for values in vars(self).values()))

    def of_members(self, kept: np.ndarray) -> "BlendEvidence":
        loss = self.panel_loss[:, kept]
        loss = loss - loss.min(axis=-1, keepdims=True)
        return BlendEvidence(self.panel_weights[..., kept], loss, self.losses[..., kept], self.rows)

    def weights(self, task: Task) -> AdaptiveWeights:
        slow, fast = self._sizes(task)
        horizons = self.rows[:, 0, :, None] / _stretch(task)  # [origin, series, 1]: each series' evidence
        trust = horizons / (horizons + _EVIDENCE_FOR_SERIES)

        # The series' votes keep a member that is best for many of them, however badly it fails on a few.
        usual_best = slow.min(axis=-1, keepdims=True)
        robust = (slow / usual_best) ** -_ROBUST_POWER
        votes = (trust * robust / robust.sum(axis=-1, keepdims=True)).mean(axis=1)
        by_step = self.panel_weights + _VOTE_SHARE * votes[:, None]

        overall = np.log(slow / usual_best)
        lasting = _SERIES_POWER * trust * (overall - self.panel_loss[:, None])
        lasting += _FAILURE_POWER * horizons / (horizons + 1) * np.maximum(overall - np.log(_SLOW_FAILURE), 0)
        # A few lucky hits must not make the others look broken, so an error below the usual is only half believed.
        recent_best = fast.min(axis=-1, keepdims=True)
        lately = np.log(fast / np.sqrt(recent_best * np.maximum(recent_best, usual_best)))
        passing = _FAST_POWER * np.maximum(lately - np.log(_FAST_FAILURE), 0)

        # A member that is dropped at the data's end need not be refitted, stored or run. One that has only just failed
        # is kept, since it may be the best again on newer data.
        by_series = _factors(lasting + passing)
        needed = _needed(by_step, by_series) | _needed(by_step, _factors(lasting))
        return AdaptiveWeights(by_step * needed[:, None], by_series)

    def _sizes(self, task: Task) -> np.ndarray:
        """[memory, origin, series, member]: the mean absolute or root mean squared error, never quite zero."""
        size = (self.losses / np.maximum(self.rows, 1e-300)[..., None]) ** (1 / _power(task))
        size += 0.01 * np.median(size, axis=-1, keepdims=True) + 1e-6 * size.max(axis=-1, keepdims=True) + 1e-150
        return size.swapaxes(0, 1)


def _factors(penalty: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(penalty - penalty.min(axis=-1, keepdims=True), 200))


def _needed(by_step: np.ndarray, by_series: np.ndarray) -> np.ndarray:
    """[origin, member]"""
    shares = AdaptiveWeights(by_step, by_series).shares()
    mean = shares.mean(axis=1)
    return (mean >= np.minimum(_NEGLIGIBLE, mean.max(axis=-1, keepdims=True))) | (shares.max(axis=1) >= _NOTABLE)


def _power(task: Task) -> int:
    return 2 if wants_mean(task) else 1


def _stretch(task: Task) -> int:
    return max(task.horizon, _SHORTEST_STRETCH)


class _PanelWeights(NamedTuple):
    by_step: np.ndarray  # [step, member]
    loss: np.ndarray  # [member]


class AdaptiveBlender:
    """Takes the members' forecasts one at a time, and keeps only a sample of their errors and sums by series."""

    def __init__(self, panel: Panel, task: Task, origins: np.ndarray, at: np.ndarray) -> None:
        """Members forecast from `origins`, and weights are wanted at the rows `at`. Both ascend."""
        panel = guarded(panel, task, task.train_end)
        self.task, self.origins, self.at = task, origins, at
        self._half_lives = np.maximum(np.array(_MEMORY_HORIZONS) * task.horizon, _LEAST_MEMORY_ROWS)
        self._actual = panel.actuals(origins, task.horizon)
        self._cells = CellSample.draw(origins, task.horizon, panel.series, _MOST_CELLS)
        # Each series counts in units of its own naive error, so that a large one does not choose for the others.
        unit = Scorer(panel, task).naive_error(origins)
        unit = np.where(unit > 0, unit, 0.1 * abs(panel.filled[origins - 1]))[self._cells.place, self._cells.series]
        self._unit = np.where(unit > 0, unit, np.nan)
        self._rows = self._known_sums(~np.isnan(self._actual) & (panel.first_observed < origins[:, None])[:, None])
        self._samples: list[np.ndarray] = []
        self._losses: list[np.ndarray] = []

    def add(self, mean: np.ndarray, pretrained: bool = False) -> None:
        """One member's forecasts [origin, step, series]."""
        error = mean - self._actual
        if pretrained and self.task.train_end >= _LONG_ROWS:
            error *= _PRETRAINED_CREDIT
        self._samples.append(self._cells.of(error) / self._unit)
        self._losses.append(self._known_sums(np.nan_to_num(abs(error) ** _power(self.task))))

    def evidence(self, prior: np.ndarray) -> BlendEvidence:
        """The weights `prior` [member] hold until an error is known."""
        errors, updated = np.stack(self._samples, axis=1), latest_updates(self.origins, self.at, _UPDATES)
        at_update = {row: self._panel_weights(errors, row, prior) for row in np.unique(updated)}
        by_step, loss = map(np.stack, zip(*(at_update[row] for row in updated), strict=True))
        return BlendEvidence(by_step, loss, np.stack(self._losses, axis=-1), self._rows)

    def added_to(self, earlier: BlendEvidence, row: int) -> BlendEvidence:
        """The evidence as of that one row, faded, with the errors since. The panel's weights stay."""
        left = 0.5 ** (np.maximum(self.at - row, 0)[:, None] / self._half_lives)[..., None]  # [at, memory, 1]
        repeated = earlier[np.zeros(len(self.at), int)]
        losses = left[..., None] * earlier.losses + np.stack(self._losses, axis=-1)
        return replace(repeated, losses=losses, rows=left * earlier.rows + self._rows)

    def _known_sums(self, values: np.ndarray) -> np.ndarray:
        """[at, memory, series]"""
        return np.stack([fading_sums(values, self.origins, self.at, life) for life in self._half_lives], axis=1)

    def _panel_weights(self, errors: np.ndarray, row: int, prior: np.ndarray) -> _PanelWeights:
        cells, horizon, power = self._cells, self.task.horizon, _power(self.task)
        known = (cells.row < row) & ~np.isnan(errors).any(axis=1)
        if not errors[known].any():
            return _PanelWeights(np.tile(prior / prior.sum() + 1e-9, (horizon, 1)), np.zeros(len(prior)))
        weight = cells.weight[known] * 0.5 ** ((cells.row[known].max() - cells.row[known]) / self._half_lives[0])
        errors = _without_extremes(errors[known]) * (weight ** (1 / power))[:, None]
        size = (abs(errors) ** power).sum(axis=0) ** (1 / power)
        size += 1e-6 * size.max()
        loss = np.log(size / size.min())
        robust = np.exp(-_ROBUST_POWER * loss)

        # Series share their hard days, so many of them count for less than as much more time.
        evidence = weight.sum() / _stretch(self.task) / np.sqrt(len(np.unique(cells.series[known])))
        first = cells.row[known].min()
        block = (cells.row[known] - first) * _BLOCKS // (row - first)
        fitted = weights_by_step(errors, block, cells.step[known], horizon, wants_mean(self.task), 1 / evidence)
        trust = evidence / (evidence + _EVIDENCE_FOR_FIT)
        # No weight is quite zero, so that a series can still turn to a member that fails on the others.
        return _PanelWeights(trust * fitted + (1 - trust) * robust / robust.sum() + 1e-9, loss)


def _without_extremes(errors: np.ndarray) -> np.ndarray:
    """[cell, member]. Cells in which most members are far off are scaled down, so that a few cannot decide."""
    typical = np.median(abs(errors), axis=1)
    limit = 10 * np.quantile(typical, 0.9)
    if not limit:
        return errors
    return errors * (limit / np.maximum(typical, limit))[:, None]


def finished_blend(blend: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
    """The median of counts is a whole number, which a weighted mean of medians is not."""
    if wants_mean(task):
        return blend
    counts = (panel.first_fractional >= origins[:, None])[:, None]
    return Forecast(np.where(counts, blend.mean.round(), blend.mean), blend.quantiles)
