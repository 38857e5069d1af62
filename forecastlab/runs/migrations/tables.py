"""Before format 4, delivered tables and learning curves are in CSV files alone."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from forecastlab.data.outlook.forecast_table import QUANTILE_COLUMN, as_typed
from forecastlab.evaluation.past_forecasts import LevelScores
from forecastlab.messages.base import Message
from forecastlab.runs.delivered import TABLES, file_name
from forecastlab.runs.files import Damaged
from forecastlab.runs.stored_tables import TableArchive, Tables
from forecastlab.support.files import file_hash

_COLUMN_TYPES = {
    "levels": dict.fromkeys((*LevelScores._fields, "coverage", "summed_rmse", "summed_mae"), "float")
    | {"totals": "int", "cells": "int"},
    "what_if": dict.fromkeys(("base", "mean", "change"), "float"),
    "covariates": dict.fromkeys(("error", "error_without", "gain"), "float") | {"used": "bool"},
}
# Older releases of pandas miss a float's last digit without this, and later ones warn of it.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def migrate_tables(archive: TableArchive, record: dict[str, Any], folder: Path) -> Tables:
    """`record` is migrated. An old run has an archive once this release has given it further tables."""
    if record["format_version"] > 3 or archive.path.exists():
        return archive
    return _CsvTables(folder, record["table_sizes"], record.get("hashes", {}))


def migrate_prediction(archive: TableArchive, written: Mapping[str, list[str]]) -> Tables:
    """The tables beside `archive`, in a folder of `predict` whose manifest is `written`."""
    if archive.path.exists():
        return archive
    files = {name: archive.path.with_name(file_name(name)) for name in TABLES if file_name(name) in written}
    sizes = {name: file.stat().st_size for name, file in files.items() if file.is_file()}
    return _CsvTables(archive.path.parent, sizes, {name: hashes[-1] for name, hashes in written.items() if hashes})


def stored_epochs(path: Path) -> list[dict[str, float]]:
    with suppress(OSError, ValueError):
        curve = pd.read_csv(path, **_EXACT).select_dtypes("number")
        return [{key: value for key, value in row.items() if pd.notna(value)} for row in curve.to_dict("records")]
    return []


@dataclass(frozen=True)
class _CsvTables(Tables):
    folder: Path
    sizes: dict[str, int]  # by table
    hashes: dict[str, str]  # by file; format 1 has none

    def names(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    def notes(self) -> tuple[Message, ...]:
        return ()  # they are among the run's own

    def check_whole(self) -> None:
        for name in self.sizes:
            self._check(name)

    def table(self, name: str) -> pd.DataFrame:
        path = self._check(name)
        if name == "paths":
            return pd.read_parquet(path)
        header = pd.read_csv(path, nrows=0).columns
        types = _COLUMN_TYPES.get(name) or dict.fromkeys(["mean", *filter(QUANTILE_COLUMN.fullmatch, header)], "float")
        blanks = {column: [""] for column, kind in types.items() if kind == "float"}
        table = pd.read_csv(
            path, dtype=defaultdict(lambda: "str", types), keep_default_na=False, na_values=blanks, **_EXACT
        )
        if table.columns[-1] == "launch" and table["launch"].isin(["True", "False"]).all():
            table["launch"] = table["launch"] == "True"
        return table if name == "forecast" else as_typed(table)

    def _check(self, name: str) -> Path:
        path = self.folder / file_name(name)
        if not path.is_file() or path.stat().st_size != self.sizes[name]:
            raise Damaged(path, f"it was written with {self.sizes[name]:,} bytes")
        if path.name in self.hashes and file_hash(path) != self.hashes[path.name]:
            raise Damaged(path, "it has been edited, and an earlier release kept no other copy")
        return path
