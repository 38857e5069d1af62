"""The data, and the winner's forecast beyond it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecastlab.data.time.clock import DAY
from forecastlab.report.drawing.forecast import (
    FORECAST_BLUE,
    INK,
    draw_series,
    largest_series,
    series_key,
    series_label,
    shortened,
    time_axis,
    times,
)
from forecastlab.report.figures.canvas import Chart, Palette, blank, canvas, finish
from forecastlab.report.wording.plain import steps
from forecastlab.runs.decisions import Ranking

_MOST_POINTS = 3000
_ZOOM_DAYS = 14


def forecasts(ranking: Ranking, table: pd.DataFrame | None, palette: Palette) -> Iterator[Chart]:
    if table is None or ranking.winner is None:
        return
    panel, task = ranking.panel, ranking.winner.first.task
    for place, series in enumerate(largest_series(panel, task)):
        axes = canvas(2.4)
        draw_series(
            axes,
            panel,
            task,
            series,
            table,
            FORECAST_BLUE if ranking.winner.baseline else palette.colour(ranking.winner),
        )
        time_axis(axes, panel, 7)
        name = f"forecast_{place + 1}" if place else "forecast"
        first, last = (panel.clock.label(panel.rows + step, series) for step in (0, task.horizon - 1))
        caption = f"The forecast is for {first}." if first == last else f"The forecast runs from {first} to {last}."
        if not re.fullmatch(r"[\w ./-]{,40}", panel.ids[series], re.ASCII):  # the title may have lost part of it
            caption += f" Series: {panel.ids[series]}"
        yield finish(axes, name, f"Forecast of {series_label(panel, series)}", caption)


def splits(ranking: Ranking) -> Iterator[Chart]:
    panel, task = ranking.panel, ranking.task
    size = -(-panel.rows // _MOST_POINTS)
    rows = np.arange(panel.rows)
    mean = pd.DataFrame(panel.target, copy=False).mean(axis=1).groupby(rows // size).mean()
    axes = canvas(2.4, "", panel.target_name)
    axes.plot(times(panel, 0, rows[::size]), mean, color=INK, lw=0.7)
    if task.backtested and not panel.examples:
        ends = times(
            panel, 0, np.minimum([task.train_start, task.train_end, task.validation_end, task.test_end], rows[-1])
        )
        for at, (name, colour) in enumerate((("training", "#eef0f3"), ("validation", "#fbe3b0"), ("test", "#bfe0f5"))):
            axes.axvspan(ends[at], ends[at + 1], color=colour, lw=0, zorder=0, label=name)
    time_axis(axes, panel, 7)
    caption = "The mean of all series. " if panel.series > 1 else ""
    if size > 1:
        caption += f"Each point is the mean of {steps(panel.clock, size)}."
    yield finish(axes, "data_splits", "The whole history", caption)


def recent(ranking: Ranking) -> Iterator[Chart]:
    """The last fortnight of the largest series and of one covariate, where the rhythm of a week can be seen."""
    panel = ranking.panel
    per_day = panel.clock.rows_in(DAY)
    count = min(_ZOOM_DAYS * per_day, _MOST_POINTS) if per_day else 120
    rows = np.arange(max(0, panel.rows - count), panel.rows)
    series = sorted(largest_series(panel, ranking.task))
    lines = [(series_label(panel, index), panel.target_name, index, panel.target[rows, index]) for index in series]
    covariates = panel.past | panel.future
    numeric = [name for name in covariates if not panel.categories.is_indicator(name)]
    if numeric and series:
        values = covariates[numeric[0]]
        whose = f" of {series_label(panel, series[0])}" if values.shape[1] > 1 else ""
        lines.append((numeric[0] + whose, "covariate", series[0], values[rows, series[0] % values.shape[1]]))
    if not lines or (len(lines) == 1 and 2 * len(rows) > panel.rows):
        return
    aligned = len(np.unique(panel.clock.offsets)) == 1
    stack = blank(0.5 + len(lines) * (0.95 if aligned else 1.3)).subplots(len(lines), sharex=aligned, squeeze=False)
    for axes, (title, unit, index, values) in zip(stack[:, 0], lines, strict=True):
        when = times(panel, index, rows)
        axes.plot(when, values, color="#D55E00" if unit == "covariate" else INK, lw=0.8)
        axes.set_title(shortened(title, 44), loc="left", size=9, y=1, pad=3)
        axes.set_ylabel(shortened(unit, 12, 2), size=7.5)
        axes.locator_params(axis="y", nbins=3)
        if panel.clock.dated and panel.clock.seconds <= DAY:
            days = np.unique(when.astype("datetime64[D]"))
            for at, day in enumerate(days[~np.is_busday(days)]):
                axes.axvspan(day, day + 1, color="#e6e9ed", lw=0, zorder=0, label=None if at else "weekend")
        axes.set_xlim(when[0], when[-1])
        if not aligned or axes is stack[-1, 0]:
            time_axis(axes, panel, 7)
    caption = ("The largest series." if panel.series > len(series) else "") + series_key(panel, series)
    yield finish(stack[0, 0], "data_recent", "A closer look at the latest values", caption)
