"""The scores of a task as tables: by setting, by seed, by horizon step, by series and by epoch."""

from typing import Any

import numpy as np
import pandas as pd

from forecastlab.evaluation.metrics import METRICS, metric
from forecastlab.report.comparisons import Comparisons
from forecastlab.report.contest import Ranking, deviation

COSTS = ("parameters", "fit_seconds", "compile_seconds", "latency_seconds")
_SCORES = [(split, name) for name in METRICS for split in ("validation", "test", "train")]


def leaderboard(contest: Ranking, comparisons: Comparisons) -> pd.DataFrame:
    """The mean and sample deviation over seeds of every score, best on validation first."""
    rows, tied = [], comparisons.tied_with_best()
    for place, setting in enumerate(contest.settings, 1):
        ranked = place <= len(contest.ranked)
        row: dict[str, Any] = {"model": setting.name, "task": contest.name, "rank": place if ranked else None}
        row |= {"seeds": len(setting.runs), "metric": contest.metric}
        for split, name in _SCORES:
            values = setting.scores(split, name)
            row[f"{split}_{name}"] = values.mean()
            if split != "train":
                row[f"{split}_{name}_std"] = deviation(values)
        row["ci_low"], row["ci_high"] = comparisons.intervals.get(setting, (np.nan, np.nan))
        row |= {"skill": contest.skill(setting), "tied_with_best": setting in tied}
        row |= {key: setting.measures(key).mean() for key in COSTS}
        rows.append(row | {"baseline": setting.baseline})
    return pd.DataFrame(rows).astype({"rank": "Int64"}) if rows else pd.DataFrame(columns=["model", "task"])


def by_seed(contest: Ranking) -> pd.DataFrame:
    return _joined(
        contest,
        [
            {"model": setting.name, "seed": pd.array(setting.seeds or [None], "Int64")}
            | {f"{split}_{name}": setting.scores(split, name) for split, name in _SCORES}
            | {key: setting.measures(key) for key in COSTS}
            | {"run": [run.folder.name for run in setting.runs]}
            for setting in contest.settings
        ],
    )


def by_step(contest: Ranking) -> pd.DataFrame:
    return _joined(
        contest,
        [
            {"model": setting.name, "step": np.arange(contest.task.horizon) + 1}
            | {f"test_{name}": values.mean(axis=0) for name, values in setting.by_step.items()}
            for setting in contest.tested
        ],
    )


def by_series(contest: Ranking) -> pd.DataFrame:
    """Of the leader and the best baseline only, so that it does not grow with the study."""
    parts = []
    for setting in contest.tested:
        if setting in (contest.leader, contest.best_baseline):
            sums = setting.sums("series")
            part = {"model": setting.name, "series": contest.panel.ids, "cells": sums["cells"][0].astype(int)}
            parts.append(part | {f"test_{name}": metric(name, sums).mean(axis=0) for name in METRICS})
    return _joined(contest, parts)


def by_epoch(contest: Ranking) -> pd.DataFrame:
    return _joined(
        contest,
        [
            {"model": setting.name, "seed": seed} | dict(curve.items())
            for setting in contest.settings
            for seed, curve in setting.curves.items()
        ],
    )


def _joined(contest: Ranking, parts: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.concat(map(pd.DataFrame, parts), ignore_index=True) if parts else pd.DataFrame(columns=["model"])
    table.insert(1, "task", contest.name)
    return table
