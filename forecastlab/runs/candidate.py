"""The runs that differ only in their seed, and their averages."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from forecastlab.data.panel import Columns
from forecastlab.evaluation import metrics
from forecastlab.messages.base import Message
from forecastlab.runs.delivered import TABLES, Delivered, mean_over_seeds
from forecastlab.runs.naming import Values, name, own_values
from forecastlab.runs.run import Run

Measure = Literal["parameters", "fit_seconds", "compile_seconds", "latency_seconds"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model with one value of every key: a finished run for each seed."""

    name: str
    varied: Values  # the keys that vary among this task's runs of its model
    runs: list[Run]

    @staticmethod
    def of_run(run: Run) -> "Candidate":
        return Candidate(run.model, {}, [run])

    @property
    def first(self) -> Run:
        """The first seed's run, for what all seeds share."""
        return self.runs[0]

    @property
    def model(self) -> str:
        return self.first.model

    @property
    def setting(self) -> str:
        """Its name without the keys that only tell tasks apart."""
        return name(self.model, self.varied)

    @property
    def label(self) -> str:
        """For a figure."""
        return self.setting + self._under_protocol

    @property
    def title(self) -> str:
        """For a table that people read. Those for programs have its `name`."""
        return self.name + self._under_protocol

    @property
    def _under_protocol(self) -> str:
        return f" ({self.first.protocol} protocol)" if self.first.protocol else ""

    @cached_property
    def values(self) -> Values:
        return own_values(self.runs[0])

    @property
    def seeds(self) -> tuple[int, ...]:
        """Empty where the seed changes nothing."""
        return () if self.first.deterministic else tuple(run.seed for run in self.runs)

    @property
    def baseline(self) -> bool:
        return self.first.baseline

    @property
    def kind(self) -> str:
        return self.first.kind

    @property
    def external(self) -> bool:
        """Its forecasts were made elsewhere, so it has none beyond the data."""
        return not self.first.looks_ahead

    @property
    def ensemble(self) -> bool:
        return self.kind == "ensemble"

    @property
    def chooses_as_it_goes(self) -> bool:
        """A rolling study's own ensemble, which weighs all other candidates anew at every origin."""
        return self.ensemble and self.first.deterministic and self.first.task.rolling

    @property
    def notes(self) -> list[Message]:
        return _distinct(note for run in self.runs for note in run.all_notes)

    @property
    def warnings(self) -> list[Message]:
        return _distinct(warning for run in self.runs for warning in run.warnings)

    @property
    def data_warnings(self) -> list[Message]:
        return _distinct(warning for run in self.runs for warning in run.data_warnings)

    def scores(self, split: str, metric: str) -> np.ndarray:
        """[seed], NaN where there is none."""
        return np.array([run.score(split, metric) for run in self.runs], float)

    def score(self, split: str, metric: str) -> float:
        return float(self.scores(split, metric).mean())

    def gain_over(self, other: "Candidate", metric: str) -> float:
        """The share by which its test error lies below the other's."""
        theirs = other.score("test", metric)
        return 1 - self.score("test", metric) / theirs if theirs else np.nan

    def measures(self, key: Measure) -> np.ndarray:
        """[seed]. `fit_seconds` is without the compilation."""
        values = np.array([getattr(run, key) for run in self.runs], float)
        return np.maximum(values - self.measures("compile_seconds"), 0) if key == "fit_seconds" else values

    def sums(self, axis: str, split: str = "test") -> Columns:
        """Loss sums along `origin`, `step` or `series`, each [seed, position]."""
        seeds = [run.losses(split, axis) for run in self.runs]
        return {loss: np.stack([sums[loss] for sums in seeds]) for loss in seeds[0]}

    def by_series(self, metric: str) -> np.ndarray:
        """[series], on test."""
        return np.asarray(metrics.metric(metric, self.sums("series")).mean(axis=0))

    def mean_loss(self, axis: str, loss: str) -> np.ndarray:
        """On test, along that axis."""
        sums = self.sums(axis)
        return np.asarray((sums[loss] / np.where(sums["cells"] > 0, sums["cells"], np.nan)).mean(axis=0))

    def relative_bias(self, axis: str) -> np.ndarray:
        """On test, along that axis: the share of the actual values by which the forecasts were too high."""
        sums = self.sums(axis)
        with np.errstate(divide="ignore", invalid="ignore"):
            # `signed` is in the task's units, which may be standardised.
            signed = np.where(sums["absolute"] == 0, 0, sums["signed"] / sums["absolute"]) * sums["raw_absolute"]
            return np.asarray((signed / sums["raw_size"]).mean(axis=0))

    def scores_by_step(self, split: str) -> Columns:
        """Every metric, each [seed, step]."""
        sums = self.sums("step", split)
        return {key: metrics.metric(key, sums) for key in metrics.metric_names(self.first.task)}

    @cached_property
    def by_step(self) -> Columns:
        """`scores_by_step` on test, which many tables and charts read."""
        return self.scores_by_step("test")

    @cached_property
    def curves(self) -> dict[int, pd.DataFrame]:
        """The learning curve of each seed that has one."""
        return {run.seed: curve for run in self.runs if (curve := run.curve()) is not None}

    def table(self, name: str) -> pd.DataFrame | None:
        """One of those of `Delivered`."""
        tables = [table for run in self.runs if (table := run.table(name)) is not None]
        return mean_over_seeds(tables) if tables else None

    def forecast(self) -> pd.DataFrame | None:
        """Beyond the data."""
        return self.table("forecast")

    def in_memory(self) -> "Candidate":
        return replace(self, runs=[run.in_memory() for run in self.runs])

    def delivered(self) -> Delivered | None:
        tables: dict[str, Any] = {name: table for name in TABLES if (table := self.table(name)) is not None}
        return Delivered(**tables) if "forecast" in tables else None


def deviation(values: np.ndarray) -> Any:
    """The sample deviation over the first axis: NaN for one value."""
    return values.std(axis=0, ddof=1) if len(values) > 1 else values[0] * np.nan


def _distinct(messages: Iterable[Message]) -> list[Message]:
    found: list[Message] = []
    for message in messages:
        if message not in found:
            found.append(message)
    return found
