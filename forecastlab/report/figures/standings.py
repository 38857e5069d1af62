"""Who is ahead, and by more than chance?"""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgb

from forecastlab.report.drawing.forecast import INK
from forecastlab.report.figures.canvas import (
    MOST_ROWS,
    Chart,
    Palette,
    error_label,
    finish,
    left_out_note,
    near_the_leader,
    rows_canvas,
    seeds_note,
    shown,
)
from forecastlab.report.findings.task import Findings
from forecastlab.report.wording.words import metric_name
from forecastlab.runs.candidate import deviation
from forecastlab.runs.decisions import Ranking

_VERDICTS = {"better": ("#0072B2", "+"), "cannot tell": ("#e6e9ed", "?"), "worse": ("#D55E00", "\N{MINUS SIGN}")}


def leaderboard(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    if len(candidates := shown(ranking, ranking.ranked, MOST_ROWS)) < 2:
        return
    axes = rows_canvas(
        [f"{ranking.ranked.index(each) + 1}. {each.label}" for each in candidates], error_label(ranking, "")
    )
    scores = [candidate.scores("validation", ranking.metric) for candidate in candidates]
    rows, colours = np.arange(len(candidates)), list(map(palette.colour, candidates))
    axes.barh(rows, list(map(np.mean, scores)), 0.62, xerr=list(map(deviation, scores)), color=colours, ecolor=INK)
    test = [candidate.score("test", ranking.metric) for candidate in candidates]
    axes.plot(test, rows, "D", ms=4.5, mfc="white", mec=INK, label="test")
    axes.set_xlim(left=0)
    caption = "Bars are validation errors, in whose order the models stand here. Diamonds are test errors."
    caption += seeds_note(candidates, "Whiskers")
    if ranking.blend_leads:
        caption += " The ensemble is listed first in any case."
    yield finish(axes, "leaderboard", "The ranking, on validation", caption + left_out_note(candidates, ranking.ranked))


def intervals(findings: Findings, palette: Palette) -> Iterator[Chart]:
    ranking, ends = findings.ranking, findings.comparisons.intervals
    bounded = near_the_leader(
        ranking, (candidate for candidate in ranking.tested if np.isfinite(ends[candidate]).all())
    )
    if not (candidates := shown(ranking, bounded, MOST_ROWS)):
        return
    axes = rows_canvas([candidate.label for candidate in candidates], error_label(ranking))
    for row, candidate in enumerate(candidates):
        axes.plot(ends[candidate], [row, row], "|-", color=palette.colour(candidate), lw=1.8, ms=7)
        axes.plot(candidate.score("test", ranking.metric), row, **palette.style(candidate, ms=5.5))
    over = "series" if findings.comparisons.pairing.axis == "series" else "time"
    over += " and seeds" if any(len(candidate.runs) > 1 for candidate in candidates) else ""
    caption = (
        f"Each line is the 95% interval of one model's score, over {over}. Models share their hard times, "
        "so two can overlap here and still differ: the comparisons decide that."
    )
    yield finish(
        axes, "intervals", "Test error and its uncertainty", caption + left_out_note(candidates, ranking.tested)
    )


def differences(findings: Findings, palette: Palette) -> Iterator[Chart]:
    ranking = findings.ranking
    pairs = {each: pair for each, pair in findings.comparisons.against_leader().items() if pair.testable}
    if not (candidates := shown(ranking, near_the_leader(ranking, pairs), MOST_ROWS)):
        return
    axes = rows_canvas([candidate.label for candidate in candidates], error_label(ranking, "Difference in test"))
    axes.axvline(0, color=INK, lw=1)
    for row, candidate in enumerate(candidates):
        value, low, high, _ = pairs[candidate].difference
        axes.plot([low, high], [row, row], "|-", color=palette.colour(candidate), lw=1.8, ms=7)
        axes.plot(value, row, **palette.style(candidate, ms=5.5))
    caption = "Right of the vertical line is worse than the winner. Each 95% interval stands alone, unadjusted."
    yield finish(axes, "differences", "Error above the winner's", caption + left_out_note(candidates, list(pairs)))


def verdicts(findings: Findings) -> Iterator[Chart]:
    ranking, comparisons = findings.ranking, findings.comparisons
    if len(candidates := shown(ranking, ranking.tested, MOST_ROWS)) < 2 or comparisons.pairing.obstacle:
        return
    places = [str(ranking.candidates.index(candidate) + 1) for candidate in candidates]
    axes = rows_canvas(
        [f"{place}. {each.label}" for place, each in zip(places, candidates, strict=True)], "Against number"
    )
    cells = np.ones((len(candidates), len(candidates), 3))
    for row, column in np.argwhere(~np.eye(len(candidates), dtype=bool)):
        verdict = comparisons.between(candidates[row], candidates[column]).verdict
        cells[row, column] = to_rgb(_VERDICTS[verdict][0])
        ink = INK if verdict == "cannot tell" else "white"
        axes.text(column, row, _VERDICTS[verdict][1], ha="center", va="center", color=ink, in_layout=False)
    edges = np.arange(len(candidates) + 1) - 0.5
    axes.pcolormesh(edges, edges, cells, edgecolors="white", lw=1)
    axes.set_xticks(range(len(candidates)), places, fontsize=7.5)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    for word, (colour, sign) in _VERDICTS.items():
        axes.plot([], [], "s", ms=9, color=colour, label=f"{sign} {word}")
    caption = "Read along a row: is that model better or worse on test than the one numbered below?"
    yield finish(axes, "verdicts", "Every pair's verdict", caption + left_out_note(candidates, ranking.tested))


def measures(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    """A bar chart for each usual measure."""
    if len(candidates := shown(ranking, ranking.tested, MOST_ROWS)) < 2:
        return
    described = {
        "rmse": (f"Test {metric_name('rmse')}", error_label(ranking, metric="rmse"), "Shorter is better."),
        "mae": (f"Test {metric_name('mae')}", error_label(ranking, metric="mae"), "Shorter is better."),
        "r2": ("Variation explained", "Test R² (1 is perfect)", "Below zero is worse than knowing only the mean."),
        "same_sign": ("Right side of the average", "Same sign (% of test values)", "It asks only: above or below?"),
        "direction": (
            "Right direction of change",
            "Direction (% of test steps)",
            "Up, down or level, from one date to the next.",
        ),
    }
    for metric, (title, label, caption) in described.items():
        scores = [candidate.scores("test", metric) * (100 if "% of" in label else 1) for candidate in candidates]
        if np.isfinite(means := list(map(np.mean, scores))).any():
            axes = rows_canvas([candidate.label for candidate in candidates], label)
            colours = list(map(palette.colour, candidates))
            axes.barh(range(len(means)), means, 0.62, xerr=list(map(deviation, scores)), color=colours, ecolor=INK)
            caption += seeds_note(candidates, "Whiskers")
            yield finish(axes, f"test_{metric}", title, caption + left_out_note(candidates, ranking.tested))
