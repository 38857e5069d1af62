"""The models' strengths side by side. Each axis names its measure and its scale."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forecastlab.report.figures.canvas import MOST_LINES, Chart, Palette, blank, finish, left_out_note
from forecastlab.report.figures.costs import own_models
from forecastlab.report.figures.sweeps import NoiseGrowth
from forecastlab.report.wording.words import brief, metric_name
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking

_CENTRE = 0.15  # the radius for the worst model, which keeps it visible
_LABEL_LETTERS = 17  # the room beside the circle


class RadarAxis(NamedTuple):
    measure: str
    values: np.ndarray  # [candidate], lower is better
    logarithmic: bool = False
    caution: str = ""  # for the caption

    @property
    def measured(self) -> bool:
        """For every model, and with a difference to show."""
        valid = np.isfinite(self.values) & ((self.values > 0) | (not self.logarithmic))
        return bool(valid.all() and np.ptp(self.values) > 0)

    @property
    def radii(self) -> np.ndarray:
        """1 for the best, and 0 for the worst."""
        values = np.log(self.values) if self.logarithmic else self.values
        return (values.max() - values) / np.ptp(values)

    @property
    def label(self) -> str:
        scale = "log" if self.logarithmic else "linear"
        worst, best = self.values.max(), self.values.min()
        ends = f"{brief(worst)} to {brief(best)}"
        if brief(worst) == brief(best):  # the label must show the gap that the axis magnifies
            ends = f"{worst:.6g} to {best:.6g}"
        return "\n".join(textwrap.fill(line, _LABEL_LETTERS) for line in (self.measure, ends, f"{scale} scale"))


def radar_axes(ranking: Ranking, candidates: list[Candidate], noise: NoiseGrowth | None) -> list[RadarAxis]:
    metric, name = ranking.metric, metric_name(ranking.metric)
    axes = [
        RadarAxis(f"Test {name}", np.array([each.score("test", metric) for each in candidates])),
        RadarAxis("Parameters", np.array([each.measures("parameters").mean() for each in candidates]), True),
        RadarAxis("Seconds to fit", np.array([each.measures("fit_seconds").mean() for each in candidates]), True),
    ]
    if noise:
        growth = np.array([noise.factors.get(each.model, np.nan) for each in candidates])
        caution = " Growth is a factor, so it is also small for a model that is poor at the least noise."
        measure = f"Growth of {name}, noise {noise.least:g} to {noise.most:g}"
        axes.append(RadarAxis(measure, growth, caution=caution))
    if ranking.task.horizon > 1:
        first_step = np.array([each.by_step[metric][:, 0].mean() for each in candidates])
        axes.append(RadarAxis(f"First step's {name}", first_step))
    return [axis for axis in axes if axis.measured]


def radar(ranking: Ranking, noise: NoiseGrowth | None, palette: Palette) -> Iterator[Chart]:
    if len(candidates := own_models(ranking)[:MOST_LINES]) < 3:
        return
    if len(spokes := radar_axes(ranking, candidates, noise)) < 3:
        return
    angles = np.linspace(0, 2 * np.pi, len(spokes) + 1)
    axes = blank(3.3).add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    for candidate, radii in zip(candidates, np.transpose([spoke.radii for spoke in spokes]), strict=True):
        axes.plot(angles, np.append(radii, radii[0]), lw=1.1, label=candidate.label, **palette.line(candidate))
    axes.set_xticks(angles[:-1], [spoke.label for spoke in spokes], fontsize=7.5)
    for text, angle in zip(axes.get_xticklabels(), angles, strict=False):
        text.set_horizontalalignment(("center", "left", "right")[int(np.sign(np.sin(angle).round(3)))])
        text.set_verticalalignment(("center", "bottom", "top")[round(np.cos(angle))])
    axes.tick_params(axis="x", pad=-2)
    axes.set_yticks([0, 0.5, 1], [])
    axes.set_ylim(-_CENTRE, 1.06)
    caption = (
        "Each axis runs between the two values in its label: from the worst of these models, inside, to the best, "
        "outside, however small their gap. A measure that one of them lacks has no axis. Seconds leave out compiling."
    )
    caption += "".join(spoke.caution for spoke in spokes)
    yield finish(axes, "radar", "Strengths side by side", caption + left_out_note(candidates, own_models(ranking)))
