"""Find the positions in the month at which series depart from their usual level, and measure by how much.

Values are [day, column], with NaN for gaps. A column is a series, or one hour of its days.
"""

from typing import NamedTuple

import numpy as np

from forecastlab.features.adjusting import taken_out
from forecastlab.features.decomposition import mean_of

_NEIGHBOURS = (7, 14, 21)  # days on each side; four weeks would often be the same position of another month
_MOST_POSITIONS = 31
_BACKFIT_SHARES = (0.5, 0.25, 0.0)  # of a column's largest effect: in each round, smaller ones stay in the baseline
_DAYS_A_MONTH = 365.25 / 12
_CHANCE = 0.02  # the family-wise error rate: that noise passes for an effect anywhere in the panel
_CLIP = 2.5  # standard deviations: no single month may carry a test
_CLEAR = 4.0  # standard errors: an effect this clear is not shrunk
_LEAST_NOISE = 1e-3  # of the level
_SHIFT_ADVANTAGE = 2.0  # in squared error; otherwise a factor is taken, since it grows with the series


class MonthFit(NamedTuple):
    effects: np.ndarray  # [position, column]: shares of the level, or of `unit`
    unit: np.ndarray  # [column]: of a shift; 0 where it is multiplied

    def at(self, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """marks [day, position] -> the factor and the shift, each [day, column]."""
        effect = marks @ self.effects
        return np.where(self.unit > 0, 1, np.maximum(1 + effect, 0)), self.unit * effect


def choose_positions(values: np.ndarray, marks: np.ndarray) -> list[int]:
    """Forward selection among the positions that `marks` [day, position] holds."""
    chosen: list[int] = []
    level = _level(values)
    baseline = _baseline(values)
    residuals = values - baseline
    while len(chosen) < _MOST_POSITIONS:
        strength = _strength(residuals / level, marks)
        strength[chosen] = 0
        if not strength.any():
            break
        chosen.append(int(strength.argmax()))
        factor, shift = _regress(values, baseline, marks[:, chosen]).at(marks[:, chosen])
        baseline = _baseline(taken_out(values, factor, shift))
        residuals = values - (baseline * factor + shift)
    return chosen


def fit_positions(values: np.ndarray, marks: np.ndarray) -> MonthFit:
    """By backfitting, since the days that give the baseline may have effects themselves."""
    fit = _regress(values, _baseline(values), marks)
    for share in _BACKFIT_SHARES:
        # A peak raises its neighbours' baseline, so they seem to dip. So the largest effects go first.
        large = abs(fit.effects) >= share * abs(fit.effects).max(axis=0)
        factor, shift = MonthFit(fit.effects * large, fit.unit).at(marks)
        fit = _regress(values, _baseline(taken_out(values, factor, shift)), marks)
    return fit


def _level(values: np.ndarray) -> np.ndarray:
    level = mean_of(abs(values), axis=0)
    return np.where(level > 0, level, 1)


def _baseline(values: np.ndarray) -> np.ndarray:
    """The mean of the same weekday in the weeks around each day. Pairs from both sides cancel a trend."""
    total, pairs = np.zeros(values.shape), np.zeros(values.shape, np.int8)
    for lag in (lag for lag in _NEIGHBOURS if 2 * lag < len(values)):
        both = values[: -2 * lag] + values[2 * lag :]
        seen = ~np.isnan(both)
        total[lag:-lag] += np.where(seen, both, 0)
        pairs[lag:-lag] += seen
    return np.asarray(total / np.where(pairs, 2 * pairs, np.nan))


def _strength(residuals: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """[position]: the squared error that it would explain in the columns where it passes its test.

    The columns' mean is tested too, so that an effect is found which many share and none shows alone.
    """
    scores = _by_weekday(residuals)
    if scores.shape[1] > 1:
        residuals = np.column_stack([residuals, _row_means(_standardised(residuals))])
        scores = np.column_stack([scores, _by_weekday(_row_means(scores))])
    passed, residuals = _significant(scores, marks), _standardised(residuals)
    strength = np.zeros(marks.shape[1])
    for position in np.flatnonzero(passed.any(axis=1)):
        own = residuals[np.ix_(marks[:, position] > 0, passed[position])]
        effect = mean_of(own, axis=0)
        # It must hold in most months. New Year's Day and May Day are no effect of the first of a month.
        typical = mean_of(abs(own - effect), axis=0) < mean_of(abs(own), axis=0)
        strength[position] = np.sum((~np.isnan(own)).sum(axis=0) * effect**2, where=typical)
    return strength


def _significant(scores: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """[position, column]: a test of the clipped scores' mean, with Bonferroni's correction."""
    known = ~np.isnan(scores)
    clipped = scores.clip(-_CLIP, _CLIP)
    clipped = np.where(known, clipped - mean_of(clipped, axis=0), 0)
    count = np.maximum(marks.T @ known, 1)
    mean = marks.T @ clipped / count
    usual_variance = np.maximum((clipped**2).sum(axis=0) / np.maximum(known.sum(axis=0), 1), 1)
    variance = np.maximum(marks.T @ clipped**2 / count - mean**2, usual_variance)
    # Days in a row err together, so each month counts once.
    months = count / np.maximum(np.round(marks.mean(axis=0) * _DAYS_A_MONTH), 1)[:, None]
    tests = np.full(scores.shape[1], mean.size)
    tests[-1] = len(mean)  # the columns' mean, or the only column
    return np.asarray(months * mean**2 / variance > 2 * np.log(tests / _CHANCE))


def _row_means(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values).all(axis=1), np.nan, mean_of(values, axis=1))[:, None]


def _standardised(residuals: np.ndarray) -> np.ndarray:
    """In standard deviations, which are taken from the mean absolute value. NaN in a column that never varies."""
    deviation = np.sqrt(np.pi / 2) * mean_of(abs(residuals), axis=0)
    return np.asarray(residuals / np.where(deviation > 0, np.maximum(deviation, _LEAST_NOISE), np.nan))


def _by_weekday(residuals: np.ndarray) -> np.ndarray:
    """Standardised for each weekday, since a busy one is also noisy."""
    scores = np.empty(residuals.shape)
    for weekday in range(7):
        scores[weekday::7] = _standardised(residuals[weekday::7])
    return scores


def _regress(values: np.ndarray, baseline: np.ndarray, marks: np.ndarray) -> MonthFit:
    """Each column's factors or shifts, whichever fit it better."""
    level, marked = _level(values), marks.any(axis=1)
    excess = (values - baseline) / level
    ordinary_noise = mean_of(excess[~marked] ** 2, axis=0) + _LEAST_NOISE**2
    marks, excess, known = marks[marked], excess[marked], ~np.isnan(excess[marked])
    products = (marks[:, :, None] * marks[:, None]).reshape(len(marks), marks.shape[1] ** 2)
    cross = marks.T @ np.where(known, excess, 0)

    def solve(size: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For effects in proportion to `size` [day, column]: they, their variances, and the mean squared error."""
        gram = (size.T @ products).reshape(-1, marks.shape[1], marks.shape[1])
        inverse = np.linalg.inv(gram + 1e-6 * np.eye(marks.shape[1]))
        effects = np.einsum("cij,jc->ic", inverse, cross)
        error = mean_of((excess - size * (marks @ effects)) ** 2, axis=0)
        return effects, np.einsum("cii->ic", inverse) * np.maximum(error, ordinary_noise), error

    factors, factor_variance, factor_error = solve(np.where(known, abs(baseline[marked]) / level, 0))
    shifts, shift_variance, shift_error = solve(known * 1.0)
    shifted = (values < 0).any(axis=0) | (_SHIFT_ADVANTAGE * shift_error < factor_error)
    effects, variance = np.where(shifted, shifts, factors), np.where(shifted, shift_variance, factor_variance)
    for form in filter(np.any, (shifted, ~shifted)):
        effects[:, form] = _shrunk(effects[:, form], variance[:, form])
    return MonthFit(effects, level * shifted)


def _shrunk(effects: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """[position, column]: empirical Bayes, towards the mean of the columns whose own effect is not clear."""
    clear = effects**2 > _CLEAR**2 * variance
    # Equal weights would follow the noisiest columns, and exact ones those that are nearly constant.
    weights = ~clear / (variance + np.median(variance, axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True) + 1e-300
    mean = (weights * effects).sum(axis=1, keepdims=True)
    uncertainty = (weights**2 * variance).sum(axis=1, keepdims=True)
    mean *= np.maximum(1 - uncertainty / (mean**2 + 1e-300), 0)
    spread = np.maximum((weights * ((effects - mean) ** 2 - variance)).sum(axis=1, keepdims=True), 0)
    return np.where(clear, effects, mean + (effects - mean) * spread / (spread + variance))
