"""What accuracy costs in size and time."""

from collections.abc import Iterator

import numpy as np

from forecastlab.report.drawing import INK
from forecastlab.report.figures.canvas import (
    MOST_LINES,
    MOST_ROWS,
    Chart,
    Palette,
    blank,
    canvas,
    error_label,
    finish,
    left_out_note,
    plain_log,
    rows_canvas,
    shown,
)
from forecastlab.runs.candidate import Candidate, Measure, deviation
from forecastlab.runs.decisions import Ranking

_CENTRE = 0.15  # the radar's radius for the worst model, which keeps it visible


def pareto_front(cost: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The positions, cheapest first, of those whose error is below that of everything as cheap."""
    order = np.lexsort((error, cost))
    return order[error[order] < np.minimum.accumulate(np.append(np.inf, error[order]))[:-1]]


def trade_offs(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    costs: list[tuple[Measure, str, str, str]] = [
        ("parameters", "size", "Error against size", "Trainable parameters (count)"),
        ("fit_seconds", "fit_time", "Error against training time", "Fit time without compiling (seconds)"),
    ]
    for key, name, title, label in costs:
        costly = [candidate for candidate in _own_models(ranking) if candidate.measures(key).mean() > 0]
        if len({candidate.measures(key).mean() for candidate in costly}) < 2:
            continue
        candidates = shown(ranking, costly, MOST_ROWS)
        axes = canvas(2.7, label, error_label(ranking))
        for candidate in candidates:
            x, y = candidate.measures(key), candidate.scores("test", ranking.metric)
            style = palette.style(candidate, ms=6, ls="")
            axes.errorbar(x.mean(), y.mean(), deviation(y), elinewidth=1, **style)
            axes.plot([], [], label=candidate.label, **style)
        cost = np.array([candidate.measures(key).mean() for candidate in candidates])
        error = np.array([candidate.score("test", ranking.metric) for candidate in candidates])
        if len(front := pareto_front(cost, error)) > 1:
            axes.step(cost[front], error[front], "--", where="post", color=INK, lw=0.8, zorder=1, label="Pareto front")
        plain_log(axes, "x", list(cost))
        axes.grid(axis="y")
        caption = "Lower left is better. The Pareto front joins the models that no cheaper one beats."
        yield finish(axes, name, title, caption + left_out_note(candidates, costly))


def latency(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    timed = [each for each in ranking.tested if not each.external and each.measures("latency_seconds").mean() > 0]
    if not _own_models(ranking) or len(candidates := shown(ranking, timed, MOST_ROWS)) < 2:
        return
    axes = rows_canvas([candidate.label for candidate in candidates], "Warm latency per sample (µs)")
    for row, candidate in enumerate(candidates):
        values = 1e6 * candidate.measures("latency_seconds")
        axes.plot(values, [row] * len(values), ls="", alpha=0.8, **palette.style(candidate, ms=6))
    plain_log(axes, "x", [1e6 * candidate.measures("latency_seconds").mean() for candidate in candidates])
    caption = "The time to forecast one series from one moment, in a batch. A point for each seed."
    yield finish(axes, "latency", "Time to forecast", caption + left_out_note(candidates, timed))


def radar_scores(ranking: Ranking, candidates: list[Candidate], robustness: dict[str, float]) -> dict[str, np.ndarray]:
    """By axis, [candidate]: 1 for the best and 0 for the worst; NaN for one that was not tested on it."""
    losses = {
        "Accuracy": [candidate.score("test", ranking.metric) for candidate in candidates],
        "Small size": [np.log1p(candidate.measures("parameters").mean()) for candidate in candidates],
        "Fast fit": [np.log(candidate.measures("fit_seconds").mean() + 1e-3) for candidate in candidates],
        "Robustness\nto noise": [robustness.get(candidate.model, np.nan) for candidate in candidates],
        "First-step\naccuracy": [candidate.by_step[ranking.metric][:, 0].mean() for candidate in candidates],
    }
    if ranking.task.horizon == 1:
        del losses["First-step\naccuracy"]
    scores = {}
    for axis, values in losses.items():
        if np.isfinite(values).any():
            best, span = np.nanmin(values), np.nanmax(values) - np.nanmin(values)
            scores[axis] = 1 - (np.array(values) - best) / (span or 1)
    return scores


def radar(ranking: Ranking, robustness: dict[str, float], palette: Palette) -> Iterator[Chart]:
    if len(candidates := _own_models(ranking)[:MOST_LINES]) < 3:
        return
    scores = radar_scores(ranking, candidates, robustness)
    angles = np.linspace(0, 2 * np.pi, len(scores) + 1)
    axes = blank(3.3).add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    for candidate, values in zip(candidates, np.transpose(list(scores.values())), strict=True):
        axes.plot(angles, np.append(values, values[0]), lw=1.1, label=candidate.label, **palette.line(candidate))
    axes.set_xticks(angles[:-1], list(scores))
    for text, angle in zip(axes.get_xticklabels(), angles, strict=False):
        text.set_horizontalalignment(("center", "left", "right")[int(np.sign(np.sin(angle).round(3)))])
    axes.set_yticks([0, 0.5, 1], [])
    axes.set_ylim(-_CENTRE, 1.06)
    caption = (
        "Each axis runs from the worst of these models, inside, to the best, outside, however small their gap. "
        "A model that was not tested on an axis has no point there."
    )
    yield finish(axes, "radar", "Strengths side by side", caption + left_out_note(candidates, _own_models(ranking)))


def _own_models(ranking: Ranking) -> list[Candidate]:
    """Baselines cost next to nothing, and would squeeze the others into a corner."""
    return [candidate for candidate in ranking.tested if not candidate.baseline and not candidate.external]
