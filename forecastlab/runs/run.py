"""A run that was made: its facts, and the way to its arrays and tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, InstanceOf

from forecastlab.data.forecast import Forecast
from forecastlab.data.launches import Launches
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.messages.base import Message, Reason, StatedReason, as_message
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.outputs import Outputs
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.code import Code
from forecastlab.support.provenance import Commit
from forecastlab.support.settings import Settings

Status = Literal["finished", "failed", "skipped"]
Scores = dict[str, int | float | None]  # by metric, None where it is undefined; and the counts of cells
Messages = tuple[Annotated[InstanceOf[Message], BeforeValidator(as_message)], ...]


def _as_reason(stored: dict[str, Any]) -> Reason:
    message = as_message(stored)
    return message if isinstance(message, Reason) else StatedReason(str(message))


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    name: str  # in its store, where it is its folder's
    outputs: InstanceOf[Outputs]

    # What was run.
    model: str  # the name of its config, such as diffusion_road
    data: Annotated[str, BeforeValidator(lambda name: str(name or "data"))]  # the name of its config
    seed: int
    identity: str
    code: Code
    fingerprint: str  # of the data
    task: Task
    task_key: str  # equal for runs that may be ranked together
    settings: Settings  # the config groups that affect the result
    baseline: bool
    deterministic: bool
    pretrained: bool
    looks_ahead: bool  # it can forecast beyond the data, unlike forecasts that were made elsewhere
    versions: dict[str, str]
    git: Commit | None = None  # of the user's code
    processor: str = ""
    command: str = ""
    protocol: str = ""  # the study whose settings it ran with, in place of the model's own
    data_end: str = ""  # the time of its last row
    data_warnings: Messages = ()

    # How it came out.
    status: Status = "failed"
    reason: Annotated[InstanceOf[Reason], BeforeValidator(_as_reason)] | None = None  # why it did not finish
    parameters: int = 0
    fit_seconds: float = 0.0
    compile_seconds: float = 0.0  # a part of fit_seconds
    latency_seconds: float | None = None  # to forecast one series from one origin
    metrics: dict[str, Scores] = field(default_factory=dict)  # by split
    scored_by_median: bool = False  # its absolute errors are those of its median, and not of the column `mean`
    epochs: tuple[dict[str, int | float], ...] = ()  # its learning curve
    has_forecast: bool = False  # beyond the data
    refit: bool = False  # it was fitted again on all rows
    notes: Messages = ()
    warnings: Messages = ()
    finished_at: str = ""

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def ranked(self) -> bool:
        return "validation" in self.metrics

    @property
    def kind(self) -> str:
        """The stable name of a built-in model, such as diffusion, or the import path of a user's."""
        return self.settings["model"].get("_target_", "")

    @property
    def effective_seed(self) -> int | None:
        """None where the seed changes nothing."""
        return None if self.deterministic else self.seed

    @property
    def folder(self) -> Path | None:
        """None while it is in memory."""
        return self.outputs.folder

    @property
    def all_notes(self) -> tuple[Message, ...]:
        """With those of its tables."""
        return (*self.notes, *self.outputs.table_notes()) if self.has_forecast else self.notes

    def score(self, split: str, metric: str | None = None) -> float | None:
        return self.metrics.get(split, {}).get(metric or self.task.metric)

    def config(self) -> Settings:
        """The settings that it used."""
        return self.outputs.config()

    def data_keys(self) -> Settings:
        """How newer data is read: as its own was, but with its last period judged anew."""
        keys = self.config()["data"]
        return keys | {key: value for key, value in self.settings["data"].items() if key == "last_period"}

    def panel(self) -> Panel:
        return self.outputs.panel()

    @property
    def has_data(self) -> bool:
        """A run's folder may have been copied without its study's data."""
        return self.outputs.has_data()

    def launches(self) -> Launches | None:
        """Those of its own plan, if its data is at hand."""
        return self.panel().launches if self.has_data else None

    def saved_model(self, refit: bool = False) -> SavedModel:
        """The backtest's model, or the one fitted on all rows."""
        return self.outputs.saved_model(refit)

    def losses(self, split: str, axis: str) -> Columns:
        """Loss sums along `origin`, `step` or `series`, for `evaluation.metrics.metric`."""
        return self.outputs.losses(f"{split}.{axis}.")

    def backtest_splits(self) -> list[str]:
        """Those that it holds forecasts for. Forecasts made elsewhere cover scored splits only."""
        return [split for split in self.task.backtest_splits() if self.looks_ahead or split in self.metrics]

    def backtest(self, split: str) -> Forecast:
        """As the model gave it, at `task.origins(panel, split)`: `evaluation.backtest` makes distributions of it."""
        return Forecast.from_stored(self.outputs.backtest(f"{split}."))

    def backtests(self) -> dict[str, Forecast]:
        return {split: self.backtest(split) for split in self.backtest_splits()}

    def curve(self) -> pd.DataFrame | None:
        """By epoch: epoch, train_loss, validation (empty where it was not measured)."""
        return pd.DataFrame(self.epochs) if self.epochs else None

    def table_names(self) -> tuple[str, ...]:
        return self.outputs.table_names() if self.has_forecast else ()

    def table(self, name: str) -> pd.DataFrame | None:
        """One of those of `Delivered`, with ids and times as text."""
        return self.outputs.table(name) if name in self.table_names() else None

    def forecast(self) -> pd.DataFrame | None:
        return self.table("forecast")

    def delivered(self) -> Delivered:
        """All its tables. It must have a forecast."""
        tables = {name: self.outputs.table(name) for name in self.table_names()}
        return Delivered(**tables, notes=self.outputs.table_notes())

    def in_memory(self) -> "Run":
        """With all that it reads lazily read now."""
        outputs = self.outputs.in_memory()
        return self if outputs is self.outputs else replace(self, outputs=outputs)
