"""Score a forecast that was delivered: by a study, by a run, or from newer data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from forecastlab.core.predict import data_settings
from forecastlab.core.spec import data_source
from forecastlab.data.outlook.forecast_table import spreadsheet_safe, write_forecast_table
from forecastlab.data.panel import Panel
from forecastlab.data.table import Table
from forecastlab.errors import NoOverlap, UserError
from forecastlab.report.formats import text as formats
from forecastlab.report.pages.plans import score_page
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import ScoredForecast
from forecastlab.runs.promise import Promise
from forecastlab.selection.scoring import score_forecast
from forecastlab.selection.track_record import best_baseline
from forecastlab.support.output_folder import OutputFolder
from forecastlab.support.settings import Settings
from forecastlab.workflows.stored import delivered_in, predicted_tables, prediction_is_latest

_FILES = ("series.csv", "rows.csv", "score.html")
_TASKS_TRIED = 3  # a study's latest forecasts, among which one is sought that the newer data overlaps


def score_folder(folder: Path, given: Settings) -> ScoredForecast:
    """Of a study's forecasts, the latest that the newer data reaches into. `given` holds the data keys."""
    first_fault = None
    for promise, forecast in _forecasts(folder):
        try:
            return score_on_newer_data(promise, forecast, given)[0]
        except NoOverlap as fault:
            first_fault = first_fault or fault
    raise first_fault or UserError(f"{folder} holds no forecast beyond its data.", "Name one with a forecast.csv.")


def promise_of(candidate: Candidate, baseline: Candidate | None) -> Promise:
    run = candidate.runs[0]
    return Promise.of(candidate, run.panel() if run.has_data else run.saved_model().schema, baseline)


def score_on_newer_data(
    promise: Promise, forecast: pd.DataFrame, given: Settings, frame: pd.DataFrame | None = None
) -> tuple[ScoredForecast, Panel]:
    """Also returns that data: `frame`, or else the file that the `given` data keys name."""
    source = data_source(data_settings(promise.data, given, table=frame is not None))
    newer = source.read_actuals(promise.end, frame) if isinstance(source, Table) else source.load()
    if "start" in given:  # the newer rows are dated by a start of their own
        promise = replace(promise, data=promise.data | {"start": None})
    return score_forecast(promise, forecast, newer), newer


def write_score(folder: Path, scored: ScoredForecast) -> None:
    if (folder / "result.json").exists() or (folder / "leaderboard.csv").exists() or Promise.is_in(folder):
        raise UserError(f"{folder} holds a run, a report or a forecast.", "Set out to a folder of its own.")
    home = OutputFolder(folder)
    home.check(_FILES)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".forecastlab-", dir=folder, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        formats.write_csv(scratch / "series.csv", scored.series)
        write_forecast_table(scratch / "rows.csv", spreadsheet_safe(scored.rows))
        (scratch / "score.html").write_text(score_page(scored, scratch), "utf-8")
        home.publish(scratch)


def _forecasts(folder: Path) -> Iterator[tuple[Promise, pd.DataFrame]]:
    """The latest first."""
    if prediction_is_latest(folder):
        yield Promise.read(folder), predicted_tables(folder).table("forecast")
        return
    winners = (winner for winner, _ in delivered_in(folder) if winner)
    for winner in islice(winners, _TASKS_TRIED):
        if (forecast := winner.forecast()) is not None:
            yield promise_of(winner, best_baseline(winner)), forecast
    if Promise.is_in(folder):
        yield Promise.read(folder), predicted_tables(folder).table("forecast")
