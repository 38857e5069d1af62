"""What the page's table says of each series: its size, its test errors, and what to beware of."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.outlook.future import coming_cells, continuing, launch_cells
from forecastlab.data.screening.guard import guarded, hidden_wild_values
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.evaluation.metrics import metric
from forecastlab.report.drawing.forecast import recent_rows
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking

_CLEARLY_WORSE, _COVERAGE_SLACK, _LARGE_BIAS, _MANY_GAPS = 1.1, 0.25, 0.25, 0.2


class Caution(NamedTuple):
    tag: str
    sentence: str
    series: np.ndarray  # true for those that it is about


def volumes(ranking: Ranking) -> np.ndarray:
    """[series]: the mean size of the test values, or of the latest ones where it has none."""
    latest = pd.DataFrame(abs(ranking.panel.target[recent_rows(ranking.panel, ranking.task)])).mean().to_numpy()
    if not ranking.leader:
        return latest
    sums = ranking.leader.sums("series")
    return np.where(sums["cells"][0] > 0, sums["raw_size"][0] / np.maximum(sums["cells"][0], 1), latest)


def series_scores(candidate: Candidate) -> dict[str, np.ndarray]:
    """On test, each [series]. `relative_bias` is the bias as a share of the volume."""
    sums = candidate.sums("series")
    scores = {name: metric(name, sums).mean(axis=0) for name in ("mase", "mae", "bias", "coverage", "wape")}
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = np.where(scores["mae"] == 0, 0, scores["bias"] / scores["mae"]) * scores.pop("wape") / 100
    return scores | {"relative_bias": relative}


def cautions(
    ranking: Ranking, scores: dict[str, np.ndarray], baseline_error: np.ndarray, wild: np.ndarray
) -> list[Caution]:
    """Over the panel's series and then its launches. `wild` is [time, series]."""
    panel, task = ranking.panel, ranking.task
    launching, going_on = launch_cells(panel, task).sum(axis=0) > 0, continuing(panel, task)
    started = panel.first_observed < panel.rows
    span = panel.rows - panel.observed[::-1].argmax(axis=0) - panel.first_observed
    baseline = ranking.best_baseline.name if ranking.best_baseline else ""
    promised = task.quantiles[-1] - task.quantiles[0]
    found = [
        Caution("launch", "It has no history, and is forecast from the series that are like it.", launching),
        Caution("ended", "Its values stop before the data's end, so it has no forecast.", started & ~going_on),
        Caution(
            "untested", "It has no test values, so nothing is known of its accuracy.", started & np.isnan(scores["mae"])
        ),
        Caution(
            "baseline better",
            f"On test, the baseline {baseline} forecast it better.",
            scores["mase"] > _CLEARLY_WORSE * baseline_error,
        ),
        Caution(
            "too high", "On test, its forecasts were over a quarter too high.", scores["relative_bias"] > _LARGE_BIAS
        ),
        Caution(
            "too low", "On test, its forecasts were over a quarter too low.", scores["relative_bias"] < -_LARGE_BIAS
        ),
        Caution(
            "narrow interval",
            "On test, far more of its values fell outside the interval than should.",
            scores["coverage"] < promised - _COVERAGE_SLACK,
        ),
        Caution(
            "wild value", "It has a value that looks like a typo, which the models did not see.", wild.sum(axis=0) > 0
        ),
        Caution(
            "gaps",
            "Over a fifth of its values are missing.",
            started & (panel.observed.sum(axis=0) < (1 - _MANY_GAPS) * span),
        ),
        Caution(
            "closed",
            "It is not forecast at the times when it is always closed.",
            going_on & ~coming_cells(panel, task).all(axis=0),
        ),
    ]
    if task.guard:
        gone = gone_to_zero(guarded(panel, task, panel.rows), task.season, np.array([panel.rows]))[0]
        found.append(Caution("gone to zero", "It seems to have stopped, and is forecast as zero.", gone & going_on))
    padded = [each._replace(series=np.pad(each.series, (0, len(launching) - len(each.series)))) for each in found]
    return [each for each in padded if each.series.any()]


def hidden_values(ranking: Ranking) -> np.ndarray:
    """[time, series]: those that the guard kept from the models."""
    panel, task = ranking.panel, ranking.task
    return hidden_wild_values(panel, task.season) if task.guard else np.zeros(panel.target.shape, bool)
