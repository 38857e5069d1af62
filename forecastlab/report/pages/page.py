"""report.html: one file that asks nothing of the network, and runs no script but its own."""

import base64
import hashlib
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import EnsembleWeights
from forecastlab.messages.planning import DeliveryNote
from forecastlab.report.drawing.forecast import largest_series
from forecastlab.report.figures.gallery import Gallery
from forecastlab.report.findings.task import Findings
from forecastlab.report.formats.sheets import Section, templates
from forecastlab.report.pages.explorer import downloads, explorer
from forecastlab.report.sections import display
from forecastlab.report.sections.across_tasks import summary_section
from forecastlab.report.wording import plain, words
from forecastlab.runs.decisions import Ranking, StudyDecisions
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.run import Run
from forecastlab.runs.study_record import NO_FAULT

_MOST_TASKS, _MOST_COMMANDS, _FORECAST_STEPS = 20, 12, 14
_SECTION_START = re.compile(r'<section id="([\w-]+)">\s*<h2>(.*?)</h2>')


def render(
    study: StudyDecisions,
    tasks: list[Findings],
    gallery: Gallery,
    delivered: Delivered | str,
    sections: list[Section],
    folder: Path,
) -> str:
    """`delivered` is the winner's forecast, or why there is none. `folder` holds the report's tables."""
    ranking = tasks[0].ranking
    candidates = [candidate for task in tasks for candidate in task.ranking.candidates]
    runs = [run for candidate in candidates for run in candidate.runs] or [ranking.sample]
    runs.sort(key=lambda run: run.finished_at)
    commands = _distinct([*(run.command for run in runs), study.record.command])
    notes = ranking.winner.notes if ranking.winner else []
    levels = (ranking.winner.first.task if ranking.winner else ranking.task).quantiles
    tables = None if isinstance(delivered, str) else delivered
    offered, too_large = downloads(folder, tables)
    script = f"/*\n{_asset('uplot/LICENSE')}*/\n{_asset('uplot/uPlot.iife.min.js')}\n{_asset('explorer.js')}"
    template = templates().get_template("page.html")
    return template.render(
        main=tasks[0],
        others=tasks[1 : 1 + _MOST_TASKS],
        tasks=len(tasks),
        ranking=ranking,
        ahead=plain.steps(ranking.panel.clock, ranking.task.horizon),
        interval=f"{100 * (levels[-1] - levels[0]):g}%" if len(levels) > 1 else "",
        members=plain.members_sentence(ranking),
        tiles=_tiles(tasks[0]),
        summary=study.across and summary_section(study.across),
        no_forecast=None if tables else delivered,
        first_steps=tables and _first_steps(ranking, tables.forecast),
        explorer=explorer(ranking, tables) if ranking.candidates else None,
        files=offered,
        too_large=too_large,
        notes=[str(note) for note in notes if not isinstance(note, NoFutureInputs | DeliveryNote | EnsembleWeights)],
        sections=sections,
        leaderboard=display.leaderboard(tasks[0]),
        baselines={candidate.title for candidate in candidates if candidate.baseline},
        several_seeds=any(len(candidate.runs) > 1 for candidate in ranking.candidates),
        protocols=any(candidate.first.protocol for candidate in ranking.candidates),
        gallery=gallery,
        models=plain.model_descriptions(candidates),
        description=[*plain.data_sentences(ranking), *ranking.panel.notes],
        left_out=display.left_out(study.left_out),
        failures=sum(run.status not in NO_FAULT for run in study.left_out),
        commands=commands[-_MOST_COMMANDS:],
        earlier_commands=max(0, len(commands) - _MOST_COMMANDS),
        versions=_versions(runs),
        finished=runs[-1].finished_at[:16].replace("T", " "),
        display=display,
        contents_of=_SECTION_START.findall,
        styles=_asset("uplot/uPlot.min.css") + _asset("page.css"),
        script=script,
        script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    )


def _asset(name: str) -> str:
    return files("forecastlab.report").joinpath("templates", name).read_text("utf-8")


def _tiles(findings: Findings) -> list[tuple[str, str, str]]:
    """The answer's figures: a heading, a value and a detail each."""
    ranking, headline = findings.ranking, findings.comparisons.headline
    if not (winner := ranking.winner) or winner not in ranking.tested:
        return []
    score, name = winner.score("test", ranking.metric), words.metric_name(ranking.metric)
    tiles = [(f"Test {name}", words.number(score), "lower is better")]
    if headline:
        real = {"better": "Yes", "worse": "No", "cannot tell": "Cannot tell"}[headline.verdict]
        evidence = words.p_statement(headline.p_adjusted) if headline.testable else "too little data to test"
        tiles.append(
            ("Against the best baseline", words.change(ranking.skill(winner)), f"error than {headline.b.name}")
        )
        tiles.append(("More than chance?", real, evidence))
    if len(levels := winner.first.task.quantiles) > 1:
        held = words.percent(winner.score("test", "coverage"))
        tiles.append((f"Inside its {100 * (levels[-1] - levels[0]):g}% interval", held, "of the test values"))
    return tiles


def _first_steps(ranking: Ranking, forecast: pd.DataFrame) -> dict[str, Any] | None:
    """The start of the largest series' forecast, in numbers."""
    if not (largest := largest_series(ranking.panel, ranking.task)):
        return None
    series = ranking.panel.ids[largest[0]]
    steps = forecast[forecast["unique_id"] == series].head(_FORECAST_STEPS)
    values = steps.select_dtypes(float)
    like, (mean, *quantiles) = float(abs(values.to_numpy()).max()), values.columns
    columns = {"Forecast": mean} | ({"Low": quantiles[0], "High": quantiles[-1]} if len(quantiles) > 1 else {})
    rows = [
        {"Time": step["ds"]} | {heading: words.number(step[name], like) for heading, name in columns.items()}
        for step in steps.to_dict("records")
    ]
    return {"series": series, "rows": rows, "count": forecast["unique_id"].nunique()}


def _versions(runs: list[Run]) -> dict[str, list[str]]:
    found = [run.versions for run in runs]
    return {name: _distinct(versions.get(name) for versions in found) for name in found[-1]}


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
