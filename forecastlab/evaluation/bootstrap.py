"""The uncertainty of one setting's own score: a circular block bootstrap over origins, joined with that over seeds."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtrit

from forecastlab.evaluation.metrics import metric
from forecastlab.evaluation.paired import ALPHA, Pairing, SeedLosses

_DRAWS = 1000
_FEWEST_BLOCKS = 3


def interval(losses: SeedLosses, pairing: Pairing) -> tuple[float, float]:
    """The 95% interval of the mean score over seeds; NaN where the origins are too few.

    Under a pairing over series it resamples series, and takes them as independent. Two such intervals can overlap
    although the paired test finds a difference, since models share their hard days.
    """
    if pairing.obstacle or np.isnan(losses.influence).any():
        return math.nan, math.nan
    units, seeds = len(losses.influence), len(losses.scores)
    blocks = units if pairing.axis == "series" else _blocks(losses.influence, pairing)
    counts = _counts(units, blocks)
    draws = metric(losses.metric, {loss: values @ counts for loss, values in losses.sums.items()}).mean(axis=0)
    # Percentiles from few blocks are too narrow, by the ratio of Student's quantile to the normal one.
    widening = _t_quantile(blocks) * math.sqrt(blocks / (blocks - 1)) / ndtri(1 - ALPHA / 2)
    over_time = widening * (np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2]) - losses.score)
    over_seeds = _t_quantile(seeds) * losses.scores.std(ddof=1) / math.sqrt(seeds) if seeds > 1 else 0.0
    below, above = np.hypot(over_time, over_seeds)
    return max(0.0, losses.score - below), losses.score + above


def _blocks(influence: np.ndarray, pairing: Pairing) -> int:
    """As many as there are independent stretches, if each then spans a few horizons."""
    units, lag = len(influence), pairing.lag
    most = min(0.4 * units ** (2 / 3), 0.4 * len(pairing.scored) / pairing.overlap)
    if (lagged := influence[lag:] @ influence[:-lag]) > 0:
        carried = lagged / (influence @ influence)
        carried = min(0.999, carried + (1 + 3 * carried) / units)  # a sample understates it by that much
        most = min(most, pairing.undamped_waves(units, carried))
    return max(_FEWEST_BLOCKS, int(most))


def _t_quantile(sample: int) -> float:
    return float(stdtrit(sample - 1, 1 - ALPHA / 2))


@lru_cache(maxsize=2)
def _counts(units: int, blocks: int) -> np.ndarray:
    """[unit, draw]: how often each unit is drawn."""
    block = np.arange(units) * blocks // units
    within = np.arange(units) - np.searchsorted(block, block)
    starts = np.random.default_rng(0).integers(units, size=(blocks, _DRAWS))
    drawn = (starts[block] + within[:, None]) % units * _DRAWS + np.arange(_DRAWS)
    return np.bincount(drawn.ravel(), minlength=units * _DRAWS).reshape(units, _DRAWS).astype(float)
