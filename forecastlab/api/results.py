"""What the Python functions return: finished runs, read as DataFrames."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from forecastlab.api.files import StudyFiles
from forecastlab.api.forecasts import ForecastTables, Prediction, Scorecard
from forecastlab.api.frames import FrameTypes, key_groups, table_source
from forecastlab.core.delivery import Delivery
from forecastlab.core.predict import NewerData, data_settings, forecast_newer
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.evaluation.metrics import metric_names
from forecastlab.report.formats import sheets
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.sections.planning import plan_sections
from forecastlab.report.wording.words import number
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.promise import Promise
from forecastlab.support.logs import own_log
from forecastlab.workflows.export import backtest_tables
from forecastlab.workflows.score import promise_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ForecastTables):
    """One model's backtest and forecast. Where it ran with several seeds, every number is their mean.

    It can be pickled for use with the same release. To keep a result for longer, set `out`.
    """

    def __init__(self, candidate: Candidate, types: FrameTypes, files: StudyFiles, baseline: Candidate | None) -> None:
        self._baseline = baseline  # its study's best, which a score is set beside
        self._candidate, self._run, self._types, self._files = candidate, candidate.first, types, files

    @property
    def model(self) -> str:
        """The model's name."""
        return self._candidate.model

    @property
    def folder(self) -> Path:
        """The run's folder, or the first seed's. Without `out`, it is a temporary one."""
        return self._files.folder_of(self._run)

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
        columns = ["cells", *metric_names(self._run.task)]
        rows = [[self._candidate.score(split, name) for name in columns] for split in self._splits]
        return pd.DataFrame(rows, pd.Index(self._splits, name="split"), columns).astype({"cells": "int64"})

    @cached_property
    def scores_by_step(self) -> pd.DataFrame:
        """The metrics by split and by step of the horizon, from 1."""
        index = pd.MultiIndex.from_product(
            [self._splits, range(1, self._run.task.horizon + 1)], names=["split", "step"]
        )
        table = pd.DataFrame(np.nan, index, list(metric_names(self._run.task)))
        for split in self._splits:
            by_metric = self._candidate.scores_by_step(split)
            table.loc[split] = np.transpose([seeds.mean(axis=0) for seeds in by_metric.values()])
        return table

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """Every scored forecast beside its actual value. With several seeds, it has only the first."""
        tables = list(backtest_tables(self._run))
        return self._types.restored(pd.concat(tables, ignore_index=True)) if tables else pd.DataFrame()

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """How much each covariate lowered the test error. The winner of a comparison has it."""
        return self._table("covariates")

    def predict(
        self, frame: pd.DataFrame, *, future: pd.DataFrame | None = None, settings: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Forecast from the end of newer data, without training. `settings` takes `data` keys and `device`."""
        return self._plan(frame, future, None, {"task.cumulative": False, "task.paths": 0, **(settings or {})}).forecast

    def plan(
        self,
        frame: pd.DataFrame,
        *,
        future: pd.DataFrame | None = None,
        what_if: pd.DataFrame | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Prediction:
        """As `predict`, with the totals too. `what_if` has other values for some known-future columns and rows."""
        return self._plan(frame, future, what_if, settings)

    def _plan(
        self,
        frame: pd.DataFrame,
        future: pd.DataFrame | None,
        what_if: pd.DataFrame | None,
        settings: Mapping[str, Any] | None,
    ) -> Prediction:
        groups = key_groups(settings, ("data", "device", "task.cumulative", "task.paths"), "predict")
        keys = data_settings(self._run.data_keys(), groups["data"], table=True) | {"path": None}
        source = table_source(keys, frame=frame, future=future, what_if=what_if)
        if what_if is None:
            panel, changes = source.read_frame(frame, future), None
        else:
            panel, changes = source.read_what_if(what_if, self._run.launches(), frame, future)
        newer = NewerData(panel, groups["data"], changes)
        with own_log():
            made = forecast_newer(self._candidate, newer, groups["device"], groups["task"])
        for warning in made.warnings:
            warnings.warn(str(warning), stacklevel=3)
        return Prediction(made, FrameTypes.of(frame, panel), self._baseline)

    @cached_property
    def _delivered(self) -> Delivered:
        delivered = self._candidate.delivered()
        if delivered is None:
            remedy = "Give the coming values of its known-future columns in `future`."
            raise UserError(
                f"The run of {self.model} has no forecast beyond the data.", "" if self._candidate.external else remedy
            )
        return delivered

    @property
    def _deliveries(self) -> list[Delivery]:
        self._delivered  # noqa: B018  (it says why there is no forecast)
        panel = self._run.panel()
        return [Delivery.of_run(run, panel) for run in self._candidate.runs]

    @property
    def _panel(self) -> Panel:
        return self._run.panel() if self._run.has_data else self._run.saved_model().schema

    @cached_property
    def _clock(self) -> Clock:
        return self._run.saved_model().schema.clock

    @cached_property
    def _promise(self) -> Promise:
        return promise_of(self._candidate, self._baseline)

    def _sections(self) -> list[Section]:
        if not self._run.has_forecast:
            return []
        return [self._first_rows(), *plan_sections(self._delivered, self._run.task, self._candidate.notes)]

    @property
    def _splits(self) -> list[str]:
        return [split for split in ("validation", "test") if split in self._run.metrics]

    def __repr__(self) -> str:
        name = self._run.task.metric
        scores = "".join(f", {split} {name} {self._candidate.score(split, name):.6g}" for split in self._splits)
        return f"<Result of {self.model}{scores or ', not backtested'}>"

    def _repr_html_(self) -> str:
        names = dict.fromkeys((self._run.task.metric, "rmse", "mae", "mase", "coverage", "bias"))
        rows = [
            {"Split": split} | {name: number(self._candidate.score(split, name)) for name in names}
            for split in self._splits
        ]
        scores = Section("scores", "Backtest", [] if rows else ["Not backtested."], [ShownTable("", rows)])
        return sheets.cell(f"Result of {self.model}", self.warnings, [scores, *self._sections()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (
            self._candidate.in_memory(),
            self._types,
            self._files,
            self._baseline and self._baseline.in_memory(),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The outcome of `compare`. Printing it shows `summary`: the leaderboard, and the answer in sentences.

    `winner` is the winner's `Result`. `leaderboard` and `comparisons` are the report's tables, as DataFrames. As
    shortcuts, it also has the winner's `forecast`, `cumulative`, `totals`, `cumulative_totals`, `paths`, `plot` and
    `score`.
    """

    winner: Result
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    summary: str
    _answer: Section

    @property
    def report(self) -> Path:
        """The path of `report.html`. Without `out`, it is drawn into a temporary folder on first use."""
        return self.winner._files.report()

    @property
    def forecast(self) -> pd.DataFrame:
        return self.winner.forecast

    @property
    def cumulative(self) -> pd.DataFrame:
        return self.winner.cumulative

    @property
    def totals(self) -> pd.DataFrame:
        return self.winner.totals

    @property
    def cumulative_totals(self) -> pd.DataFrame:
        return self.winner.cumulative_totals

    def paths(self, count: int = 1000, seed: int = 0) -> pd.DataFrame:
        return self.winner.paths(count, seed)

    def plot(self, series: object | Sequence[object] | None = None) -> "Figure":
        return self.winner.plot(series)

    def score(self, frame: pd.DataFrame, *, settings: Mapping[str, Any] | None = None) -> Scorecard:
        return self.winner.score(frame, settings=settings)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        sections = [self._answer, *self.winner._sections()]
        return sheets.cell("Comparison", self.winner.warnings, sections)
