"""The error over each key that a study varied."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from forecastlab.report.drawing.forecast import INK, shortened
from forecastlab.report.figures.canvas import (
    MOST_LINES,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    plain_log,
    seeds_note,
)
from forecastlab.report.wording.words import metric_name
from forecastlab.runs import naming
from forecastlab.runs.candidate import Candidate, deviation
from forecastlab.runs.decisions import Ranking

Line = list[tuple[Any, Candidate]]  # the key's values, each with its candidate
_MOST_GROUPS, _MOST_TICKS = 5, 8
_NOISE = "data.noise"
_UNITS = {_NOISE: "deviation of the added noise", "task.horizon": "steps", "task.lookback": "steps"}


def over_keys(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    for key in dict.fromkeys(key for candidate in ranking.tested for key in candidate.varied):
        groups: dict[str, Line] = defaultdict(list)
        swept = [candidate for candidate in ranking.tested if key in candidate.varied]
        choices = [(candidate.model, naming.canonical(candidate.varied[key])) for candidate in swept]
        for candidate, free in zip(swept, naming.varying([each.varied for each in swept], choices), strict=True):
            # Choosing a group, as in optimizer=adamw, also changes its other keys. Those do not split the lines.
            others = free if key.endswith(".name") else {k: v for k, v in candidate.varied.items() if k != key}
            groups[naming.name(candidate.model, others)].append((candidate.varied[key], candidate))
        if not (lines := [(label, points) for label, points in groups.items() if len(points) > 1]):
            continue
        axes = canvas(2.7, _axis_label(key), error_label(ranking, ""))
        places = places_of(axes, key, [value for _, points in lines[:_MOST_GROUPS] for value, _ in points])
        for label, points in lines[:_MOST_GROUPS]:
            axes.plot([], [], label=label, **palette.style(points[0][1]))
            for split, look in (("test", {}), ("train", {"ls": ":", "mfc": "white"})):
                scores = [candidate.scores(split, ranking.metric) for _, candidate in points]
                _draw(
                    axes, [places[naming.canonical(v)] for v, _ in points], scores, palette.style(points[0][1]) | look
                )
        axes.plot([], [], color=INK, label="test")
        axes.plot([], [], ":o", color=INK, mfc="white", ms=4.5, label="training")
        caption = "Choose by the ranking on validation, not by this chart." + seeds_note(swept, "Whiskers")
        if len(lines) > _MOST_GROUPS:
            caption += f" Shown: the {_MOST_GROUPS} best of {len(lines):,} combinations of the other keys."
        yield finish(axes, file_name("sweep", key), f"Error over {key}", caption)


def over_tasks(rankings: list[Ranking], palette: Palette) -> Iterator[Chart]:
    """Absolute and relative error over each numeric key that tells the headline's task from others."""
    for key in rankings[0].varied:
        if not (lines := task_lines(rankings, key)[:MOST_LINES]):
            continue
        metric = rankings[0].metric
        for relative in (False, True):
            label = f"Test {metric_name(metric)} (first point = 1)" if relative else error_label(rankings[0])
            axes = canvas(2.7, _axis_label(key), label)
            places = places_of(axes, key, [value for points in lines for value, _ in points])
            for points in lines:
                first = (points[0][1].score("test", metric) or np.nan) if relative else 1
                scores = [candidate.scores("test", metric) / first for _, candidate in points]
                _draw(axes, [places[naming.canonical(v)] for v, _ in points], scores, palette.style(points[0][1]))
                axes.plot([], [], label=points[0][1].label, **palette.style(points[0][1]))
            title = f"{'Growth of error' if relative else 'Error'} over {key}"
            caption = "Each value is a task of its own, ranked apart."
            caption += seeds_note((candidate for points in lines for _, candidate in points), "Whiskers")
            name = file_name("sweep", key) + ("_relative" if relative else "")
            yield finish(axes, name, title, caption)


def task_lines(rankings: list[Ranking], key: str) -> list[Line]:
    """Each candidate that was tested at several values of the key, with all else as in the first task."""

    def rest(ranking: Ranking) -> tuple[Any, ...]:
        return ranking.source, ranking.metric, {k: v for k, v in ranking.varied.items() if k != key}

    lines: dict[str, dict[float, Candidate]] = defaultdict(dict)
    for ranking in rankings:
        if rest(ranking) == rest(rankings[0]) and _numeric(ranking.varied.get(key)):
            for candidate in ranking.tested:
                # A lookback that follows from the task is no choice of the user's.
                own = {k: v for k, v in candidate.values.items() if not k.startswith("task.") or k in candidate.varied}
                lines[naming.canonical([candidate.model, own])].setdefault(ranking.varied[key], candidate)
    return [sorted(points.items()) for points in lines.values() if len(points) > 1]


class NoiseGrowth(NamedTuple):
    least: float
    most: float
    factors: dict[str, float]  # by model: its test error at the most noise, over that at the least


def noise_growth(rankings: list[Ranking]) -> NoiseGrowth | None:
    """Over the levels that all models with several share."""
    lines, metric = [dict(points) for points in task_lines(rankings, _NOISE)], rankings[0].metric
    if not lines or len(shared := sorted(set.intersection(*map(set, lines)))) < 2:
        return None
    ends = [(points[shared[0]], points[shared[-1]]) for points in reversed(lines)]
    factors = {low.model: high.score("test", metric) / (low.score("test", metric) or np.nan) for low, high in ends}
    return NoiseGrowth(shared[0], shared[-1], factors)


def _numeric(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def places_of(axes: Axes, key: str, tried: list[Any]) -> dict[str, float]:
    """Set the ticks, and give each value's place: numbers at their size, anything else evenly spaced."""
    values = {naming.canonical(value): value for value in tried}
    axes.grid(axis="y")
    if all(map(_numeric, values.values())):
        ticks = sorted(values.values())
        plain_log(axes, "x", ticks)
        gaps = np.diff(np.log(ticks) if axes.get_xscale() == "log" else ticks)
        if gaps.min() > gaps.sum() / 11:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        return values
    order = sorted(
        values, key=lambda text: (not _numeric(values[text]), values[text] if _numeric(values[text]) else text)
    )
    every = -(-len(order) // _MOST_TICKS)
    width = 48 // len(order[::every])
    axes.set_xticks(
        range(len(order))[::every], [shortened(naming.text(key, values[v]), width, 3) for v in order[::every]]
    )
    axes.set_xlim(-0.4, len(order) - 0.6)
    return {text: at for at, text in enumerate(order)}


def _draw(axes: Axes, places: list[float], scores: list[np.ndarray], style: dict[str, Any]) -> None:
    x, mean, spread = np.transpose(
        sorted((x, each.mean(), deviation(each)) for x, each in zip(places, scores, strict=True))
    )
    axes.errorbar(x, mean, spread, lw=1.3, elinewidth=1, capsize=2, **style)


def _axis_label(key: str) -> str:
    return f"{key} ({_UNITS[key]})" if key in _UNITS else key


def file_name(kind: str, key: str) -> str:
    return f"{kind}_" + re.sub(r"\W+", "_", key)[:80]
