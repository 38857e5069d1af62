"""A run's backtest as a table in the cross-validation format, in memory or in a file."""

import gzip
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from forecastlab.data.forecast_table import forecast_table
from forecastlab.errors import ForeignFile, UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.support.files import atomically

_ENDINGS = (".csv", ".tsv", ".csv.gz", ".parquet")
_FIRST_COLUMNS = ["unique_id", "ds", "cutoff", "split", "y", "mean"]
_QUANTILE = re.compile(r"q[\d.e-]+")


def backtest_tables(run: Run) -> Iterator[pd.DataFrame]:
    """The forecasts as they were scored, clipped and with intervals, a few origins at a time."""
    panel, task = run.panel(), run.task
    forecasts = {split: run.backtest(split) for split in run.backtest_splits()}
    for split, origins, forecast in Backtest(panel, task, external=not run.record.looks_ahead).walk(forecasts):
        actuals = task.actuals(panel, split, origins)
        table = forecast_table(panel, task, origins, forecast, ~np.isnan(actuals), cutoff=True)
        by_series = actuals.transpose(2, 0, 1)
        table.insert(3, "split", split, allow_duplicates=True)
        table.insert(4, "y", by_series[~np.isnan(by_series)], allow_duplicates=True)
        if len(table):
            yield table.loc[:, ~table.columns.duplicated()]


def export(folder: Path, file: Path) -> int:
    """A row for each scored cell. Returns their number."""
    run = Run.open_finished(folder)
    run.check_whole()
    if not file.name.lower().endswith(_ENDINGS):
        raise UserError(f"{file} is of no kind that can be written.", f"End its name in one of {', '.join(_ENDINGS)}.")
    values = [*run.record.settings["data"].values(), *run.record.settings["model"].values()]
    own = [folder / name for name in run.record.files] + [Path(value) for value in values if isinstance(value, str)]
    if file.exists() and file.resolve() in [path.expanduser().resolve() for path in own]:
        raise UserError(f"{file} is one of the run's own files, and would be lost.", "Give another name.")
    if file.exists() and not _is_export(file, run):
        raise ForeignFile(file, "Move or rename it, or give another name.")
    if not run.task.backtested:
        raise UserError("The run has no backtest: its data was too short.", "Run it with a lower task.horizon.")
    with atomically(file) as scratch:
        if file.suffix.lower() == ".parquet":
            return _write_parquet(scratch, run)
        return _write_text(scratch, run)


def _is_export(file: Path, run: Run) -> bool:
    """By its columns. A table with a column of the user's, or one that a run scores as model=external, is theirs."""
    for folder in Store(run.folder.parent).run_folders():
        with suppress(UserError):
            scored = Run.open(folder).record.settings["model"].get("path")
            if scored and Path(scored).expanduser().resolve() == file.resolve():
                return False
    try:
        if file.suffix.lower() == ".parquet":
            columns = pyarrow.parquet.read_schema(file).names
        else:
            columns = list(pd.read_csv(file, sep=_separator(file), nrows=0))
    except (OSError, EOFError, ValueError):
        return False
    has_quantiles = any(map(_QUANTILE.fullmatch, columns))
    id_columns = run.panel().id_columns
    added = [
        name for name in columns[len(_FIRST_COLUMNS) :] if name not in id_columns and not _QUANTILE.fullmatch(name)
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
            table.to_csv(stream, sep=_separator(file), header=not rows, index=False, lineterminator="\n")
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
