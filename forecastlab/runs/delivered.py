"""The tables that a planner is handed: the forecast and, where they were asked for, its totals."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.outlook.forecast_table import QUANTILE_COLUMN, spreadsheet_safe, write_forecast_table
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, Clock
from forecastlab.messages.base import Message
from forecastlab.support.files import atomically

TABLES = (
    "forecast",
    "cumulative",
    "totals",
    "cumulative_totals",
    "levels",
    "covariates",
    "effects",
    "what_if",
    "paths",
)
EFFECT_PREFIX = "effect_"  # before a known-future column's name, in the table of effects
ORDERED_FROM = ("forecast", "cumulative", "totals", "cumulative_totals", "paths")  # those that the terminal names


@dataclass(frozen=True, eq=False)
class Delivered:
    forecast: pd.DataFrame
    cumulative: pd.DataFrame | None = None
    totals: pd.DataFrame | None = None
    cumulative_totals: pd.DataFrame | None = None
    levels: pd.DataFrame | None = None  # the test scores of each level of the totals
    covariates: pd.DataFrame | None = None  # how much each helped on test
    effects: pd.DataFrame | None = None  # the forecast's usual level, and what holidays and covariates add to it
    what_if: pd.DataFrame | None = None
    paths: pd.DataFrame | None = None
    notes: tuple[Message, ...] = ()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in TABLES if (table := getattr(self, name)) is not None}

    @staticmethod
    def mean_over_seeds(seeds: list["Delivered"]) -> "Delivered":
        names = seeds[0].tables
        tables = {name: mean_over_seeds([seed.tables[name] for seed in seeds if name in seed.tables]) for name in names}
        return Delivered(**tables, notes=seeds[-1].notes)

    def as_stored(self, panel: Panel, task: Task) -> "Delivered":
        """With times as text, and the numbers of a large task in single precision."""
        tables: dict[str, Any] = {}
        for name, table in self.tables.items():
            if "ds" in table and name != "paths":
                table = (
                    table.astype(dict.fromkeys(table.select_dtypes(float), np.float32))
                    if task.is_large(panel)
                    else table
                )
                tables[name] = table.assign(ds=_as_text(table["ds"], panel.clock))
        return replace(self, **tables)

    def write(self, folder: Path) -> None:
        """As files for people and their programs."""
        for name, table in self.tables.items():
            if name == "paths":
                with atomically(folder / file_name(name)) as scratch:
                    table.to_parquet(scratch, index=False)
            else:
                write_forecast_table(folder / file_name(name), spreadsheet_safe(table))


class Outlook(NamedTuple):
    """What a page shows of a forecast."""

    tables: Delivered  # with totals and running totals, also where no key asked for their files
    total_errors: pd.DataFrame | None = None  # on test, for each total of each level: mae, wape and relative_bias


def _as_text(times: pd.Series, clock: Clock) -> pd.Index:
    codes, distinct = pd.factorize(times)
    # Where steps are shorter than a day, midnight too has its hour.
    texts = clock.texts(pd.Series(distinct)) if clock.dated and clock.seconds < DAY else distinct
    return pd.Index(texts).astype("str")[codes]


def file_name(table: str) -> str:
    return "paths.parquet" if table == "paths" else f"{table}.csv"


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
