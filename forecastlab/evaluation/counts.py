"""The negative binomial distribution for small counts, whose chance of a zero no shape of errors follows well."""

from functools import lru_cache

import numpy as np

from forecastlab.evaluation.marginals import integration, mean_of, open_levels, shift_to_mean, stretched_to_mean

# Its quantiles are slow to compute, so they are read from a table over these means and ratios of variance to mean.
_MEANS, _DISPERSIONS = np.geomspace(0.003, 5, 512), np.geomspace(1.01, 24, 16)
_LEAST_DISPERSION = 0.7  # a steadier series, such as a standing order, has no such distribution
_LARGEST_COUNT = 200


def is_small_count(mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Where a count of that mean, and that ratio of variance to mean, is taken to be negative binomial."""
    return np.asarray(
        (mean > 0) & (mean <= _MEANS[-1]) & (dispersion >= _LEAST_DISPERSION) & (dispersion <= _DISPERSIONS[-1])
    )


def count_quantiles(
    mean: np.ndarray, dispersion: np.ndarray, knots: np.ndarray, at: np.ndarray, rounded: bool = False
) -> np.ndarray:
    """[..., knot]: the quantile functions of small counts, at the positions `at` among the knots."""
    rows = _nearest(_MEANS, mean) * len(_DISPERSIONS) + _nearest(_DISPERSIONS, dispersion)
    table = _table(tuple(knots)).take(at, axis=1)
    return (table.round() if rounded else table).take(rows, axis=0)


def _nearest(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    position = np.log(values / grid[0], dtype=np.float32) / float(np.log(grid[1] / grid[0]))
    return position.round().clip(0, len(grid) - 1).astype(int)


@lru_cache(maxsize=2)
def _table(levels: tuple[float, ...]) -> np.ndarray:
    """[mean and dispersion, knot]"""
    knots, mean, success = np.array(levels), _MEANS[:, None], 1 / _DISPERSIONS
    shape = mean / (_DISPERSIONS - 1)
    probability = success**shape  # of a count of 0
    below, values = probability.copy(), np.zeros((*shape.shape, len(knots)))
    for count in range(_LARGEST_COUNT):
        values += below[..., None] < open_levels(knots)
        probability = probability * (shape + count) / (count + 1) * (1 - success)
        below += probability
    # A shift of under a half changes no whole number at a knot, and makes the mean between the knots right.
    shift = shift_to_mean(values, knots, np.broadcast_to(mean, shape.shape), np.array(-np.inf), np.array(True))
    values, mean = np.maximum(values + shift[..., None], 0).reshape(-1, len(knots)), mean.repeat(len(_DISPERSIONS))
    # A long tail is too coarse between the knots for that, and is scaled as well.
    lost_in_rounding = values @ integration(knots) - mean_of(values, knots, np.array(True))
    return stretched_to_mean(values, knots, mean + lost_in_rounding)
