"""The shape of a model's errors: the quantiles of each error over its predicted size, by class of series."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from forecastlab.evaluation.marginals import integration, open_levels

# Noisy series have skewed errors, and those with many zeros more so. Each class between these limits has its own shape.
_VARIATION_LIMITS = (0.35,)  # typical change over level
_ZERO_LIMITS = (0.15, 0.4, 0.6, 0.8)  # recent share of zeros
DENSE_CLASSES = len(_VARIATION_LIMITS) + 1
CLASSES = DENSE_CLASSES + len(_ZERO_LIMITS)
_PRIOR_WEIGHT = 15.0  # in observations: how far a shape is shrunk towards the prior, a skewed Student's t
_DEGREES = 8  # of the prior, Student's t
_NORMAL_WIDTH = 2.56  # of an 80% interval, in standard deviations
_MOST_VARIATION = 0.7  # of the prior: the deviation of its logarithm


def series_classes(unit: np.ndarray, level: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    by_zeros = np.searchsorted(_ZERO_LIMITS, zeros)
    by_variation = sum(unit > limit * level for limit in _VARIATION_LIMITS)
    return np.where(by_zeros > 0, DENSE_CLASSES - 1 + by_zeros, by_variation)


class Shape(NamedTuple):
    quantiles: np.ndarray  # [knot]
    skew: float  # how far the mean lies above a median that is forecast


def error_shape(
    errors: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    knots: np.ndarray,
    variation: float,
    is_median: bool,
    centred: bool,
) -> Shape:
    """Of errors that were divided by their predicted `sizes`, shrunk towards a prior where they are few.

    `variation` is their usual size as a share of a positive forecast: values that cannot be negative lean upwards.
    """
    shape = _prior(knots, min(variation, _MOST_VARIATION), is_median)
    mean = _centre(shape, knots, is_median=False)
    if len(errors):
        trust = weights.sum() / (weights.sum() + _PRIOR_WEIGHT)
        if not centred:
            # A sale in a series that hardly sold is many times its predicted size, and would inflate the others' means.
            # With these weights, the mean is a ratio of sums and not a mean of ratios.
            weights = weights * sizes
        own = _weighted_quantiles(errors, weights, open_levels(knots))
        mean += trust * (np.average(errors.clip(own[0], own[-1]), weights=weights) - mean)
        shape = shape + trust * (own - shape)

    # Errors that lie around their median and mean show skew. Anything beyond both is bias.
    median = _centre(shape, knots, is_median=True)
    bias = median if is_median else np.clip(0, min(median, mean), max(median, mean))
    skew = float(np.median([0, mean, mean - median])) if is_median else mean - median
    if is_median and not centred:
        return Shape(np.where(knots < 0.5, np.minimum(shape, 0), np.maximum(shape, 0) * (knots > 0.5)), skew)
    # A past bias seldom returns with the same sign, so it widens the interval and does not move it.
    low, high = np.interp([0.1, 0.9], knots, shape)
    widening = np.hypot(1, _NORMAL_WIDTH * bias / (high - low))
    return Shape((shape - bias) * widening, skew)


def _prior(knots: np.ndarray, skew: float, is_median: bool) -> np.ndarray:
    """With a mean absolute value of 1."""
    shape = stdtrit(_DEGREES, open_levels(knots))
    if skew > 1e-6:
        shape = np.expm1(skew * shape.clip(max=4)) + skew * (shape - 4).clip(min=0)
    shape = shape - _centre(shape, knots, is_median)
    return np.asarray(shape / (abs(shape) @ integration(knots)))


def _centre(shape: np.ndarray, knots: np.ndarray, is_median: bool) -> float:
    return float(np.interp(0.5, knots, shape) if is_median else shape @ integration(knots))


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(levels, below, values[order])
