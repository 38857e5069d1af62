"""The scores of a task as tables: by candidate, by seed, by horizon step, by series and by epoch."""

from typing import Any

import numpy as np
import pandas as pd

from forecastlab.evaluation.metrics import metric, metric_names
from forecastlab.report.drawing.forecast import recent_rows
from forecastlab.runs.candidate import Candidate, Measure, deviation
from forecastlab.runs.decisions import Comparisons, Ranking

COSTS: tuple[Measure, ...] = ("parameters", "fit_seconds", "compile_seconds", "latency_seconds")


def leaderboard(ranking: Ranking, comparisons: Comparisons) -> pd.DataFrame:
    """The mean and sample deviation over seeds of every score, best on validation first."""
    rows, tied = [], comparisons.tied_with_best()
    for place, candidate in enumerate(ranking.candidates, 1):
        ranked = place <= len(ranking.ranked)
        row: dict[str, Any] = {"model": candidate.name, "task": ranking.name, "rank": place if ranked else None}
        row |= {"seeds": len(candidate.runs), "metric": ranking.metric}
        for split, name in _scores(ranking):
            values = candidate.scores(split, name)
            row[f"{split}_{name}"] = values.mean()
            if split != "train":
                row[f"{split}_{name}_std"] = deviation(values)
        row["ci_low"], row["ci_high"] = comparisons.intervals.get(candidate, (np.nan, np.nan))
        row |= {"skill": ranking.skill(candidate), "tied_with_best": candidate in tied}
        row |= {key: candidate.measures(key).mean() for key in COSTS}
        rows.append(row | {"baseline": candidate.baseline})
    if not rows:
        return pd.DataFrame(columns=["model", "task"])
    table = pd.DataFrame(rows).astype({"rank": "Int64"})
    return table.assign(label=[candidate.title for candidate in ranking.candidates])


def by_seed(ranking: Ranking) -> pd.DataFrame:
    return _joined(
        ranking,
        [
            {"model": candidate.name, "seed": pd.array(candidate.seeds or [None], "Int64")}
            | {f"{split}_{name}": candidate.scores(split, name) for split, name in _scores(ranking)}
            | {key: candidate.measures(key) for key in COSTS}
            | {"run": [run.name for run in candidate.runs]}
            for candidate in ranking.candidates
        ],
    )


def by_step(ranking: Ranking) -> pd.DataFrame:
    return _joined(
        ranking,
        [
            {"model": candidate.name, "step": np.arange(ranking.task.horizon) + 1}
            | {f"test_{name}": values.mean(axis=0) for name, values in candidate.by_step.items()}
            for candidate in ranking.tested
        ],
    )


def by_series(ranking: Ranking) -> pd.DataFrame:
    """Of the leader and the best baseline only, so that it does not grow with the study."""
    parts = []
    for candidate in ranking.tested:
        recent = ranking.panel.target[recent_rows(ranking.panel, ranking.task)]
        if candidate in (ranking.leader, ranking.best_baseline):
            sums = candidate.sums("series")
            part = {"model": candidate.name, "series": ranking.panel.ids, "cells": sums["cells"][0].astype(int)}
            part |= {f"test_{name}": metric(name, sums).mean(axis=0) for name in metric_names(ranking.task)}
            part |= {"volume": volumes(ranking.leader, recent), "test_relative_bias": candidate.relative_bias("series")}
            parts.append(
                part | {name: ids for name, ids in ranking.panel.id_columns.items() if name not in (*part, "task")}
            )
    return _joined(ranking, parts)


def volumes(tested: Candidate | None, recent: np.ndarray) -> np.ndarray:
    """[series]: the mean size of the test values, or of the `recent` ones [time, series] where it has none."""
    sizes = pd.DataFrame(abs(recent)).mean().to_numpy(copy=True)
    if tested:
        on_test = tested.mean_loss("series", "raw_size")
        np.copyto(sizes[: len(on_test)], on_test, where=~np.isnan(on_test))
    return np.asarray(sizes)


def by_epoch(ranking: Ranking) -> pd.DataFrame:
    return _joined(
        ranking,
        [
            {"model": candidate.name, "seed": seed} | dict(curve.items())
            for candidate in ranking.candidates
            for seed, curve in candidate.curves.items()
        ],
    )


def _scores(ranking: Ranking) -> list[tuple[str, str]]:
    return [(split, name) for name in metric_names(ranking.task) for split in ("validation", "test", "train")]


def _joined(ranking: Ranking, parts: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.concat(map(pd.DataFrame, parts), ignore_index=True) if parts else pd.DataFrame(columns=["model"])
    table.insert(1, "task", ranking.name)
    return table
