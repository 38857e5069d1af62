"""The tables that a planner is handed: the forecast and, where they were asked for, its totals."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.outlook.forecast_table import QUANTILE_COLUMN, as_typed, spreadsheet_safe, write_forecast_table
from forecastlab.data.time.clock import DAY, Clock
from forecastlab.evaluation.past_forecasts import LevelScores
from forecastlab.support.files import atomically

TABLES = ("forecast", "cumulative", "totals", "cumulative_totals", "levels", "covariates", "what_if", "paths")
ORDERED_FROM = ("forecast", "cumulative", "totals", "cumulative_totals", "paths")  # those that the terminal names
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
    cumulative_totals: pd.DataFrame | None = None
    levels: pd.DataFrame | None = None  # the test scores of each level of the totals
    covariates: pd.DataFrame | None = None  # how much each helped on test
    what_if: pd.DataFrame | None = None
    paths: pd.DataFrame | None = None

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
        dated = {name: table for name, table in self.tables.items() if "ds" in table and name != "paths"}
        return replace(self, **{name: each.assign(ds=clock.texts(each["ds"])) for name, each in dated.items()})

    def write(self, folder: Path, short: bool = False) -> None:
        """`short` keeps seven digits."""
        for name, table in self.tables.items():
            if name == "paths":
                with atomically(folder / file_name(name)) as scratch:
                    table.to_parquet(scratch, index=False)
                continue
            if short and "ds" in table:
                table = table.astype(dict.fromkeys(table.select_dtypes(float), np.float32))
            # Programs have always joined forecast.csv by its ids, so they stay as they are.
            write_forecast_table(folder / f"{name}.csv", table if name == "forecast" else spreadsheet_safe(table))


def file_name(table: str) -> str:
    return "paths.parquet" if table == "paths" else f"{table}.csv"


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """A CSV file's ids and times are the text that was written."""
    if name == "paths":
        return pd.read_parquet(folder / file_name(name))
    header = pd.read_csv(folder / file_name(name), nrows=0).columns
    types = _COLUMN_TYPES.get(name) or dict.fromkeys(["mean", *filter(QUANTILE_COLUMN.fullmatch, header)], "float")
    blanks = {column: [""] for column, kind in types.items() if kind == "float"}
    table = pd.read_csv(
        folder / file_name(name),
        dtype=defaultdict(lambda: "str", types),
        keep_default_na=False,
        na_values=blanks,
        **_EXACT,
    )
    if table.columns[-1] == "launch" and table["launch"].isin(["True", "False"]).all():
        table["launch"] = table["launch"] == "True"
    return table if name == "forecast" else as_typed(table)


def mean_over_seeds(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Of tables that list the same rows. Quantiles and paths that are whole numbers in every seed stay so."""
    if len(tables) == 1:
        return tables[0]
    means = {}
    for column in tables[0].select_dtypes(float).columns:
        values = np.array([table[column] for table in tables])
        whole = (values % 1 == 0).all(axis=0) & bool(column == "y" or QUANTILE_COLUMN.fullmatch(column))
        means[column] = np.where(whole, values.mean(axis=0).round(), values.mean(axis=0))
    return tables[0].assign(**means)
