"""report.html: one file with no script, that asks nothing of the network."""

import base64
from collections.abc import Iterable
from typing import Any

import jinja2
import pandas as pd

from forecastlab.data.summary import describe
from forecastlab.report import display, words
from forecastlab.report.collect import Collection
from forecastlab.report.contest import Ranking
from forecastlab.report.drawing import largest_series
from forecastlab.report.figures.gallery import Gallery
from forecastlab.report.findings import Findings
from forecastlab.report.formats import TEXT_COLUMNS
from forecastlab.runs.run import Run

_MOST_TASKS, _MOST_COMMANDS, _FORECAST_STEPS = 20, 12, 14


def render(study: Collection, tasks: list[Findings], gallery: Gallery, forecast: pd.DataFrame | str) -> str:
    """`forecast` is the winner's, or why there is none."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    contest = study.headline
    runs = sorted((run for task in study.contests for s in task.entries for run in s.runs), key=_finish) or [
        contest.sample
    ]
    commands = _distinct([*(run.result.get("command") for run in runs), study.request.get("command")])
    return environment.get_template("page.html").render(
        main=tasks[0],
        others=tasks[1 : 1 + _MOST_TASKS],
        tasks=len(tasks),
        contest=contest,
        gallery=gallery,
        tiles=_tiles(tasks[0]),
        no_forecast=forecast if isinstance(forecast, str) else None,
        first_steps=None if isinstance(forecast, str) else _first_steps(contest, forecast),
        description=describe(contest.panel, contest.task),
        left_out=display.left_out(study.left_out),
        failures=sum(run.status not in ("skipped", "superseded") for run in study.left_out),
        commands=commands[-_MOST_COMMANDS:],
        earlier_commands=max(0, len(commands) - _MOST_COMMANDS),
        versions=_versions(runs),
        finished=_finish(runs[-1])[:16].replace("T", " "),
        baselines={setting.name for task in study.contests for setting in task.entries if setting.baseline},
        display=display,
        words=words,
        text_columns=TEXT_COLUMNS,
    )


def _tiles(findings: Findings) -> list[tuple[str, str, str]]:
    """The answer's figures: a heading, a value and a detail each."""
    contest, headline = findings.contest, findings.comparisons.headline
    if not (winner := contest.winner) or winner not in contest.tested:
        return []
    score, name = winner.score("test", contest.metric), words.metric_name(contest.metric)
    tiles = [(f"Test {name}", words.number(score), "lower is better")]
    if headline:
        real = {"better": "Yes", "worse": "No", "cannot tell": "Cannot tell"}[headline.verdict]
        evidence = words.p_statement(headline.p_adjusted) if headline.testable else "too little data to test"
        tiles.append(
            ("Against the best baseline", words.change(contest.skill(winner)), f"error than {headline.b.name}")
        )
        tiles.append(("More than chance?", real, evidence))
    if len(levels := winner.runs[0].task.quantiles) > 1:
        held = words.percent(winner.score("test", "coverage"))
        tiles.append((f"Inside its {100 * (levels[-1] - levels[0]):g}% interval", held, "of the test values"))
    return tiles


def _first_steps(contest: Ranking, forecast: pd.DataFrame) -> dict[str, Any] | None:
    """The start of the largest series' forecast, in numbers."""
    if not (largest := largest_series(contest.panel, contest.task)):
        return None
    series = contest.panel.ids[largest[0]]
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
    found = [run.result.get("versions", {}) for run in runs]
    return {name: _distinct(versions.get(name) for versions in found) for name in found[-1]}


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _finish(run: Run) -> str:
    return run.result["finished_at"]
