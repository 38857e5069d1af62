"""How training went."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecastlab.report.contest import Candidate, Ranking
from forecastlab.report.figures.canvas import (
    MOST_LINES,
    Chart,
    Palette,
    canvas,
    error_label,
    finish,
    plain_log,
    selection,
    whole_numbers,
)


def curves(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    trained = [setting for setting in contest.settings if setting.curves]
    settings = trained[:MOST_LINES]
    for column, name, title, label in (
        ("validation", "learning_curves", "Validation error while training", error_label(contest, "Validation")),
        ("train_loss", "training_loss", "Training loss", "Loss (each model's own scale)"),
    ):
        if not (drawn := {setting: seeds for setting in settings if (seeds := _measured(setting, column))}):
            continue
        # The untrained error would flatten all that follows it.
        if min(len(values) for seeds in drawn.values() for values in seeds) > 3:
            drawn = {setting: [values[values.index > 0] for values in seeds] for setting, seeds in drawn.items()}
        axes = canvas(2.7, "Epoch", label)
        for setting, seeds in drawn.items():
            for at, values in enumerate(seeds):
                style = palette.line(setting, ms=4, markevery=max(1, len(values) // 5), lw=1)
                axes.plot(values.index, values, alpha=0.85, label=None if at else setting.label, **style)
        plain_log(axes, "y", [value for seeds in drawn.values() for values in seeds for value in values])
        whole_numbers(axes)
        axes.grid(axis="y")
        yield finish(axes, name, title, f"A line for each seed.{selection(settings, trained)}")


def best_epochs(contest: Ranking, palette: Palette) -> Iterator[Chart]:
    trained = [setting for setting in contest.settings if _measured(setting, "validation")]
    if not (settings := trained[:MOST_LINES]):
        return
    axes = canvas(2.7, "Best epoch", error_label(contest, "Best validation"))
    for setting in settings:
        best = [(values.idxmin(), values.min()) for values in _measured(setting, "validation")]
        axes.plot(*np.transpose(best), ls="", alpha=0.85, label=setting.label, **palette.style(setting, ms=6))
    whole_numbers(axes)
    axes.grid(axis="y")
    caption = "A point for each seed. A model that was best at its last epoch might gain from more of them."
    yield finish(axes, "best_epoch", "When each run was at its best", caption + selection(settings, trained))


def _measured(setting: Candidate, column: str) -> list[pd.Series]:
    """By seed, the column's values by epoch."""
    seeds = (curve.set_index("epoch")[column].dropna() for curve in setting.curves.values() if column in curve)
    return [values for values in seeds if len(values)]
