"""The scores of a task as tables: by setting, by seed, by horizon step and by epoch."""

from typing import Any

import numpy as np
import pandas as pd

from forecastlab.evaluation.metrics import METRICS
from forecastlab.report.contest import Contest

COSTS = ("parameters", "fit_seconds", "compile_seconds", "latency_seconds")
_SCORES = [(split, metric) for metric in METRICS for split in ("validation", "test", "train")]


def leaderboard(contest: Contest) -> pd.DataFrame:
    """The mean and sample deviation over seeds of every score, best on validation first."""
    rows = []
    for place, setting in enumerate(contest.settings, 1):
        ranked = place <= len(contest.ranked)
        row: dict[str, Any] = {"model": setting.name, "task": contest.name, "rank": place if ranked else None}
        row |= {"seeds": len(setting.runs), "metric": contest.metric}
        for split, metric in _SCORES:
            values = setting.scores(split, metric)
            row[f"{split}_{metric}"] = values.mean()
            if split != "train":
                row[f"{split}_{metric}_std"] = deviation(values)
        row |= {key: setting.measures(key).mean() for key in COSTS}
        rows.append(row | {"baseline": setting.baseline, "ranked": ranked})
    return pd.DataFrame(rows).astype({"rank": "Int64"}) if rows else pd.DataFrame(columns=["model", "task"])


def deviation(values: np.ndarray) -> Any:
    """The sample deviation over the first axis: NaN for one value."""
    return values.std(axis=0, ddof=1) if len(values) > 1 else values[0] * np.nan
