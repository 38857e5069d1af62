"""What accuracy costs in size and time."""

from collections.abc import Iterator

import numpy as np

from forecastlab.report.drawing.forecast import INK
from forecastlab.report.figures.canvas import (
    MOST_ROWS,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    left_out_note,
    plain_log,
    rows_canvas,
    seeds_note,
    shown,
)
from forecastlab.runs.candidate import Candidate, Measure, deviation
from forecastlab.runs.decisions import Ranking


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
        costly = [candidate for candidate in own_models(ranking) if candidate.measures(key).mean() > 0]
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
        caption = "Lower left is better."
        if len(front) > 1:
            caption += " The Pareto front joins the models that no cheaper one beats."
        caption += seeds_note(candidates, "Whiskers") + (" Baselines are not shown." if ranking.best_baseline else "")
        yield finish(axes, name, title, caption + left_out_note(candidates, costly))


def latency(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    timed = [each for each in ranking.tested if not each.external and each.measures("latency_seconds").mean() > 0]
    if not own_models(ranking) or len(candidates := shown(ranking, timed, MOST_ROWS)) < 2:
        return
    axes = rows_canvas([candidate.label for candidate in candidates], "Warm latency per sample (µs)")
    for row, candidate in enumerate(candidates):
        values = 1e6 * candidate.measures("latency_seconds")
        axes.plot(values, [row] * len(values), ls="", alpha=0.8, **palette.style(candidate, ms=6))
    plain_log(axes, "x", [1e6 * candidate.measures("latency_seconds").mean() for candidate in candidates])
    caption = "The time to forecast one series from one moment, in a batch. A point for each run."
    yield finish(axes, "latency", "Time to forecast", caption + left_out_note(candidates, timed))


def own_models(ranking: Ranking) -> list[Candidate]:
    """Baselines cost next to nothing, and would squeeze the others into a corner."""
    return [candidate for candidate in ranking.tested if not candidate.baseline and not candidate.external]
