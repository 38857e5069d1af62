"""The drawing style, and the figure of a forecast over recent history, which runs have too."""

import logging
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np
import pandas as pd

from forecastlab.data.outlook.forecast_table import quantile_column
from forecastlab.data.outlook.future import coming_cells
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY
from forecastlab.report.drawing.fonts import choose_fonts
from forecastlab.support.turns import DRAWING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, FORECAST_BLUE = "#22272e", "#0072B2"
_MOST_SERIES = 4
_DATES: Any = {  # for ticks that are years, months, days, hours, minutes or seconds apart
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}
_STYLE: Any = {
    "text.parse_math": False,  # an id such as $x_1$ stays text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8b949e",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#e6e9ed",
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "legend.frameon": False,
}


_LACKING: ContextVar[frozenset[str]] = ContextVar("lacking", default=frozenset())


@contextmanager
def drawing(texts: Iterable[str] = ()) -> Iterator[None]:
    """The project's style, whatever the user's own matplotlib settings, with fonts for the user's `texts`."""
    import matplotlib.style  # half a second, which a finished run need not pay

    with DRAWING, _without_font_remarks():
        fonts = choose_fonts(texts)
    # Journals ask for TrueType fonts in a PDF, and many others cannot be embedded as such.
    lettering = {"font.family": list(fonts.families), "pdf.fonttype": 42 if len(fonts.families) == 1 else 3}
    token = _LACKING.set(fonts.lacking)
    try:
        with (
            DRAWING,
            matplotlib.style.context(["default", _STYLE, lettering]),
            warnings.catch_warnings(),
            _without_font_remarks(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            yield
    finally:
        _LACKING.reset(token)


@contextmanager
def _without_font_remarks() -> Iterator[None]:
    """matplotlib logs a warning for each font that lacks the weight that was asked for."""

    def other(record: logging.LogRecord) -> bool:
        return "font weight" not in str(record.msg)

    logger = logging.getLogger("matplotlib.font_manager")
    logger.addFilter(other)
    try:
        yield
    finally:
        logger.removeFilter(other)


def texts_of(panel: Panel) -> list[str]:
    return [*panel.ids, panel.target_name, *panel.past, *panel.future]


def series_label(panel: Panel, series: int) -> str:
    """Its id or, where no font here can draw that, its place in series.csv."""
    return panel.ids[series] if _LACKING.get().isdisjoint(panel.ids[series]) else f"series no. {series + 1}"


def series_key(panel: Panel, shown: Iterable[int]) -> str:
    """For a caption: the ids that `series_label` has replaced."""
    labels = {series_label(panel, series): panel.ids[series] for series in shown}
    return "".join(f" {label.capitalize()} is {name}." for label, name in labels.items() if label != name)


def shortened(text: str, width: int, lines: int = 1) -> str:
    """Text in lines of `width` characters. What is too long loses its middle, since names differ at their ends."""
    lacking = _LACKING.get()
    text = "".join(f"[U+{ord(sign):04X}]" if sign in lacking else sign for sign in " ".join(text.split()))
    width = max(1, width * len(text) // max(1, len(text) + sum(east_asian_width(sign) in "WF" for sign in text)))
    if len(text) > width * lines:
        half = (width * lines - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return textwrap.fill(text, width)


def times(panel: Panel, series: int, rows: np.ndarray) -> np.ndarray:
    """What a time axis shows for one series' rows: local dates, or step numbers."""
    stamps = panel.clock.stamps(rows + panel.clock.offsets[series % len(panel.clock.offsets)])
    return np.asarray(stamps.tz_localize(None) if panel.clock.dated else stamps)


def time_axis(axes: "Axes", panel: Panel, most_ticks: int) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    if panel.clock.dated:
        # Every second day of each month would put the 31st right beside the 1st.
        anchored = not 5 < np.ptp(axes.get_xlim()) < 100
        axes.xaxis.set_major_locator(locator := AutoDateLocator(None, 3, most_ticks, anchored))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, **_DATES))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(most_ticks - 2, integer=True))
        axes.set_xlabel("Time (steps)")


def recent_rows(panel: Panel, task: Task) -> np.ndarray:
    seasons = min(2 * task.season, max(14 * task.horizon, 72))  # more would dwarf a short forecast
    return np.arange(max(0, panel.rows - max(4 * task.horizon, seasons, 24)), panel.rows)


def largest_series(panel: Panel, task: Task) -> list[int]:
    """The few series with a forecast that have the largest recent values."""
    size = np.where(
        coming_cells(panel, task).any(axis=0), np.nansum(abs(panel.target[recent_rows(panel, task)]), axis=0), -1
    )
    return [int(index) for index in np.argsort(-size, kind="stable")[:_MOST_SERIES] if size[index] >= 0]


def draw_series(axes: "Axes", panel: Panel, task: Task, series: int, forecast: pd.DataFrame, colour: str) -> None:
    """One series' recent history, and its rows of a forecast table."""
    own = forecast[forecast["unique_id"] == panel.ids[series]]
    if len(own) < task.horizon:  # closed steps have no row, and become breaks in the line
        steps = np.flatnonzero(coming_cells(panel, task)[:, series])
        if len(steps) != len(own):  # a launch starts later
            steps = np.arange(task.horizon - len(own), task.horizon)
        own = own.set_axis(steps).reindex(range(task.horizon))
    mean, quantiles = own["mean"].to_numpy(), own[list(map(quantile_column, task.quantiles))].to_numpy()
    rows = recent_rows(panel, task)
    past, ahead = times(panel, series, rows), times(panel, series, panel.rows + np.arange(task.horizon))
    history = panel.target[rows, series]
    axes.plot(past, history, color=INK, lw=1, marker="." if np.isnan(history).any() else "", ms=2, label="observed")
    axes.plot([past[-1], ahead[0]], [history[-1], mean[0]], color=colour, lw=1, ls=":")
    label = "forecast"
    if panel.clock.dated and panel.clock.seconds < DAY:  # the axis may show only days
        label += f" {'at' if task.horizon == 1 else 'from'} {pd.Timestamp(ahead[0]):%H:%M}"
    axes.plot(ahead, mean, color=colour, lw=1.6, marker="o" if task.horizon <= 16 else "", ms=3, label=label)
    if len(task.quantiles) > 1:
        band: dict[str, Any] = {
            "color": colour,
            "alpha": 0.25,
            "label": f"{100 * (task.quantiles[-1] - task.quantiles[0]):g}% interval",
        }
        if task.horizon > 1:
            axes.fill_between(ahead, quantiles[:, 0], quantiles[:, -1], lw=0, **band)
        else:
            axes.vlines(ahead, quantiles[:, 0], quantiles[:, -1], lw=7, **band)
    axes.set_ylabel(shortened(panel.target_name, 22))
    axes.grid(axis="y")


def draw_forecast(
    path: Path, panel: Panel, task: Task, forecast: pd.DataFrame, title: str, shown: list[int] | None = None
) -> None:
    with drawing(texts_of(panel)):
        forecast_figure(panel, task, forecast, title, shown).savefig(path, dpi=100, pil_kwargs={"compress_level": 3})


def forecast_figure(
    panel: Panel, task: Task, forecast: pd.DataFrame, title: str, shown: list[int] | None = None
) -> "Figure":
    """Of those series, or of the largest few."""
    from forecastlab.report.drawing.notebook_figure import NotebookFigure

    shown = shown or largest_series(panel, task)
    forecast = forecast[forecast["unique_id"].isin([panel.ids[series] for series in shown])]
    height = 0.9 + 2.1 * len(shown)
    with drawing([*texts_of(panel), title]):
        figure = NotebookFigure(figsize=(9, height))
        figure.subplots_adjust(0.12, 0.5 / height, 0.97, 1 - 0.6 / max(height, 2), hspace=0.55)
        figure.suptitle(shortened(title, 90), y=1 - 0.1 / height)
        for place, series in enumerate(shown):
            axes = figure.add_subplot(len(shown), 1, place + 1)
            draw_series(axes, panel, task, series, forecast, FORECAST_BLUE)
            time_axis(axes, panel, 10)
            axes.set_title(shortened(series_label(panel, series), 40), loc="left", y=1, fontsize=10)
            if not place:
                axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)
    return figure
