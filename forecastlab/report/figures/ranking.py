"""Who is ahead, and by more than chance?"""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgb

from forecastlab.report.contest import Ranking, deviation
from forecastlab.report.drawing import INK
from forecastlab.report.figures.canvas import (
    MOST_ROWS,
    Chart,
    Palette,
    error_label,
    finish,
    rows_canvas,
    selection,
    shown,
    within_reach,
)
from forecastlab.report.findings import Findings
from forecastlab.report.words import metric_name

_VERDICTS = {"better": ("#0072B2", "+"), "cannot tell": ("#e6e9ed", "?"), "worse": ("#D55E00", "\N{MINUS SIGN}")}


def leaderboard(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    if len(settings := shown(contest, contest.ranked, MOST_ROWS)) < 2:
        return
    axes = rows_canvas([f"{contest.ranked.index(s) + 1}. {s.label}" for s in settings], error_label(contest, ""))
    scores = [setting.scores("validation", contest.metric) for setting in settings]
    rows, colours = np.arange(len(settings)), list(map(palette.colour, settings))
    axes.barh(rows, list(map(np.mean, scores)), 0.62, xerr=list(map(deviation, scores)), color=colours, ecolor=INK)
    test = [setting.score("test", contest.metric) for setting in settings]
    axes.plot(test, rows, "D", ms=4.5, mfc="white", mec=INK, label="test")
    axes.set_xlim(left=0)
    caption = (
        "Bars are validation errors, which decide the ranking; shorter is better. Whiskers show the spread over seeds."
    )
    yield finish(axes, "leaderboard", "The ranking, on validation", caption + selection(settings, contest.ranked))


def intervals(findings: Findings, palette: Palette) -> Iterator[Chart]:
    contest, ends = findings.contest, findings.comparisons.intervals
    bounded = within_reach(contest, (setting for setting in contest.tested if np.isfinite(ends[setting]).all()))
    if not (settings := shown(contest, bounded, MOST_ROWS)):
        return
    axes = rows_canvas([setting.label for setting in settings], error_label(contest))
    for row, setting in enumerate(settings):
        axes.plot(ends[setting], [row, row], "|-", color=palette.colour(setting), lw=1.8, ms=7)
        axes.plot(setting.score("test", contest.metric), row, **palette.style(setting, ms=5.5))
    caption = (
        "Each line is the 95% interval of one model's score, over time and seeds. Models share their hard days, "
        "so two can overlap here and still differ: the comparisons decide that."
    )
    yield finish(axes, "intervals", "Test error and its uncertainty", caption + selection(settings, contest.tested))


def differences(findings: Findings, palette: Palette) -> Iterator[Chart]:
    contest = findings.contest
    pairs = {s: pair for s, pair in findings.comparisons.against_leader().items() if pair.testable}
    if not (settings := shown(contest, within_reach(contest, pairs), MOST_ROWS)):
        return
    axes = rows_canvas([setting.label for setting in settings], error_label(contest, "Difference in test"))
    axes.axvline(0, color=INK, lw=1)
    for row, setting in enumerate(settings):
        value, low, high, _ = pairs[setting].difference
        axes.plot([low, high], [row, row], "|-", color=palette.colour(setting), lw=1.8, ms=7)
        axes.plot(value, row, **palette.style(setting, ms=5.5))
    caption = "Right of the vertical line is worse than the winner. Each 95% interval stands alone, unadjusted."
    yield finish(axes, "differences", "Error above the winner's", caption + selection(settings, list(pairs)))


def verdicts(findings: Findings) -> Iterator[Chart]:
    contest, comparisons = findings.contest, findings.comparisons
    if len(settings := shown(contest, contest.tested, MOST_ROWS)) < 2 or comparisons.design.obstacle:
        return
    places = [str(contest.settings.index(setting) + 1) for setting in settings]
    axes = rows_canvas([f"{place}. {s.label}" for place, s in zip(places, settings, strict=True)], "Against number")
    cells = np.ones((len(settings), len(settings), 3))
    for row, column in np.argwhere(~np.eye(len(settings), dtype=bool)):
        verdict = comparisons.between(settings[row], settings[column]).verdict
        cells[row, column] = to_rgb(_VERDICTS[verdict][0])
        ink = INK if verdict == "cannot tell" else "white"
        axes.text(column, row, _VERDICTS[verdict][1], ha="center", va="center", color=ink, in_layout=False)
    edges = np.arange(len(settings) + 1) - 0.5
    axes.pcolormesh(edges, edges, cells, edgecolors="white", lw=1)
    axes.set_xticks(range(len(settings)), places, fontsize=7.5)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    for verdict, (colour, sign) in _VERDICTS.items():
        axes.plot([], [], "s", ms=9, color=colour, label=f"{sign} {verdict}")
    caption = "Read along a row: is that model better or worse on test than the one numbered below?"
    yield finish(axes, "verdicts", "Every pair's verdict", caption + selection(settings, contest.tested))


def measures(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    """A bar chart for each usual measure."""
    if len(settings := shown(contest, contest.tested, MOST_ROWS)) < 2:
        return
    described = {
        "rmse": (f"Test {metric_name('rmse')}", error_label(contest, metric="rmse"), "Shorter is better."),
        "mae": (f"Test {metric_name('mae')}", error_label(contest, metric="mae"), "Shorter is better."),
        "r2": ("Variation explained", "Test R² (1 is perfect)", "Below zero is worse than knowing only the mean."),
        "same_sign": ("Right side of the average", "Same sign (% of test values)", "It asks only: above or below?"),
        "direction": ("Right direction of change", "Direction (% of test steps)", "Up, down or level, step by step."),
    }
    for metric, (title, label, caption) in described.items():
        scores = [setting.scores("test", metric) * (100 if "% of" in label else 1) for setting in settings]
        if np.isfinite(means := list(map(np.mean, scores))).any():
            axes = rows_canvas([setting.label for setting in settings], label)
            colours = list(map(palette.colour, settings))
            axes.barh(range(len(means)), means, 0.62, xerr=list(map(deviation, scores)), color=colours, ecolor=INK)
            yield finish(axes, f"test_{metric}", title, caption + selection(settings, contest.tested))
