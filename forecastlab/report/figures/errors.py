"""Where the errors fall: by horizon step, over time and by series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from forecastlab.evaluation.metrics import metric
from forecastlab.report.drawing.forecast import INK, series_key, series_label, shortened, time_axis, times
from forecastlab.report.figures.canvas import (
    MOST_LINES,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    left_out_note,
    line,
    near_the_leader,
    rows_canvas,
    seeds_note,
    shown,
    whole_numbers,
)
from forecastlab.report.sections.display import HARDEST_SERIES
from forecastlab.report.wording.plain import step_name
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking

_MOST_PERIODS, _MOST_EDGES = 60, 30_000


def by_step(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    if ranking.task.horizon < 2 or not (
        candidates := shown(ranking, near_the_leader(ranking, ranking.tested), MOST_LINES)
    ):
        return
    steps, some = np.arange(ranking.task.horizon) + 1, left_out_note(candidates, ranking.tested)
    axes = canvas(2.7, _ahead(ranking), error_label(ranking))
    for candidate in candidates:
        line(axes, steps, candidate.by_step[ranking.metric], candidate.label, **palette.line(candidate))
    whole_numbers(axes)
    yield finish(
        axes, "error_by_step", "Error by how far ahead", f"Lower is better.{seeds_note(candidates, 'Bands')}{some}"
    )

    naive = next((each for each in ranking.tested if each.model == "persistence"), ranking.best_baseline)
    if (
        naive in ranking.tested
        and naive
        and (others := [candidate for candidate in candidates if candidate is not naive])
    ):
        theirs = naive.by_step[ranking.metric].mean(axis=0)
        axes = canvas(2.7, _ahead(ranking), "Error saved (%)")
        axes.axhline(0, color=INK, lw=0.8)
        for candidate in others:
            saved = 100 * (1 - candidate.by_step[ranking.metric] / np.where(theirs > 0, theirs, np.nan))
            line(axes, steps, saved, candidate.label, **palette.line(candidate))
        whole_numbers(axes)
        caption = f"Above zero is better than {naive.label}.{seeds_note(others, 'Bands')}"
        caption += left_out_note([naive, *others], ranking.tested)
        yield finish(axes, "gain_by_step", f"Gain over {naive.label}", caption)


def coverage(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    """By step, or by model at a horizon of one."""
    if not ranking.leader or len(levels := ranking.leader.first.task.quantiles) < 2:
        return
    alike = [candidate for candidate in ranking.tested if candidate.first.task.quantiles == levels]
    candidates, promised, label = shown(ranking, alike, 5), 100 * (levels[-1] - levels[0]), "Test values inside (%)"
    promise: dict[str, Any] = {"color": INK, "lw": 1, "ls": "--", "label": f"promised: {promised:g}%"}
    if ranking.task.horizon > 1:
        axes = canvas(2.7, _ahead(ranking), label)
        for candidate in candidates:
            held = 100 * candidate.by_step["coverage"]
            line(axes, np.arange(ranking.task.horizon) + 1, held, candidate.label, **palette.line(candidate))
        axes.axhline(promised, **promise)
        axes.set_ylim(min(axes.get_ylim()[0], promised - 20), 101)
        whole_numbers(axes)
    else:
        axes = rows_canvas([candidate.label for candidate in candidates], label)
        shares = [100 * candidate.score("test", "coverage") for candidate in candidates]
        axes.barh(range(len(candidates)), shares, 0.62, color=list(map(palette.colour, candidates)))
        axes.axvline(promised, **promise)
        axes.set_xlim(0, 100)
    caption = "A bar that ends left of the dashed line had too narrow an interval; one that passes it was cautious."
    if ranking.task.horizon > 1:
        caption = "Below the dashed line an interval was too narrow; above it, cautious."
        caption += seeds_note(candidates, "Bands")
    caption += left_out_note(candidates, alike)
    yield finish(axes, "coverage", f"Did the {promised:g}% interval hold?", caption)


def over_time(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    if not ranking.leader or len(origins := ranking.task.origins(ranking.panel, "test")) < 2:
        return
    size = -(-len(origins) // _MOST_PERIODS)
    starts = np.arange(0, len(origins), size)
    axes = canvas(2.7, "", error_label(ranking))
    for candidate in _leader_and_baseline(ranking):
        sums = {loss: np.add.reduceat(values, starts, axis=1) for loss, values in candidate.sums("origin").items()}
        when = times(ranking.panel, 0, origins[starts])
        line(axes, when, metric(ranking.metric, sums), candidate.label, **palette.line(candidate, markevery=1, ms=3))
    time_axis(axes, ranking.panel, 7)
    axes.set_ylim(bottom=0)
    caption = (
        f"Each point {f'pools {size:,} successive forecasts' if size > 1 else 'is one forecast'}, dated by its start."
    )
    caption += seeds_note(_leader_and_baseline(ranking), "Bands")
    if len(np.unique(ranking.panel.clock.offsets)) > 1:
        caption += f" The series differ in their dates; these are those of {shortened(ranking.panel.ids[0], 60)}."
    yield finish(axes, "error_over_time", "Error through the test period", caption)


def by_series(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    if not ranking.leader or ranking.panel.series < 2:
        return
    panel, errors = ranking.panel, {each: each.by_series("mase") for each in _leader_and_baseline(ranking)}
    ours = errors[ranking.leader]
    if len(scored := np.flatnonzero(np.isfinite(ours))):
        worst = scored[np.argsort(-ours[scored], kind="stable")[:HARDEST_SERIES]]
        labels = [shortened(series_label(panel, index), 26) for index in worst]
        axes = rows_canvas(labels, error_label(ranking, metric="mase"))
        for candidate, values in errors.items():
            axes.plot(values[worst], range(len(worst)), ls="", label=candidate.label, **palette.style(candidate, ms=6))
        axes.set_xlim(left=0)
        caption = "The series where the winner's error is largest for their size; series.csv has all."
        if (baseline := ranking.best_baseline) in errors and baseline and baseline is not ranking.leader:
            beaten = int((ours < errors[baseline]).sum())
            caption += f" By that measure it beats {baseline.label} on {beaten:,} of {len(scored):,} series."
        yield finish(axes, "error_by_series", "The hardest series", caption + series_key(panel, worst))
    own = metric(ranking.metric, ranking.leader.sums("series")).mean(axis=0)
    if (places := panel.coordinates) is not None and np.isfinite(places[np.isfinite(own)]).all(axis=1).any():
        yield _map(ranking, places, own)


def _map(ranking: Ranking, places: np.ndarray, errors: np.ndarray) -> Chart:
    axes, graph = canvas(3.5), ranking.panel.graph
    if graph is not None and len(graph) <= _MOST_EDGES:
        edges = np.stack([places[graph.source], places[graph.target]], axis=1)
        axes.add_collection(LineCollection(list(edges), colors="#b9c0c8", lw=0.7, zorder=1))
    order = np.argsort(errors)  # the largest are drawn last, on top
    size = float(np.clip(3000 / len(errors), 2, 36))
    low, high = np.nanmin(errors), np.nanquantile(errors, 0.98)
    dots = axes.scatter(
        places[order, 0],
        places[order, 1],
        s=size,
        c=errors[order],
        cmap="viridis_r",
        vmin=low,
        vmax=high,
        lw=0,
        zorder=2,
    )
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    extend = "max" if high < np.nanmax(errors) else "neither"
    bar = axes.figure.colorbar(dots, ax=axes, shrink=0.85, extend=extend, ticks=MaxNLocator(5))
    bar.set_label(shortened(error_label(ranking), 36, 2))
    return finish(axes, "error_map", "The winner's error on the map", "Each dot is a series; darker is a larger error.")


def _ahead(ranking: Ranking) -> str:
    return f"{step_name(ranking.panel.clock).capitalize()}s ahead"


def _leader_and_baseline(ranking: Ranking) -> list[Candidate]:
    return [candidate for candidate in ranking.tested if candidate in (ranking.leader, ranking.best_baseline)]
