"""A search: its validation scores in the order of the trials, and over each key."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from forecastlab.report.drawing.forecast import INK
from forecastlab.report.figures.canvas import Chart, canvas, error_label, finish, plain_log, whole_numbers
from forecastlab.report.figures.sweeps import file_name, places_of
from forecastlab.runs import naming
from forecastlab.runs.decisions import ScoredTrial, TaskDecisions

_TRIAL, _BEST, _MOST_KEYS = "#332288", "#CC6677", 8


def trials(task: TaskDecisions) -> Iterator[Chart]:
    if len(scored := [each for each in task.trials if each.scored]) < 2:
        return
    label, numbers = error_label(task.ranking, "Validation"), [each.number for each in scored]
    axes = canvas(2.7, "Trial", label)
    best_so_far = np.minimum.accumulate([each.score for each in scored])
    axes.step(numbers, best_so_far, where="post", color=INK, lw=0.8, label="best so far")
    _points(axes, numbers, scored)
    whole_numbers(axes)
    yield finish(axes, "search", "The search, trial by trial", "A line that still falls asks for more trials.")

    for key in list(scored[0].trial.values)[:_MOST_KEYS]:
        tried = [each for each in scored if key in each.trial.values]
        values = [each.trial.values[key] for each in tried]
        if len(set(map(naming.canonical, values))) > 1:
            axes = canvas(2.7, key, label)
            places = places_of(axes, key, values)
            _points(axes, [places[naming.canonical(value)] for value in values], tried)
            caption = "A point for each trial. Where the best lies at an edge, widen the range."
            yield finish(axes, file_name("search", key), f"The search over {key}", caption)


def _points(axes: Axes, places: list[float] | list[int], scored: list[ScoredTrial]) -> None:
    scores = [each.score for each in scored]
    best = int(np.argmin(scores))
    axes.plot(places, scores, "o", ms=4.5, color=_TRIAL, alpha=0.8, label="trial")
    axes.plot(places[best], scores[best], "*", ms=11, color=_BEST, label="best")
    plain_log(axes, "y", scores)
    axes.grid(True, axis="y")
