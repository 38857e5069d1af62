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
    """The 95% interval of the mean score over seeds; NaN where the origins are too few."""
    if pairing.obstacle or np.isnan(losses.influence).any():
        return math.nan, math.nan
    units, seeds = len(losses.influence), len(losses.scores)
    # As many blocks as the paired test finds independent stretches, if each then spans a few horizons.
    stretches = min(len(pairing.damping(losses.influence)), int(0.4 * len(pairing.scored) / pairing.overlap))
    blocks = units if pairing.axis == "series" else max(_FEWEST_BLOCKS, stretches)
    counts = _counts(units, blocks)
    draws = metric(losses.metric, {loss: values @ counts for loss, values in losses.sums.items()}).mean(axis=0)
    # Percentiles from few blocks are too narrow, by the ratio of Student's quantile to the normal one.
    widening = _t_quantile(blocks) * math.sqrt(blocks / (blocks - 1)) / ndtri(1 - ALPHA / 2)
    over_time = widening * (np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2]) - losses.score)
    over_seeds = _t_quantile(seeds) * losses.scores.std(ddof=1) / math.sqrt(seeds) if seeds > 1 else 0.0
    below, above = np.hypot(over_time, over_seeds)
    return max(0.0, losses.score - below), losses.score + above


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
