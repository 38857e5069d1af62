"""What the Python functions return: finished runs, read as DataFrames."""

import datetime
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.table import Table
from forecastlab.errors import UserError
from forecastlab.evaluation.metrics import METRICS
from forecastlab.runs.candidate import Candidate
from forecastlab.support.settings import Settings
from forecastlab.support.targets import build_target
from forecastlab.workflows.export import backtest_tables
from forecastlab.workflows.predict import data_settings, forecast_newer


@dataclass(frozen=True)
class ResultFiles:
    """Where a result's files lie, and what they do not record of the DataFrame that they came from."""

    folder: Path
    scratch: TemporaryDirectory[str] | None = None  # removes the folder once no result refers to it
    numbered: tuple[str, ...] = ()  # the id columns that held whole numbers, which are stored as text

    def with_ids_of(self, frame: pd.DataFrame, panel: Panel) -> "ResultFiles":
        places = [frame.columns, *map(frame.index.get_level_values, range(frame.index.nlevels))]
        places += [column for _, column in frame.select_dtypes(exclude=["number", "datetime", "datetimetz"]).items()]
        numbered = [
            name
            for name, ids in ({"unique_id": list(panel.ids)} | panel.id_columns).items()
            if pd.Index(ids).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
            and not any(place.isin(ids[:1]).any() for place in places)
        ]
        return replace(self, numbered=tuple(numbered))

    def with_own_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.astype(dict.fromkeys(self.numbered, "int64"))


class Result:
    """One model's backtest and forecast. Where it ran with several seeds, every number is their mean."""

    def __init__(self, candidate: Candidate, files: ResultFiles) -> None:
        self._candidate, self._run, self._files = candidate, candidate.runs[0], files

    @property
    def model(self) -> str:
        return self._candidate.model

    @property
    def folder(self) -> Path:
        """The run's folder; of several seeds, the first's."""
        return self._run.folder

    @property
    def notes(self) -> list[str]:
        """Series that were left out or got a fallback, an ensemble's weights, and the like."""
        return list(map(str, self._candidate.notes))

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the data or the fit."""
        return list(map(str, self._candidate.data_warnings + self._candidate.warnings))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for validation and one for test, a column for each metric. Empty if the data is too short."""
        columns = ["cells", *METRICS]
        rows = [[self._candidate.score(split, name) for name in columns] for split in self._splits]
        return pd.DataFrame(rows, pd.Index(self._splits, name="split"), columns).astype({"cells": "int64"})

    @cached_property
    def scores_by_step(self) -> pd.DataFrame:
        """The metrics by split and by step of the horizon, from 1."""
        index = pd.MultiIndex.from_product(
            [self._splits, range(1, self._run.task.horizon + 1)], names=["split", "step"]
        )
        table = pd.DataFrame(np.nan, index, list(METRICS))
        for split in self._splits:
            by_metric = self._candidate.scores_by_step(split)
            table.loc[split] = np.transpose([seeds.mean(axis=0) for seeds in by_metric.values()])
        return table

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The steps after the data's end: unique_id, ds, mean and a column for each quantile."""
        table = self._candidate.forecast()
        if table is None:
            remedy = "Give the coming values of its known-future columns in `future`."
            raise UserError(
                f"The run of {self.model} has no forecast beyond the data.", "" if self._candidate.external else remedy
            )
        clock = self._run.saved_model().schema.clock
        if clock.dated:
            stamps = pd.to_datetime(table["ds"], format="ISO8601", utc=bool(clock.timezone))
            table["ds"] = stamps.dt.tz_convert(clock.timezone) if clock.timezone else stamps
        return self._files.with_own_ids(table.astype({"ds": clock.stamps(np.zeros(1)).dtype}))

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """Every scored forecast beside its actual value, as the export writes them; of several seeds, the first's."""
        tables = list(backtest_tables(self._run))
        return self._files.with_own_ids(pd.concat(tables, ignore_index=True)) if tables else pd.DataFrame()

    def predict(
        self, frame: pd.DataFrame, *, future: pd.DataFrame | None = None, settings: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Forecast from the end of newer data, without training. `settings` takes `data` keys and `device`."""
        groups: dict[str, Settings] = {"data": {}, "device": {}}
        for key, value in plain(settings or {}).items():
            group, _, name = ("device.name" if key == "device" else key).partition(".")
            if group not in groups or not name:
                raise UserError(f"{key} is not for predict: the run fixes the model and the task.", "Leave it out.")
            groups[group][name] = value
        newer = read_frame(data_settings(self._run, groups["data"], table=True) | {"path": None}, frame, future)
        made = forecast_newer(self._candidate, newer, groups["data"], groups["device"])
        for warning in made.warnings:
            warnings.warn(str(warning), stacklevel=2)
        return self._files.with_ids_of(frame, newer).with_own_ids(made.table)

    @property
    def _splits(self) -> list[str]:
        return [split for split in ("validation", "test") if split in self._run.record.metrics]

    def __repr__(self) -> str:
        name = self._run.task.metric
        scores = "".join(f", {split} {name} {self._candidate.score(split, name):.6g}" for split in self._splits)
        return f"<Result of {self.model}{scores or ', not backtested'}>"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The outcome of `compare`. Printing it shows the leaderboard and the answer in sentences."""

    winner: Result
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    summary: str
    report: Path  # report.html

    @property
    def forecast(self) -> pd.DataFrame:
        """The winner's, refitted on all rows."""
        return self.winner.forecast

    def __repr__(self) -> str:
        return self.summary


def read_frame(
    data: Settings, frame: pd.DataFrame, future: pd.DataFrame | None, edges: pd.DataFrame | None = None
) -> Panel:
    for name, given in (("frame", frame), ("future", future), ("edges", edges)):
        if not isinstance(given, pd.DataFrame) and (given is not None or name == "frame"):
            raise UserError(f"{name} is a {type(given).__name__}.", "Give a pandas DataFrame.")
    return build_target(Table, data, "data").read_frame(frame, future, edges)


def plain(values: Mapping[str, Any]) -> Settings:
    """As config.yaml can store them: NumPy's numbers, pandas' indexes and paths become numbers, lists and text."""

    def convert(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, os.PathLike | datetime.date):
            return str(value)
        raise UserError(f"{value!r} cannot be stored as a setting.", "Give numbers, text and lists of them.")

    return json.loads(json.dumps(dict(values), default=convert))
