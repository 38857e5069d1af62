"""Draw a finished study into its folder: each run's picture, and the report."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tabulate import tabulate

from forecastlab.core.conclusion import Study
from forecastlab.core.explain import add_effects
from forecastlab.core.summary import remarks_of
from forecastlab.report.drawing.forecast import draw_forecast
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.delivered import ORDERED_FROM, file_name
from forecastlab.runs.folder import PICTURE, TABLE_FILES, outputs_in
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.runs.stored_run import open_run
from forecastlab.runs.study_record import StudyRecord
from forecastlab.support.logs import muted
from forecastlab.support.output_folder import OutputFolder
from forecastlab.support.pool import alongside
from forecastlab.workflows.aggregate import PublishedReport, report_folder, report_of, write_report

_SHOWN = ("mae", "rmse", "mase", "smape", "pinball", "coverage", "bias")
_FEWEST_SHARED = 4  # pictures; a worker takes as long to import matplotlib as to draw three


def check_study_folder(folder: Path) -> None:
    """A file of the user's in the way should not cost a whole sweep."""
    FolderStore(folder).check_study_file()
    report_folder(folder).check(["report.html", "leaderboard.csv", "forecast.csv"])


def publish(study: Study, cores: int = 1) -> PublishedReport:
    """The study's store is a folder, and it has a record. On several `cores`, workers draw the runs' pictures."""
    store, record = study.store, study.record
    assert isinstance(store, FolderStore) and record is not None
    _replace_forecast(store, record, study.winner)
    explain_winner(store, record)
    winners = {run.name: run for run in (study.winner.runs if study.winner else ())}
    runs = {run.name: run for run in study.runs.values() if run.finished} | winners
    pictured = [name for name in runs if record.options.pictures or name in winners]
    undrawn = [name for name in pictured if not (store.folder / name / PICTURE).exists()]
    is_large = any(spec.needs_much_memory for spec in study.runs)
    shared = undrawn if cores > 1 and len(undrawn) >= _FEWEST_SHARED and not is_large else []
    for name in (name for name in runs if name not in shared):
        publish_run(store, runs[name], picture=name in pictured)
    if not shared:
        return publish_report(store, record)
    chores = [partial(_publish_named, store, name) for name in shared]
    return alongside(cores, partial(publish_report, store, record), chores)


def explain_winner(store: FolderStore, record: StudyRecord) -> None:
    """Give the delivered forecast its effects. Under a time limit, only if there was time to measure covariates."""
    if record.winners and record.winners[0].runs and _is_latest(store, record):
        for run in store.runs_of(record.winners[0]):
            if not record.options.time_limit or "covariates" in run.table_names():
                with muted():
                    add_effects(store, run)


def _publish_named(store: FolderStore, name: str) -> None:
    if not (store.folder / name / PICTURE).exists():
        publish_run(store, open_run(store.folder / name))


def _replace_forecast(store: FolderStore, record: StudyRecord, winner: Candidate | None) -> None:
    """Before the slow drawing, so that a stop within it leaves neither the last forecast nor its page."""
    with store.lock("report"), store.scratch("forecastlab-report") as files:
        if _is_latest(store, record):
            if delivered := winner.delivered() if winner else None:
                delivered.write(files)
            report_folder(store.folder).publish(files, replacing=(*TABLE_FILES, "report.html", "leaderboard.csv"))


def _is_latest(store: FolderStore, record: StudyRecord) -> bool:
    return (store.record() or record).finished_at == record.finished_at


def publish_run(store: FolderStore, run: Run, picture: bool = True) -> None:
    """Write those of its tables' files that are missing or edited, and its picture. An edited file is kept."""
    if not run.has_forecast:
        return
    with store.claim(run.name):
        run, folder = store.latest(run), store.folder / run.name
        untouched = outputs_in(folder).untouched()
        lacks_tables = not untouched >= set(map(file_name, run.table_names()))
        lacks_picture = picture and PICTURE not in untouched
        if (lacks_tables or lacks_picture) and (delivered := Candidate.of_run(run).delivered()):
            with store.publishing(folder) as files:
                if lacks_tables:
                    delivered.write(files)
                if lacks_picture:
                    draw_forecast(
                        files / PICTURE, run.panel(), run.task, delivered.forecast, f"Forecast by {run.model}"
                    )


def publish_report(store: FolderStore, record: StudyRecord) -> PublishedReport:
    """Into OUT/report. It gets a folder of its own where another command is at work, or has finished since."""
    # Runs are read under the lock, so that of two sweeps in one folder the later report misses neither's.
    with store.lock("report"), store.scratch("forecastlab-report") as scratch:
        report, shared = report_of([store], record), report_folder(store.folder)
        (files := scratch / "files").mkdir()
        write_report(report, files)
        is_shared = store.is_in_use()
        is_latest = _is_latest(store, record)
        home = shared
        if is_shared or not is_latest:
            home = OutputFolder(store.folder / "reports" / digest(record.runs)[:10])
            home.publish(shutil.copytree(files, scratch / "copy"))
        if is_latest:
            shared.publish(files)
    return PublishedReport(report, home.path)


def run_lines(run: Run) -> Iterator[str]:
    """What the terminal shows of a single run."""
    seed = "" if run.deterministic else f", seed {run.seed}"
    size = f", {run.parameters:,} parameters" if run.parameters else ""
    yield f"\n{run.model}{seed}{size}, fitted in {run.fit_seconds:.1f} s"
    if splits := [split for split in ("validation", "test") if split in run.metrics]:
        metrics = list(dict.fromkeys([run.task.metric, *_SHOWN, *(each.name for each in run.task.metrics)]))
        rows = [[split, run.score(split, "cells"), *(run.score(split, name) for name in metrics)] for split in splits]
        yield tabulate(rows, ["", "values", *metrics], floatfmt=".6f", intfmt=",", missingval="-")
        if run.task.units != "raw":
            yield f"Scores are in {run.task.units} units."
    else:
        yield "No scores: not backtested."
    yield from remarks_of(run)
    if run.folder:
        yield from _file_lines(run, run.folder)


def _file_lines(run: Run, folder: Path) -> Iterator[str]:
    yield f"\nRun:      {folder}"
    if run.has_forecast:
        yield f"Forecast: {folder / 'forecast.csv'}{' (refitted on all rows)' if run.refit else ''}"
    for name in (name for name in ORDERED_FROM[1:] if name in run.table_names()):
        yield f"          {folder / file_name(name)}"
    if (folder / PICTURE).exists():
        yield f"Picture:  {folder / PICTURE}"
