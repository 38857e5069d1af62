"""report.html: one file with no script, that asks nothing of the network."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from forecastlab.data.summary import describe
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.planning import DeliveryNote
from forecastlab.report import display, words
from forecastlab.report.drawing import largest_series
from forecastlab.report.figures.gallery import Gallery
from forecastlab.report.findings import Findings
from forecastlab.report.sheets import Section, templates
from forecastlab.runs.decisions import Ranking, StudyDecisions
from forecastlab.runs.record import RunRecord

_MOST_TASKS, _MOST_COMMANDS, _FORECAST_STEPS = 20, 12, 14


def render(
    study: StudyDecisions,
    tasks: list[Findings],
    gallery: Gallery,
    forecast: pd.DataFrame | str,
    sections: list[Section],
) -> str:
    """`forecast` is the winner's, or why there is none."""
    ranking = tasks[0].ranking
    candidates = [candidate for task in tasks for candidate in task.ranking.candidates]
    records = [run.record for candidate in candidates for run in candidate.runs] or [ranking.sample.record]
    records.sort(key=lambda record: record.finished_at)
    commands = _distinct([*(record.command for record in records), study.request.command])
    notes = ranking.winner.notes if ranking.winner else []
    return (
        templates()
        .get_template("page.html")
        .render(
            main=tasks[0],
            others=tasks[1 : 1 + _MOST_TASKS],
            tasks=len(tasks),
            ranking=ranking,
            gallery=gallery,
            tiles=_tiles(tasks[0]),
            no_forecast=forecast if isinstance(forecast, str) else None,
            first_steps=None if isinstance(forecast, str) else _first_steps(ranking, forecast),
            description=describe(ranking.panel, ranking.task),
            left_out=display.left_out(study.left_out),
            failures=sum(run.status not in ("skipped", "superseded") for run in study.left_out),
            commands=commands[-_MOST_COMMANDS:],
            earlier_commands=max(0, len(commands) - _MOST_COMMANDS),
            versions=_versions(records),
            finished=records[-1].finished_at[:16].replace("T", " "),
            baselines={candidate.name for candidate in candidates if candidate.baseline},
            notes=[str(note) for note in notes if not isinstance(note, NoFutureInputs | DeliveryNote)],
            display=display,
            sections=sections,
        )
    )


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
    if len(levels := winner.record.task.quantiles) > 1:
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


def _versions(records: list[RunRecord]) -> dict[str, list[str]]:
    found = [record.versions for record in records]
    return {name: _distinct(versions.get(name) for versions in found) for name in found[-1]}


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
