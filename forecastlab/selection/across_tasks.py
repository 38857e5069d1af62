"""Set each model's test errors on all of a study's tasks side by side."""

import re
from dataclasses import replace

import numpy as np

from forecastlab.evaluation.across_tasks import score_across_tasks
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.metrics import metric, totals
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.runs.decisions import AcrossTasks, Ranking

_REFERENCE = "seasonal_naive"


def across_tasks(rankings: list[Ranking]) -> AcrossTasks | None:
    """None with fewer than two tasks that have a test score."""
    tested = sorted((ranking for ranking in rankings if ranking.tested), key=_order)
    if len(tested) < 2:
        return None
    by_task = [{candidate.setting: candidate for candidate in ranking.tested} for ranking in tested]
    models = sorted({model for candidates in by_task for model in candidates})
    errors = np.full((len(tested), len(models)), np.nan)
    for row, (ranking, candidates) in enumerate(zip(tested, by_task, strict=True)):
        for model, candidate in candidates.items():
            errors[row, models.index(model)] = candidate.score("test", ranking.metric)
    reference = np.array(list(map(_reference_error, tested)))
    return AcrossTasks(tested, models, by_task, errors, reference, score_across_tasks(errors, reference))


def _order(ranking: Ranking) -> tuple[str, int, str]:
    """With noise=3 before noise=10."""
    return (
        ranking.source,
        ranking.task.horizon,
        re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), ranking.name),
    )


def _reference_error(ranking: Ranking) -> float:
    """That of the task's own run of seasonal_naive, or else of the same rule on its stored data."""
    for candidate in ranking.tested:
        if candidate.setting == _REFERENCE:
            return candidate.score("test", ranking.metric)
    panel, task = ranking.panel, replace(ranking.task, covariate_effects=ranking.task.rolling)
    fitted = Fitted.fit(SeasonalNaive(), panel, task, Context())
    losses = Backtest(panel, task).losses({split: fitted.backtest(panel, split) for split in task.backtest_splits()})
    return float(metric(ranking.metric, totals(losses["test"]["origin"])))
