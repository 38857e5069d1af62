"""The tables that a planner is handed: the forecast and, where they were asked for, its totals."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.clock import DAY, Clock
from forecastlab.data.forecast_table import as_typed, quantile_column, spreadsheet_safe, write_forecast_table
from forecastlab.data.task import Task
from forecastlab.evaluation.totals import LevelScores

TABLES = ("forecast", "cumulative", "totals", "levels", "covariates", "what_if")  # each is NAME.csv
_COLUMN_TYPES = {
    "levels": dict.fromkeys((*LevelScores._fields, "coverage", "summed_rmse", "summed_mae"), "float")
    | {"totals": "int", "cells": "int"},
    "what_if": dict.fromkeys(("base", "mean", "change"), "float"),
    "covariates": dict.fromkeys(("error", "error_without", "gain"), "float") | {"used": "bool"},
}
# Older releases miss a float's last digit without this, and later ones warn of it.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


@dataclass(frozen=True, eq=False)
class Delivered:
    forecast: pd.DataFrame
    cumulative: pd.DataFrame | None = None
    totals: pd.DataFrame | None = None
    levels: pd.DataFrame | None = None  # the test scores of each level of the totals
    covariates: pd.DataFrame | None = None  # how much each helped on test
    what_if: pd.DataFrame | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in TABLES if (table := getattr(self, name)) is not None}

    @staticmethod
    def mean_over_seeds(seeds: list["Delivered"]) -> "Delivered":
        names = seeds[0].tables
        tables = {name: mean_over_seeds([seed.tables[name] for seed in seeds if name in seed.tables]) for name in names}
        return Delivered(**tables)

    def with_times_as_text(self, clock: Clock) -> "Delivered":
        """Where steps are shorter than a day, so that midnight too has its hour."""
        if not clock.dated or clock.seconds >= DAY:
            return self
        dated = {name: table for name, table in self.tables.items() if "ds" in table}
        return replace(self, **{name: each.assign(ds=clock.texts(each["ds"])) for name, each in dated.items()})

    def write(self, folder: Path, short: bool = False) -> None:
        """`short` keeps seven digits."""
        for name, table in self.tables.items():
            if short and "ds" in table:
                table = table.astype(dict.fromkeys(table.select_dtypes(float), np.float32))
            # Programs have always joined forecast.csv by its ids, so they stay as they are.
            write_forecast_table(folder / f"{name}.csv", table if name == "forecast" else spreadsheet_safe(table))


def read_table(folder: Path, name: str, task: Task) -> pd.DataFrame:
    """With ids and times as the text that was written."""
    values = dict.fromkeys(("mean", *map(quantile_column, task.quantiles)), "float")
    types = _COLUMN_TYPES.get(name, values)
    blanks = {column: [""] for column, kind in types.items() if kind == "float"}
    table = pd.read_csv(
        folder / f"{name}.csv",
        dtype=defaultdict(lambda: "str", types),
        keep_default_na=False,
        na_values=blanks,
        **_EXACT,
    )
    if table.columns[-1] == "launch" and table["launch"].isin(["True", "False"]).all():
        table["launch"] = table["launch"] == "True"
    return table if name == "forecast" else as_typed(table)


def mean_over_seeds(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Of tables that list the same rows."""
    values = tables[0].select_dtypes(float).columns
    return tables[0].assign(**{column: sum(table[column] for table in tables) / len(tables) for column in values})
