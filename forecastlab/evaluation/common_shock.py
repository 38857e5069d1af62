"""What the series of a panel miss together. A test over series must count that once, and not once for each series.

The shock is measured by the mean error over series, so one that raises some series and lowers as many is not seen.
"""

import numpy as np
from scipy.fft import dctn


def common_errors(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[origin, step]: the mean signed error over series, where 1 is the size of a series' own errors.

    `errors` is [origin, step, series], with NaN where nothing is scored. `weights` is each series' part in the score.
    """
    scored = ~np.isnan(errors)
    errors = np.where(scored, errors, 0.0)
    sizes = np.sqrt(np.square(errors).sum(axis=(0, 1)) / np.maximum(scored.sum(axis=(0, 1)), 1))
    total = errors @ (weights / np.where(sizes > 0, sizes, np.inf))
    # Where few series are scored, the mean is over those, and it counts for as little as they do in the score.
    present = scored @ weights
    return total / np.where(present > 0, np.sqrt(present * present.mean()), np.inf)


def common_variance(a: np.ndarray, b: np.ndarray, rows: np.ndarray) -> float:
    """The variance of mean(a^2 - b^2), for two models' common errors [origin, step] and the target row of each cell.

    That mean is a sum of parts, each of which might as well have had the other sign, so the variance is the sum of
    their squares. A shock that lasts is one cosine wave, and a shock on one day is one row. It is split both ways and
    the larger variance counts, so that no single shock can pass for many.
    """
    by_row = np.bincount((rows - rows.min()).ravel(), (a * a - b * b).ravel())
    by_wave = dctn(a, norm="ortho") ** 2 - dctn(b, norm="ortho") ** 2
    if len(np.unique(rows)) < rows.size:  # origins that share rows are no separate evidence
        by_wave = by_wave.sum(axis=0)
    return float(max(np.square(by_row).sum(), np.square(by_wave).sum())) / a.size**2
