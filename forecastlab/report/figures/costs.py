"""What accuracy costs in size and time."""

from collections.abc import Iterator

import numpy as np

from forecastlab.report.contest import Candidate, Ranking, deviation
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
    plain_log,
    rows_canvas,
    selection,
    shown,
)

_CENTRE = 0.15  # the radar's radius for the worst model, which keeps it visible


def pareto_front(cost: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The positions, cheapest first, of those that nothing as cheap matches."""
    order = np.lexsort((error, cost))
    return order[error[order] < np.minimum.accumulate(np.append(np.inf, error[order]))[:-1]]


def trade_offs(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    for key, name, title, label in (
        ("parameters", "size", "Error against size", "Trainable parameters (count)"),
        ("fit_seconds", "fit_time", "Error against training time", "Fit time without compiling (seconds)"),
    ):
        fitted = [setting for setting in _contenders(contest) if setting.measures(key).mean() > 0]
        if len({setting.measures(key).mean() for setting in fitted}) < 2:
            continue
        settings = shown(contest, fitted, MOST_ROWS)
        axes = canvas(2.7, label, error_label(contest))
        for setting in settings:
            x, y = setting.measures(key), setting.scores("test", contest.metric)
            style = palette.style(setting, ms=6, ls="")
            axes.errorbar(x.mean(), y.mean(), deviation(y), elinewidth=1, **style)
            axes.plot([], [], label=setting.label, **style)
        cost = np.array([setting.measures(key).mean() for setting in settings])
        error = np.array([setting.score("test", contest.metric) for setting in settings])
        if len(front := pareto_front(cost, error)) > 1:
            axes.step(cost[front], error[front], "--", where="post", color=INK, lw=0.8, zorder=1, label="Pareto front")
        plain_log(axes, "x", list(cost))
        axes.grid(axis="y")
        caption = "Lower left is better. The Pareto front joins the models that no cheaper one beats."
        yield finish(axes, name, title, caption + selection(settings, fitted))


def latency(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    timed = [s for s in contest.tested if not s.external and s.measures("latency_seconds").mean() > 0]
    if not _contenders(contest) or len(settings := shown(contest, timed, MOST_ROWS)) < 2:
        return
    axes = rows_canvas([setting.label for setting in settings], "Warm latency per sample (µs)")
    for row, setting in enumerate(settings):
        values = 1e6 * setting.measures("latency_seconds")
        axes.plot(values, [row] * len(values), ls="", alpha=0.8, **palette.style(setting, ms=6))
    plain_log(axes, "x", [1e6 * setting.measures("latency_seconds").mean() for setting in settings])
    caption = "The time to forecast one series from one moment, in a batch. A point for each seed."
    yield finish(axes, "latency", "Time to forecast", caption + selection(settings, timed))


def radar_scores(contest: Ranking, settings: list[Candidate], robustness: dict[str, float]) -> dict[str, np.ndarray]:
    """By axis, [setting]: 1 for the best and 0 for the worst; NaN for one that was not tested on it."""
    losses = {
        "Accuracy": [setting.score("test", contest.metric) for setting in settings],
        "Small size": [np.log1p(setting.measures("parameters").mean()) for setting in settings],
        "Fast fit": [np.log(setting.measures("fit_seconds").mean() + 1e-3) for setting in settings],
        "Robustness\nto noise": [robustness.get(setting.model, np.nan) for setting in settings],
        "First-step\naccuracy": [setting.by_step[contest.metric][:, 0].mean() for setting in settings],
    }
    if contest.task.horizon == 1:
        del losses["First-step\naccuracy"]
    scores = {}
    for axis, values in losses.items():
        if np.isfinite(values).any():
            best, span = np.nanmin(values), np.nanmax(values) - np.nanmin(values)
            scores[axis] = 1 - (np.array(values) - best) / (span or 1)
    return scores


def radar(contest: Ranking, robustness: dict[str, float], palette: Palette) -> Iterator[Chart]:
    if len(settings := _contenders(contest)[:MOST_LINES]) < 3:
        return
    scores = radar_scores(contest, settings, robustness)
    angles = np.linspace(0, 2 * np.pi, len(scores) + 1)
    axes = blank(3.3).add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    for setting, values in zip(settings, np.transpose(list(scores.values())), strict=True):
        axes.plot(angles, np.append(values, values[0]), lw=1.1, label=setting.label, **palette.line(setting))
    axes.set_xticks(angles[:-1], list(scores))
    for text, angle in zip(axes.get_xticklabels(), angles, strict=False):
        text.set_horizontalalignment(("center", "left", "right")[int(np.sign(np.sin(angle).round(3)))])
    axes.set_yticks([0, 0.5, 1], [])
    axes.set_ylim(-_CENTRE, 1.06)
    caption = (
        "Each axis runs from the worst of these models, inside, to the best, outside, however small their gap. "
        "A model that was not tested on an axis has no point there."
    )
    yield finish(axes, "radar", "Strengths side by side", caption + selection(settings, _contenders(contest)))


def _contenders(contest: Ranking) -> list[Candidate]:
    """Baselines cost next to nothing, and would squeeze the others into a corner."""
    return [setting for setting in contest.tested if not setting.baseline and not setting.external]
