"""The runs of one task, grouped into settings and ranked on validation."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.evaluation import metrics
from forecastlab.report.naming import Values, name, own_values
from forecastlab.runs.run import Run
from forecastlab.support.targets import stable_name

DEFAULTS = ("ets", "seasonal_naive", "persistence")  # in order, where nothing is backtested


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model with one value of every key: a finished run for each seed."""

    name: str
    varied: Values  # the keys that vary among this task's runs of its model
    runs: list[Run]

    @property
    def model(self) -> str:
        return self.runs[0].result["model"]

    @property
    def label(self) -> str:
        """Its name without the keys that only tell tasks apart."""
        return name(self.model, self.varied)

    @cached_property
    def values(self) -> Values:
        return own_values(self.runs[0])

    @property
    def seeds(self) -> tuple[int, ...]:
        """Empty where the seed changes nothing."""
        return () if self.runs[0].result["deterministic"] else tuple(run.result["seed"] for run in self.runs)

    @property
    def baseline(self) -> bool:
        return self.runs[0].result["baseline"]

    @property
    def kind(self) -> str:
        """The stable name of its model's class."""
        return stable_name(self.runs[0].result["settings"]["model"].get("_target_", ""))

    @property
    def external(self) -> bool:
        return self.kind == "external"

    @property
    def ensemble(self) -> bool:
        return self.kind == "ensemble"

    def messages(self, key: str) -> list[str]:
        """The distinct `notes`, `warnings` or `data_warnings` of its runs."""
        return list(dict.fromkeys(text for run in self.runs for text in run.result.get(key, ())))

    def scores(self, split: str, metric: str) -> np.ndarray:
        """[seed], NaN where there is none."""
        return np.array([run.score(split, metric) for run in self.runs], float)

    def score(self, split: str, metric: str) -> float:
        return float(self.scores(split, metric).mean())

    def measures(self, key: str) -> np.ndarray:
        """[seed]: `parameters`, `compile_seconds`, `latency_seconds`, or `fit_seconds` without the compilation."""
        values = np.array([run.result.get(key) for run in self.runs], float)
        return np.maximum(values - self.measures("compile_seconds"), 0) if key == "fit_seconds" else values

    def sums(self, axis: str) -> Columns:
        """Test loss sums along `origin`, `step` or `series`, each [seed, position]."""
        seeds = [run.losses("test", axis) for run in self.runs]
        return {loss: np.stack([sums[loss] for sums in seeds]) for loss in seeds[0]}

    @cached_property
    def by_step(self) -> Columns:
        """Every metric on test, each [seed, step]."""
        sums = self.sums("step")
        return {key: metrics.metric(key, sums) for key in metrics.METRICS}

    @cached_property
    def curves(self) -> dict[int, pd.DataFrame]:
        """The learning curve of each seed that has one."""
        return {run.result["seed"]: curve for run in self.runs if (curve := run.curve()) is not None}


@dataclass(frozen=True, eq=False)
class Ranking:
    """All that may be ranked together."""

    name: str
    source: str  # the data set's or file's name
    varied: Values  # the keys that tell it from the study's other tasks on that source
    entries: list[Candidate]
    sample: Run  # any run of the task, finished if one is

    @cached_property
    def task(self) -> Task:
        return self.sample.task

    @property
    def panel(self) -> Panel:
        return _panel(self.sample)

    @cached_property
    def metric(self) -> str:
        """The task's own, or MAE where the data leaves that undefined."""
        asked = self.task.metric
        scored = [run for entry in self.entries for run in entry.runs if run.result["ranked"]]
        return "mae" if scored and all(run.score("validation", asked) is None for run in scored) else asked

    @cached_property
    def ranked(self) -> list[Candidate]:
        """Best on validation first. Of equals, the simpler."""

        def order(s: Candidate) -> tuple[Any, ...]:
            return s.score("validation", self.metric), not s.baseline, s.ensemble, s.measures("parameters")[0], s.name

        return sorted((s for s in self.entries if np.isfinite(s.score("validation", self.metric))), key=order)

    @cached_property
    def settings(self) -> list[Candidate]:
        """The ranked ones in order, then the rest."""
        return self.ranked + sorted((s for s in self.entries if s not in self.ranked), key=lambda s: s.name)

    @cached_property
    def tested(self) -> list[Candidate]:
        return [setting for setting in self.settings if np.isfinite(setting.score("test", self.metric))]

    @cached_property
    def winner(self) -> Candidate | None:
        """The best on validation that may supply the forecast; without a backtest, the stated default."""
        candidates = self.ranked
        if not self.task.backtested:
            candidates = sorted(self.settings, key=lambda s: (*DEFAULTS, s.model).index(s.model))
        return next((setting for setting in candidates if not setting.external), None)

    @cached_property
    def best_baseline(self) -> Candidate | None:
        return next((setting for setting in self.ranked if setting.baseline), None)

    @cached_property
    def leader(self) -> Candidate | None:
        """What the others are measured against: the winner, if it has a test score."""
        return next((setting for setting in (self.winner, *self.ranked) if setting in self.tested), None)

    def skill(self, setting: Candidate) -> float:
        """The share by which its test error lies below the best baseline's."""
        return gain(setting, self.best_baseline, self.metric) if self.best_baseline else math.nan


def gain(setting: Candidate, other: Candidate, metric: str) -> float:
    """The share by which the first's test error lies below the second's."""
    theirs = other.score("test", metric)
    return 1 - setting.score("test", metric) / theirs if theirs else math.nan


def deviation(values: np.ndarray) -> Any:
    """The sample deviation over the first axis: NaN for one value."""
    return values.std(axis=0, ddof=1) if len(values) > 1 else values[0] * np.nan


@lru_cache(maxsize=1)  # a study of many tasks holds one task's data at a time
def _panel(run: Run) -> Panel:
    return run.panel()
