"""Where the errors fall: by horizon step, over time and by series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from forecastlab.evaluation.metrics import metric
from forecastlab.report.contest import Candidate, Ranking
from forecastlab.report.display import HARDEST_SERIES
from forecastlab.report.drawing import INK, fitted, time_axis, times
from forecastlab.report.figures.canvas import (
    MOST_LINES,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    line,
    rows_canvas,
    selection,
    shown,
    whole_numbers,
    within_reach,
)

_MOST_PERIODS, _MOST_EDGES = 60, 30_000
_STEP = "Steps ahead (rows)"


def by_step(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    if contest.task.horizon < 2 or not (settings := shown(contest, within_reach(contest, contest.tested), MOST_LINES)):
        return
    steps, some = np.arange(contest.task.horizon) + 1, selection(settings, contest.tested)
    axes = canvas(2.7, _STEP, error_label(contest))
    for setting in settings:
        line(axes, steps, setting.by_step[contest.metric], setting.label, **palette.line(setting))
    whole_numbers(axes)
    yield finish(axes, "error_by_step", "Error by how far ahead", f"Bands show the spread over seeds.{some}")

    naive = next((s for s in contest.tested if s.model == "persistence"), contest.best_baseline)
    if naive in contest.tested and naive and (others := [setting for setting in settings if setting is not naive]):
        theirs = naive.by_step[contest.metric].mean(axis=0)
        axes = canvas(2.7, _STEP, "Error saved (%)")
        axes.axhline(0, color=INK, lw=0.8)
        for setting in others:
            saved = 100 * (1 - setting.by_step[contest.metric] / np.where(theirs > 0, theirs, np.nan))
            line(axes, steps, saved, setting.label, **palette.line(setting))
        whole_numbers(axes)
        caption = f"Above zero is better than {naive.label}.{selection([naive, *others], contest.tested)}"
        yield finish(axes, "gain_by_step", f"Gain over {naive.label}", caption)


def coverage(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    """By step, or by model at a horizon of one."""
    if not contest.leader or len(levels := contest.leader.runs[0].task.quantiles) < 2:
        return
    alike = [setting for setting in contest.tested if setting.runs[0].task.quantiles == levels]
    settings, promised, label = shown(contest, alike, 5), 100 * (levels[-1] - levels[0]), "Test values inside (%)"
    promise: dict[str, Any] = {"color": INK, "lw": 1, "ls": "--", "label": f"promised: {promised:g}%"}
    if contest.task.horizon > 1:
        axes = canvas(2.7, _STEP, label)
        for setting in settings:
            held = 100 * setting.by_step["coverage"]
            line(axes, np.arange(contest.task.horizon) + 1, held, setting.label, **palette.line(setting))
        axes.axhline(promised, **promise)
        axes.set_ylim(min(axes.get_ylim()[0], promised - 20), 101)
        whole_numbers(axes)
    else:
        axes = rows_canvas([setting.label for setting in settings], label)
        shares = [100 * setting.score("test", "coverage") for setting in settings]
        axes.barh(range(len(settings)), shares, 0.62, color=list(map(palette.colour, settings)))
        axes.axvline(promised, **promise)
        axes.set_xlim(0, 100)
    caption = "Below the dashed line an interval was too narrow; above it, cautious." + selection(settings, alike)
    yield finish(axes, "coverage", f"Did the {promised:g}% interval hold?", caption)


def over_time(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    if not contest.leader or len(origins := contest.task.origins(contest.panel, "test")) < 2:
        return
    size = -(-len(origins) // _MOST_PERIODS)
    starts = np.arange(0, len(origins), size)
    axes = canvas(2.7, "", error_label(contest))
    for setting in _protagonists(contest):
        sums = {loss: np.add.reduceat(values, starts, axis=1) for loss, values in setting.sums("origin").items()}
        when = times(contest.panel, 0, origins[starts])
        line(axes, when, metric(contest.metric, sums), setting.label, **palette.line(setting))
    time_axis(axes, contest.panel, 7)
    axes.set_ylim(bottom=0)
    caption = (
        f"Each point {f'pools {size:,} forecasts in a row' if size > 1 else 'is one forecast'}, dated by its start."
    )
    if len(np.unique(contest.panel.clock.offsets)) > 1:
        caption += f" The series differ in their dates; these are those of {fitted(contest.panel.ids[0], 60)}."
    yield finish(axes, "error_over_time", "Error through the test period", caption)


def by_series(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    if not contest.leader or contest.panel.series < 2:
        return
    errors = {s: metric(contest.metric, s.sums("series")).mean(axis=0) for s in _protagonists(contest)}
    ours = errors[contest.leader]
    scored = np.flatnonzero(np.isfinite(ours))
    worst = scored[np.argsort(-ours[scored], kind="stable")[:HARDEST_SERIES]]
    axes = rows_canvas([fitted(contest.panel.ids[index], 26) for index in worst], error_label(contest))
    for setting, values in errors.items():
        axes.plot(values[worst], range(len(worst)), ls="", label=setting.label, **palette.style(setting, ms=6))
    axes.set_xlim(left=0)
    caption = "The series where the winner's error is largest; series.csv has all."
    if (baseline := contest.best_baseline) in errors and baseline and baseline is not contest.leader:
        caption += f" It beats {baseline.label} on {int((ours < errors[baseline]).sum()):,} of {len(scored):,} series."
    yield finish(axes, "error_by_series", "The hardest series", caption)
    if (places := contest.panel.coordinates) is not None and np.isfinite(places[scored]).all(axis=1).any():
        yield _map(contest, places, ours)


def _map(contest: Ranking, places: np.ndarray, errors: np.ndarray) -> Chart:
    axes, graph = canvas(3.5), contest.panel.graph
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
    bar.set_label(fitted(error_label(contest), 36, 2))
    return finish(axes, "error_map", "The winner's error on the map", "Each dot is a series; darker is a larger error.")


def _protagonists(contest: Ranking) -> list[Candidate]:
    return [setting for setting in contest.tested if setting in (contest.leader, contest.best_baseline)]
