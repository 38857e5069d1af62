"""Measure what holidays do to series: a ridge regression whose penalties are chosen by empirical Bayes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from forecastlab.data.forecast import chunks
from forecastlab.data.time.clock import DAY, WEEK, Clock

_ROUNDS, _SAMPLED_SERIES = 30, 24
_KIND_WORTH = 2.0  # in features: how firmly the size of one effect is tied to that of its kind
_CAUTION = 2.0  # times the noise's variance, since neighbouring days err together
_LEAST_NOISE = 1e-4  # a variance
_CELLS_AT_ONCE = 1 << 22


class Regression(NamedTuple):
    effects: np.ndarray  # [feature, series]
    unexplained: float  # the mean square that is left


def against_neighbours(values: np.ndarray, clock: Clock) -> np.ndarray:
    """[period, column]: each value less the mean of like periods on both sides, which removes trend and season."""
    lags: tuple[int, ...] = (7, 14, 21) if clock.seconds < 2 * DAY else (1, 2, 3)
    if clock.seconds > 4 * WEEK:
        lags = (1,)
    total, pairs = np.zeros(values.shape), np.zeros(values.shape, np.int8)
    for lag in (lag for lag in lags if 2 * lag < len(values)):
        both = values[: -2 * lag] + values[2 * lag :]
        total[lag:-lag] += np.nan_to_num(both)
        pairs[lag:-lag] += ~np.isnan(both)
    rest = values - total / np.where(pairs, 2 * pairs, np.nan)
    if clock.seconds > 4 * WEEK:  # what a month has every year is its season, and models learn that themselves
        month = np.arange(len(values)) % max(clock.seasons, default=1)
        rest -= pd.DataFrame(rest).groupby(month).transform("mean").to_numpy()
    return rest


def regress(features: np.ndarray, kinds: list[str], values: np.ndarray) -> Regression:
    """features [period, feature] and values [period, series], with NaN for gaps, have been `against_neighbours`.

    What the series have in common is fitted first, and then how each departs from it.
    """
    known = ~np.isnan(values) & ~np.isnan(features).any(axis=1, keepdims=True)
    features, values = np.nan_to_num(features), np.where(known, values, 0)
    weights = 1 / _mean_square(values, known)
    present = known @ weights
    shared = (values @ weights / np.where(present > 0, present, 1))[:, None]
    effects = _by_evidence(features, kinds, shared, present[:, None] > 0)
    if values.shape[1] > 1:
        effects = effects + _by_evidence(features, kinds, (values - features @ effects) * known, known)
    left = _mean_square(values - features @ effects, known)
    return Regression(effects, float(np.mean(left * weights)))


def _by_evidence(features: np.ndarray, kinds: list[str], values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[feature, series]. Each effect's prior variance is found by expectation maximisation on a sample of series."""
    count, series = features.shape[1], values.shape[1]
    thin = sparse.csr_array(features)
    products = sparse.hstack([thin.multiply(features[:, [index]]) for index in range(count)]).T.tocsr()

    def grams(chosen: np.ndarray | slice) -> np.ndarray:
        return (products @ known[:, chosen].astype(float)).T.reshape(-1, count, count)

    sample = np.unique(np.linspace(0, series - 1, _SAMPLED_SERIES).astype(int))
    gram, cross = grams(sample), (features.T @ values).T  # [series, feature, feature], [series, feature]
    noise, kind = _mean_square(values, known), pd.factorize(np.array(kinds))[0]
    variance = np.full(count, max(float(np.median(noise)), 0.01))
    own_noise = noise[sample]
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(gram / (_CAUTION * own_noise[:, None, None]) + np.diag(1 / variance))
        effects = np.einsum("sij,sj->si", covariance, cross[sample]) / (_CAUTION * own_noise[:, None])
        own_noise = _mean_square(values[:, sample] - features @ effects.T, known[:, sample])
        # MacKay's update: a kind's variance is its effects' squares over the number that the data determines.
        doubt = np.einsum("sii->si", covariance)
        squares, determined = (effects**2).mean(axis=0), (1 - doubt / variance).mean(axis=0)
        of_kind = (np.bincount(kind, squares) / (np.bincount(kind, determined) + 1e-9))[kind]
        variance = (_KIND_WORTH * of_kind + squares) / (_KIND_WORTH + determined) + 1e-10

    fitted = np.empty((count, series))
    for part in chunks(series, count * count, _CELLS_AT_ONCE):
        gram, own_noise = grams(part), noise[part]
        for _ in range(2):  # the second time with the noise that the first leaves
            penalties = _CAUTION * own_noise[:, None, None] * np.diag(1 / variance)
            fitted[:, part] = np.linalg.solve(gram + penalties, cross[part, :, None])[..., 0].T
            own_noise = _mean_square(values[:, part] - features @ fitted[:, part], known[:, part])
    return fitted


def _mean_square(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[series], drawn towards 1 where values are few."""
    count = known.sum(axis=0)
    return (np.sum(values**2, axis=0, where=known) + (count < 8)) / np.maximum(count, 1) + _LEAST_NOISE
