"""How training went."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecastlab.report.figures.canvas import (
    MOST_LINES,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    left_out_note,
    plain_log,
    whole_numbers,
)
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking


def curves(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    trained = [candidate for candidate in ranking.candidates if candidate.curves]
    candidates = trained[:MOST_LINES]
    colours = palette.distinct_colours(candidates)
    for column, name, title, label in (
        ("validation", "learning_curves", "Validation error while training", error_label(ranking, "Validation")),
        ("train_loss", "training_loss", "Training loss", "Loss (each model's own scale)"),
    ):
        if not (drawn := {candidate: seeds for candidate in candidates if (seeds := _measured(candidate, column))}):
            continue
        # The untrained error would flatten all that follows it.
        if min(len(values) for seeds in drawn.values() for values in seeds) > 3:
            drawn = {candidate: [values[values.index > 0] for values in seeds] for candidate, seeds in drawn.items()}
        axes = canvas(2.7, "Epoch", label)
        for candidate, seeds in drawn.items():
            for at, values in enumerate(seeds):
                style = palette.line(
                    candidate, color=colours[candidate], ms=4, markevery=max(1, len(values) // 5), lw=1
                )
                axes.plot(values.index, values, alpha=0.85, label=None if at else candidate.label, **style)
        plain_log(axes, "y", [value for seeds in drawn.values() for values in seeds for value in values])
        whole_numbers(axes)
        axes.grid(axis="y")
        yield finish(axes, name, title, f"A line for each run.{left_out_note(candidates, trained)}")


def best_epochs(ranking: Ranking, palette: Palette) -> Iterator[Chart]:
    trained = [candidate for candidate in ranking.candidates if _measured(candidate, "validation")]
    if not (candidates := trained[:MOST_LINES]):
        return
    axes = canvas(2.7, "Best epoch", error_label(ranking, "Best validation"))
    for candidate, colour in palette.distinct_colours(candidates).items():
        errors = _measured(candidate, "validation")
        choosing = _measured(candidate, "validation_pinball") or errors
        best = [(own.idxmin(), error[own.idxmin()]) for own, error in zip(choosing, errors, strict=True)]
        axes.plot(
            *np.transpose(best),
            ls="",
            alpha=0.85,
            label=candidate.label,
            **palette.style(candidate, color=colour, ms=6),
        )
    whole_numbers(axes)
    axes.grid(axis="y")
    caption = "A point for each run. A model that was best at its last epoch might gain from more of them."
    yield finish(axes, "best_epoch", "When each run was at its best", caption + left_out_note(candidates, trained))


def _measured(candidate: Candidate, column: str) -> list[pd.Series]:
    """By seed, the column's values by epoch."""
    seeds = (curve.set_index("epoch")[column].dropna() for curve in candidate.curves.values() if column in curve)
    return [values for values in seeds if len(values)]
