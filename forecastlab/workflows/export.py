"""A run's backtest as a table in the cross-validation format, and all of a forecast's tables as a workbook."""

import gzip
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from forecastlab.data.outlook.forecast_table import (
    QUANTILE_COLUMN,
    as_typed,
    forecast_table,
    spreadsheet_safe,
    with_dates,
)
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.data.time.clock import Clock
from forecastlab.errors import ForeignFile, UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.messages.planning import BacktestLeftOut
from forecastlab.report.formats.workbook import MOST_ROWS, is_untouched, write_workbook
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.folder import TABLE_FILES
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.promise import Promise
from forecastlab.runs.run import Run
from forecastlab.runs.stored_run import open_run
from forecastlab.support.files import atomically
from forecastlab.support.written import replacing_own
from forecastlab.workflows.stored import is_study, open_candidate, predicted_tables, prediction_is_latest

log = logging.getLogger(__name__)
_MOST_BACKTEST_ROWS = 200_000  # in a workbook, which more would make slow to open
_ENDINGS = (".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx")
_FIRST_COLUMNS = ["unique_id", "ds", "cutoff", "split", "y", "mean"]


def backtest_tables(run: Run) -> Iterator[pd.DataFrame]:
    """The forecasts as they were scored, clipped and with intervals, a few origins at a time."""
    panel, task = run.panel(), run.task
    for split, origins, marginals in Backtest(panel, task, external=not run.looks_ahead).walk(run.backtests()):
        actuals = task.actuals(panel, split, origins)
        forecast = marginals.at_levels(task.table_levels)
        table = forecast_table(panel, task, origins, forecast, ~np.isnan(actuals), cutoff=True)
        by_series = actuals.transpose(2, 0, 1)
        table.insert(3, "split", split, allow_duplicates=True)
        table.insert(4, "y", by_series[~np.isnan(by_series)], allow_duplicates=True)
        if len(table):
            yield table.loc[:, ~table.columns.duplicated()]


def export(folder: Path, file: Path) -> int:
    """A row for each scored cell, or a workbook. A study stands for its winner. Returns the number of rows."""
    if not file.name.lower().endswith(_ENDINGS):
        raise UserError(f"{file} is of no kind that can be written.", f"End its name in one of {', '.join(_ENDINGS)}.")
    if file.suffix.lower() == ".xlsx":
        return _export_workbook(folder, file)
    run = _whole_candidate(folder).runs[0]
    values = [*run.settings["data"].values(), *run.settings["model"].values()]
    own = [Path(run.folder or "", name) for name in (*TABLE_FILES, "curve.csv")]
    own += [Path(value) for value in values if isinstance(value, str)]
    if file.exists() and file.resolve() in [path.expanduser().resolve() for path in own]:
        raise UserError(f"{file} is one of the run's own files, and would be lost.", "Give another name.")
    if file.exists() and not _is_export(file, run):
        raise ForeignFile(file, "Move or rename it, or give another name.")
    if not run.task.backtested:
        raise UserError("The run has no backtest: its data was too short.", "Run it with a lower task.horizon.")
    with replacing_own(file) as scratch:
        if file.suffix.lower() == ".parquet":
            return _write_parquet(scratch, run)
        return _write_text(scratch, run)


def _whole_candidate(folder: Path) -> Candidate:
    if Promise.is_in(folder) and not is_study(folder):
        raise UserError(f"{folder} holds a forecast from newer data, and no backtest.", "End the file's name in .xlsx.")
    candidate, unranked = open_candidate(folder)
    for warning in unranked:
        log.warning("WARNING: %s", warning)
    for run in candidate.runs:
        run.outputs.check_whole()
    return candidate


def _export_workbook(folder: Path, file: Path) -> int:
    if file.exists() and not is_untouched(file):
        raise UserError(
            f"{file} would be lost, and forecastlab did not write it or it has been saved since.",
            "Move or rename it, or give another name.",
        )
    sheets, clock = _sheets(folder)
    for name, table in list(sheets.items()):
        if "ds" in table:
            sheets[name] = with_dates(table, clock)
        if len(table) > MOST_ROWS:
            raise UserError(
                f"The table {name} has {len(table):,} rows, and a sheet holds {MOST_ROWS:,}.", "Use its CSV file."
            )
    with atomically(file) as scratch:
        write_workbook(scratch, sheets)
    log.info("Sheets: %s.", ", ".join(sheets))
    return sum(map(len, sheets.values()))


def _sheets(folder: Path) -> tuple[dict[str, pd.DataFrame], Clock]:
    if prediction_is_latest(folder):
        return replace(predicted_tables(folder).delivered(), paths=None).tables, Promise.read(folder).end.clock
    candidate = _whole_candidate(folder)
    run, delivered = candidate.runs[0], candidate.delivered()
    sheets = replace(delivered, paths=None).tables if delivered else {}
    if is_study(folder):
        sheets["leaderboard"] = _leaderboard(folder)
    cells = sum(int(run.score(split, "cells") or 0) for split in SCORED_SPLITS)
    if cells > _MOST_BACKTEST_ROWS:
        log.warning("WARNING: %s", BacktestLeftOut(cells, _MOST_BACKTEST_ROWS))
    elif cells:
        sheets["backtest"] = pd.concat(backtest_tables(run), ignore_index=True)
    if not sheets:
        raise UserError("The run has no forecast, and no backtest that fits a sheet.", "End the file's name in .csv.")
    return sheets, run.panel().clock


def _leaderboard(study: Path) -> pd.DataFrame:
    from forecastlab.report.findings.leaderboard import leaderboard
    from forecastlab.selection.collect import collect
    from forecastlab.selection.comparisons import compare_candidates  # SciPy's import is slow

    ranking = collect([FolderStore(study)]).headline
    return leaderboard(ranking, compare_candidates(ranking))


def _is_export(file: Path, run: Run) -> bool:
    """By its columns. A table with a column of the user's, or one that a run scores as model=external, is theirs."""
    for folder in FolderStore(Path(run.folder or "").parent).run_folders():
        with suppress(UserError):
            scored = open_run(folder).settings["model"].get("path")
            if scored and Path(scored).expanduser().resolve() == file.resolve():
                return False
    try:
        if file.suffix.lower() == ".parquet":
            columns = pyarrow.parquet.read_schema(file).names
        else:
            columns = list(as_typed(pd.read_csv(file, sep=_separator(file), nrows=0)))
    except (OSError, EOFError, ValueError):
        return False
    has_quantiles = any(map(QUANTILE_COLUMN.fullmatch, columns))
    id_columns = run.panel().id_columns
    added = [
        name
        for name in columns[len(_FIRST_COLUMNS) :]
        if name not in id_columns and not QUANTILE_COLUMN.fullmatch(name)
    ]
    return columns[: len(_FIRST_COLUMNS)] == _FIRST_COLUMNS and has_quantiles and not added


def _separator(file: Path) -> str:
    return "\t" if file.suffix.lower() == ".tsv" else ","


def _write_text(file: Path, run: Run) -> int:
    rows, clock = 0, run.panel().clock
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "wt", encoding="utf-8", newline="") as stream:
        for table in backtest_tables(run):
            if clock.dated:
                table = table.assign(ds=clock.texts(table["ds"]), cutoff=clock.texts(table["cutoff"]))
            spreadsheet_safe(table).to_csv(
                stream, sep=_separator(file), header=not rows, index=False, lineterminator="\n"
            )
            rows += len(table)
    return rows


def _write_parquet(file: Path, run: Run) -> int:
    parts = (pa.Table.from_pandas(table, preserve_index=False) for table in backtest_tables(run))
    first = next(parts)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part.cast(first.schema))
    return pyarrow.parquet.read_metadata(file).num_rows
