"""What every chart shares: its size, its title and legend, and one colour for each model."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import MaxNLocator, NullLocator
from PIL import Image

from forecastlab.report.drawing.forecast import INK, shortened
from forecastlab.report.wording.words import listed, metric_with_unit
from forecastlab.runs.candidate import Candidate, deviation
from forecastlab.runs.decisions import Ranking

WIDTH = 5.0  # inches
MOST_LINES, MOST_ROWS = 10, 16
_DPI = 170
_TITLE, _SUBTITLE_LINE, _LEGEND_LINE = 0.32, 0.16, 0.185  # inches
_SUBTITLE: ContextVar[str] = ContextVar("subtitle", default="")

# Paul Tol's muted scheme, in which colour-blind readers can tell all nine apart. Models that meet in a named sweep
# have different places, so each keeps its colour from report to report.
_COLOURS = {
    "#332288": ("ensemble", "attentive_cross", "diffusion_unit"),
    "#CC6677": ("dense", "mlp", "lstm"),
    "#117733": ("linear", "ridge"),
    "#44AA99": ("diffusion_road", "attentive_hier"),
    "#AA4499": ("seasonal_mixer", "attentive_cross_hier"),
    "#999933": ("ets", "attentive_memory", "diffusion_coordinate"),
    "#882255": ("chronos2", "attentive_transformer"),
    "#88CCEE": ("chronos_bolt", "attentive_small"),
    "#DDCC77": ("attentive_large",),
}
_SPARES = ("#E69F00", "#0072B2", "#D55E00")  # of Okabe and Ito's scheme
_FAR_BEHIND = 2.5  # times the leader's error
_GREYS = ("#6b6b6b", "#a3a3a3", "#3d3d3d", "#878787", "#b8b8b8", "#545454", "#959595", "#797979")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^DvPX<>ph*"


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    title: str
    caption: str
    png: bytes
    figure: Figure


class Palette:
    """A colour for each model, and a marker and dashes for each of its candidates. Baselines are grey beside others."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        models = list(dict.fromkeys(candidate.model for candidate in candidates))
        baselines = list(dict.fromkeys(candidate.model for candidate in candidates if candidate.baseline))
        self._colours = dict(zip(baselines, cycle(_GREYS))) if baselines != models else {}
        for colour, usual in _COLOURS.items():
            if present := [model for model in usual if model in models]:
                self._colours[present[0]] = colour
        free = [colour for colour in _COLOURS if colour not in self._colours.values()]
        self._colours |= dict(zip([m for m in models if m not in self._colours], cycle([*free, *_SPARES, *_COLOURS])))
        self._markers = dict(zip(dict.fromkeys(candidate.label for candidate in candidates), cycle(_MARKERS)))
        self._dashes: dict[str, str] = {}
        for model in models:
            self._dashes |= zip(dict.fromkeys(each.label for each in candidates if each.model == model), cycle(_DASHES))

    def colour(self, candidate: Candidate) -> str:
        return self._colours[candidate.model]

    def distinct_colours(self, candidates: Sequence[Candidate]) -> dict[Candidate, str]:
        """For a chart with many lines of each, in which dashes would not tell a model's settings apart."""
        usual = list(map(self.colour, candidates))
        free = cycle([colour for colour in (*_SPARES, *_COLOURS) if colour not in usual])
        return {each: next(free) if usual[at] in usual[:at] else usual[at] for at, each in enumerate(candidates)}

    def style(self, candidate: Candidate, **changes: Any) -> dict[str, Any]:
        return {"color": self.colour(candidate), "marker": self._markers[candidate.label], "ms": 4.5} | changes

    def line(self, candidate: Candidate, **changes: Any) -> dict[str, Any]:
        return self.style(candidate, ls=self._dashes[candidate.label], **changes)


def canvas(height: float = 2.7, xlabel: str = "", ylabel: str = "") -> Axes:
    axes = blank(height).add_subplot()
    axes.locator_params(nbins=5)  # ticks that followed the axes' size would change after the layout
    axes.set_xlabel(shortened(xlabel, 40, 2))
    axes.set_ylabel(shortened(ylabel, 32, 2))
    return axes


def blank(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), dpi=_DPI)


def rows_canvas(labels: Sequence[str], xlabel: str) -> Axes:
    """Axes with a row for each label, the first on top."""
    texts = [shortened(label, 28, 2) for label in labels]
    lines = max(text.count("\n") for text in texts) + 1
    margins = 0.85 if len(xlabel) > 40 else 0.7  # a long label takes two lines
    axes = canvas(margins + len(texts) * (0.07 + 0.145 * lines), xlabel)
    axes.set_yticks(range(len(texts)), texts)
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="x")
    return axes


@contextmanager
def subtitled(text: str) -> Iterator[None]:
    """The charts that are finished within the block have this below their titles."""
    token = _SUBTITLE.set(text)
    try:
        yield
    finally:
        _SUBTITLE.reset(token)


def finish(axes: Axes, name: str, title: str, caption: str) -> Chart:
    """Add the title above, and below a legend of whatever has a label. The figure grows to hold both."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    handles, labels = axes.get_legend_handles_labels()
    labels = [shortened(label, 56, 3) for label in labels]
    longest = max(map(len, labels), default=1)
    columns = min(3, max(1, 72 // (longest + 7)))
    legend_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    below = legend_lines * _LEGEND_LINE + 0.06 if labels else 0
    subtitle = shortened(_SUBTITLE.get(), 70, 3)
    above = _TITLE + _SUBTITLE_LINE * len(subtitle.splitlines())
    height = figure.get_figheight() + above + below
    figure.set_figheight(height)
    output = FigureCanvasAgg(figure)
    heading = figure.text(0.02, 1 - 0.1 / height, shortened(title, 56), va="top", size=10, weight="bold", color=INK)
    heading.set_fontsize(10 * min(1, 0.94 * figure.bbox.width / heading.get_window_extent().width))
    if subtitle:
        figure.text(0.02, 1 - (_TITLE - 0.02) / height, subtitle, va="top", size=8, color=INK)
    if labels:
        figure.legend(handles, labels, loc="lower center", ncols=columns, fontsize=8.5, borderaxespad=0.2)
    # One layout pass and one drawing: savefig would make two of each.
    TightLayoutEngine(pad=0.8, h_pad=0.5, rect=(0, below / height, 0.99, 1 - above / height)).execute(figure)
    output.draw()
    return Chart(name, title, caption.strip(), _png(np.asarray(output.buffer_rgba())), figure)


def _png(pixels: np.ndarray) -> bytes:
    """In 256 colours, which makes the page a third of the size."""
    image, file = Image.fromarray(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE), io.BytesIO()
    image.putpalette(
        [255 if level > 252 else level for level in image.getpalette() or ()]
    )  # quantizing turns white into a light grey
    image.save(file, "png")
    return file.getvalue()


def shown(ranking: Ranking, candidates: Iterable[Candidate], most: int) -> list[Candidate]:
    """The first few, always with the leader and the best baseline if they are among them."""
    candidates = list(candidates)
    kept = sorted(candidates, key=lambda candidate: candidate not in (ranking.leader, ranking.best_baseline))[:most]
    return [candidate for candidate in candidates if candidate in kept]


def near_the_leader(ranking: Ranking, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Without those so far behind that they would squeeze the others into one line, if three or more are left."""
    candidates = list(candidates)
    limit = _FAR_BEHIND * ranking.leader.score("test", ranking.metric) if ranking.leader else math.inf
    near = [candidate for candidate in candidates if candidate.score("test", ranking.metric) <= limit]
    return near if len(near) >= 3 else candidates


def left_out_note(drawn: Sequence[Candidate], of: Sequence[Candidate]) -> str:
    """What a caption adds where some are left out."""
    absent = [candidate.label for candidate in of if candidate not in drawn]
    return f" Left out for clarity: {listed(absent, 3)}." if absent else ""


def seeds_note(candidates: Iterable[Candidate], marks: str) -> str:
    """What a caption adds where such marks are drawn."""
    several = any(len(candidate.runs) > 1 for candidate in candidates)
    return f" {marks} show one standard deviation over seeds, where a model has several." if several else ""


def error_label(ranking: Ranking, split: str = "Test", metric: str | None = None) -> str:
    return f"{split} {metric_with_unit(metric or ranking.metric, ranking.panel, ranking.task)}".strip()


def line(axes: Axes, x: Any, values: np.ndarray, label: str, **style: Any) -> None:
    """The mean of values [seed, x], in a band of one deviation over seeds."""
    mean, spread = values.mean(axis=0), deviation(values)
    style.setdefault("markevery", max(1, len(mean) // 8) if len(mean) > 12 else 1)
    axes.plot(x, mean, label=label, lw=1.3, **style)
    if len(values) > 1:
        axes.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.18, lw=0)
    axes.grid(True, axis="y")


def whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))


def plain_log(axes: Axes, axis: str, values: Sequence[float]) -> None:
    """A logarithmic axis where values span more than a factor of 20, labelled in plain numbers."""
    if min(values) > 0 and max(values) > 20 * min(values):
        getattr(axes, f"set_{axis}scale")("log")
        ticks = getattr(axes, f"{axis}axis")
        ticks.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}")
        ticks.set_minor_locator(NullLocator())
        ticks.get_major_locator().set_params(numticks=6, subs=(1, 3) if max(values) < 300 * min(values) else (1,))
