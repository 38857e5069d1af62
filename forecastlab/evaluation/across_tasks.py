"""Scores over several tasks, as fev defines them: each from errors relative to a reference model's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEAST_RATIO, MOST_RATIO = 0.01, 100.0  # each task's error ratio is clipped to these, as in fev
RESAMPLES = 1000  # of the tasks, for the bootstrap intervals


class Estimates(NamedTuple):
    """Each [model]. The ends are those of a 95% interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


class TaskScores(NamedTuple):
    skill: Estimates
    win_rate: Estimates  # NaN for a model that has no rival
    mean_rank: Estimates


def score_across_tasks(errors: np.ndarray, reference: np.ndarray) -> TaskScores:
    """errors [task, model] and reference [task]. A model without an error on a task counts as the reference there."""
    from scipy.stats import rankdata  # slow to import

    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(errors / reference[:, None], nan=1.0).clip(LEAST_RATIO, MOST_RATIO)
    ranks, models = rankdata(ratios, axis=1), errors.shape[1]
    # With ties as half a win, the share of rivals that a model beats follows from its rank.
    wins = (models - ranks) / (models - 1 or np.nan)
    draws = np.random.default_rng(0).multinomial(len(errors), np.full(len(errors), 1 / len(errors)), RESAMPLES)

    def estimates(by_task: np.ndarray, finish: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Estimates:
        low, high = np.quantile(finish(draws @ by_task / len(errors)), [0.025, 0.975], axis=0)
        return Estimates(finish(by_task.mean(axis=0)), low, high)

    return TaskScores(estimates(np.log(ratios), lambda mean: 1 - np.exp(mean)), estimates(wins), estimates(ranks))
