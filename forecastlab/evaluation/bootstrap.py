"""The uncertainty of one setting's own score: a circular block bootstrap over origins, joined with that over seeds."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtrit

from forecastlab.evaluation.metrics import metric
from forecastlab.evaluation.paired import ALPHA, Design, Evidence

_DRAWS = 1000
_FEWEST_BLOCKS = 3


def interval(evidence: Evidence, design: Design) -> tuple[float, float]:
    """The 95% interval of the mean score over seeds; NaN where the origins are too few."""
    if design.obstacle or np.isnan(evidence.influence).any():
        return math.nan, math.nan
    units, seeds = len(evidence.influence), len(evidence.scores)
    # As many blocks as the paired test finds independent stretches, if each then spans a few horizons.
    stretches = min(len(design.damping(evidence.influence)), int(0.4 * len(design.scored) / design.overlap))
    blocks = units if design.axis == "series" else max(_FEWEST_BLOCKS, stretches)
    counts = _counts(units, blocks)
    draws = metric(evidence.metric, {loss: values @ counts for loss, values in evidence.sums.items()}).mean(axis=0)
    # Percentiles from few blocks are too narrow, by the ratio of Student's quantile to the normal one.
    widening = _reach(blocks) * math.sqrt(blocks / (blocks - 1)) / ndtri(1 - ALPHA / 2)
    over_time = widening * (np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2]) - evidence.score)
    over_seeds = _reach(seeds) * evidence.scores.std(ddof=1) / math.sqrt(seeds) if seeds > 1 else 0.0
    below, above = np.hypot(over_time, over_seeds)
    return max(0.0, evidence.score - below), evidence.score + above


def _reach(sample: int) -> float:
    return float(stdtrit(sample - 1, 1 - ALPHA / 2))


@lru_cache(maxsize=2)
def _counts(units: int, blocks: int) -> np.ndarray:
    """[unit, draw]: how often each unit is drawn."""
    block = np.arange(units) * blocks // units
    within = np.arange(units) - np.searchsorted(block, block)
    starts = np.random.default_rng(0).integers(units, size=(blocks, _DRAWS))
    drawn = (starts[block] + within[:, None]) % units * _DRAWS + np.arange(_DRAWS)
    return np.bincount(drawn.ravel(), minlength=units * _DRAWS).reshape(units, _DRAWS).astype(float)
