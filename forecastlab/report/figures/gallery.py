"""Draw every chart that a study has the data for, by section of the page."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from forecastlab.errors import UserError
from forecastlab.report.drawing.fonts import embedding_outlines_only
from forecastlab.report.drawing.forecast import drawing, texts_of
from forecastlab.report.figures import costs, errors, history, radar, search, standings, sweeps, training
from forecastlab.report.figures.canvas import Chart, Palette, subtitled
from forecastlab.report.findings.task import Findings

Gallery = dict[str, list[Chart]]
_MOST_OTHER_TASKS = 3
log = logging.getLogger(__name__)


def draw_all(folder: Path, tasks: list[Findings], forecast: pd.DataFrame | None, as_pdf: bool) -> Gallery:
    """Returns the headline task's charts. Those of other tasks go to task_2, task_3, ... in the page's order."""
    palette = Palette([candidate for findings in tasks for candidate in findings.ranking.candidates])
    names = [findings.ranking.name for findings in tasks]
    names += [candidate.name for findings in tasks for candidate in findings.ranking.candidates]
    with drawing([*names, *texts_of(tasks[0].ranking.panel)]):
        gallery = _of_task(tasks[0], tasks, palette)
        with subtitled(_which_task(tasks[0], tasks)):
            gallery["forecast"] = _drawn("forecast", [history.forecasts(tasks[0].ranking, forecast, palette)])
        _write(folder, gallery, as_pdf)
        # A task with the data set and models of an earlier one is a point in that one's sweep charts.
        distinct: dict[tuple[str, frozenset[str]], int] = {}
        for at, findings in enumerate(tasks):
            labels = frozenset(candidate.label for candidate in findings.ranking.candidates)
            distinct.setdefault((findings.ranking.source, labels), at)
        for at in list(distinct.values())[1 : 1 + _MOST_OTHER_TASKS]:
            with drawing([*names, *texts_of(tasks[at].ranking.panel)]):
                _write(folder / f"task_{at + 1}", _of_task(tasks[at], tasks, palette), as_pdf)
    return gallery


def _of_task(findings: Findings, tasks: list[Findings], palette: Palette) -> Gallery:
    ranking = findings.ranking
    if not ranking.candidates:
        return {}
    rankings = [ranking, *(other.ranking for other in tasks if other is not findings)]
    sections = {
        "leaderboard": [standings.leaderboard(ranking, palette), standings.intervals(findings, palette)],
        "comparisons": [standings.differences(findings, palette), standings.verdicts(findings)],
        "errors": [
            draw(ranking, palette) for draw in (errors.by_step, errors.over_time, errors.coverage, errors.by_series)
        ],
        "search": [search.trials(findings)],
        "sweeps": [sweeps.over_keys(ranking, palette)],
        "measures": [
            *(draw(ranking, palette) for draw in (standings.measures, costs.latency, costs.trade_offs)),
            radar.radar(ranking, sweeps.noise_growth(rankings), palette),
        ],
        "training": [training.curves(ranking, palette), training.best_epochs(ranking, palette)],
        "data": [history.splits(ranking), history.recent(ranking)],
    }
    with subtitled(_which_task(findings, tasks)):
        gallery = {section: _drawn(section, drawers) for section, drawers in sections.items()}
    gallery["sweeps"] += _drawn("sweeps", [sweeps.over_tasks(rankings, palette)])
    return gallery


def _which_task(findings: Findings, tasks: list[Findings]) -> str:
    """A chart of one task among several says which, since it is often shown without its page."""
    return f"Task: {findings.ranking.name}" if len(tasks) > 1 else ""


def _drawn(section: str, drawers: list[Iterator[Chart]]) -> list[Chart]:
    """Values that matplotlib refuses, such as dates past the year 9999, cost a chart and not the report."""
    charts: list[Chart] = []
    for drawer in drawers:
        try:
            charts.extend(drawer)
        except UserError:
            raise
        except (ValueError, OverflowError) as error:
            log.warning("WARNING: A chart of the report's %s section could not be drawn: %s", section, error)
    return charts


def _write(folder: Path, gallery: Gallery, as_pdf: bool) -> None:
    folder.mkdir(exist_ok=True)
    for chart in chain(*gallery.values()):
        (folder / f"{chart.name}.png").write_bytes(chart.png)
        if as_pdf:
            chart.figure.texts[0].set_fontweight("normal")  # embedding a second font would nearly double the time
            with embedding_outlines_only():
                chart.figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
