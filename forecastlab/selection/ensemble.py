"""Which of a sweep's runs are blended, and with what weights. It reads their stored forecasts."""

from collections import Counter

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.adaptive_blend import AdaptiveBlender, BlendEvidence
from forecastlab.evaluation.blending import Blender, Weights
from forecastlab.models.ensemble import prior_weights
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run

Members = dict[str, list[Run]]  # by name, a run for each seed


def choose_members(runs: list[Run]) -> list[Members]:
    """The members of an ensemble for each task that has two candidates or more."""
    by_task: dict[tuple[str, tuple[float, ...]], dict[str, list[Run]]] = {}
    for run in runs:
        if run.finished and run.record.looks_ahead and (run.record.ranked or _blended_untested(run)):
            by_settings = by_task.setdefault((run.record.task_key, run.task.quantiles), {})
            by_settings.setdefault(digest(run.record.settings), []).append(run)
    return [_named(list(by_settings.values())) for by_settings in by_task.values() if len(by_settings) > 1]


def _blended_untested(run: Run) -> bool:
    """Where the data is too short to choose a model, a rolling study takes the mean of all but the baselines."""
    return run.task.rolling and not run.task.backtested and not run.record.baseline


def _named(candidates: list[list[Run]]) -> Members:
    """By their model; a second of one model is `model_2`."""
    members, seen = {}, Counter[str]()
    for seeds in candidates:
        model = seeds[0].record.model
        seen[model] += 1
        members[model if seen[model] == 1 else f"{model}_{seen[model]}"] = seeds
    return members


def choose_weights(members: Members, panel: Panel, task: Task) -> Weights:
    """For a fixed split, from the validation forecasts alone."""
    blender = Blender(task.visible(panel), task)
    samples = [
        np.mean([blender.sample(scored_forecast(run, panel, "validation").mean) for run in seeds], axis=0)
        for seeds in members.values()
    ]
    return blender.weights(np.stack(samples, axis=1))


def blend_evidence(members: Members, panel: Panel, task: Task) -> BlendEvidence:
    """At each origin of a rolling backtest and then at the data's end, from the errors known by then."""
    origins = task.backtest_origins(panel)
    blender = AdaptiveBlender(panel, task, origins, np.append(origins, panel.rows))
    for seeds in members.values():
        by_split = [
            np.mean([scored_forecast(run, panel, split).mean for run in seeds], axis=0)
            for split in task.backtest_splits()
        ]
        blender.add(np.concatenate(by_split), seeds[0].record.pretrained)
    return blender.evidence(prior_weights([seeds[0].record.baseline for seeds in members.values()]))


def scored_forecast(run: Run, panel: Panel, split: str) -> Forecast:
    """A run's backtest, clipped where its task says so."""
    forecast = run.backtest(split)
    return forecast.clipped(panel, run.task.origins(panel, split)) if run.task.clip else forecast
