"""The runs of one task, grouped into settings and ranked on validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.report.naming import Values, name, own_values
from forecastlab.runs.run import Run

DEFAULTS = ("ets", "seasonal_naive", "persistence")  # in order, where nothing is backtested


@dataclass(frozen=True, eq=False)
class Setting:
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
    def external(self) -> bool:
        return self.runs[0].result["settings"]["model"].get("_target_", "").startswith("forecastlab.models.external.")

    def scores(self, split: str, metric: str) -> np.ndarray:
        """[seed], NaN where there is none."""
        return np.array([run.score(split, metric) for run in self.runs], float)

    def score(self, split: str, metric: str) -> float:
        return float(self.scores(split, metric).mean())

    def measures(self, key: str) -> np.ndarray:
        """[seed]: `parameters`, `compile_seconds`, `latency_seconds`, or `fit_seconds` without the compilation."""
        values = np.array([run.result.get(key) for run in self.runs], float)
        return np.maximum(values - self.measures("compile_seconds"), 0) if key == "fit_seconds" else values


@dataclass(frozen=True, eq=False)
class Contest:
    """All that may be ranked together."""

    name: str
    source: str  # the data set's or file's name
    varied: Values  # the keys that tell it from the study's other tasks on that source
    entries: list[Setting]
    sample: Run  # any run of the task, finished if one is

    @cached_property
    def task(self) -> Task:
        return self.sample.task

    @cached_property
    def panel(self) -> Panel:
        return self.sample.panel()

    @cached_property
    def metric(self) -> str:
        """The task's own, or MAE where the data leaves that undefined."""
        asked = self.task.metric
        scored = [run for entry in self.entries for run in entry.runs if run.result["ranked"]]
        return "mae" if scored and all(run.score("validation", asked) is None for run in scored) else asked

    @cached_property
    def ranked(self) -> list[Setting]:
        """Best on validation first. Of equals, the simpler."""
        return sorted(
            (entry for entry in self.entries if np.isfinite(entry.score("validation", self.metric))),
            key=lambda s: (s.score("validation", self.metric), not s.baseline, s.measures("parameters")[0], s.name),
        )

    @cached_property
    def settings(self) -> list[Setting]:
        """The ranked ones in order, then the rest."""
        return self.ranked + sorted((s for s in self.entries if s not in self.ranked), key=lambda s: s.name)

    @cached_property
    def tested(self) -> list[Setting]:
        return [setting for setting in self.settings if np.isfinite(setting.score("test", self.metric))]

    @cached_property
    def winner(self) -> Setting | None:
        """The best on validation that may supply the forecast; without a backtest, the stated default."""
        candidates = self.ranked
        if not self.task.backtested:
            candidates = sorted(self.settings, key=lambda s: (*DEFAULTS, s.model).index(s.model))
        return next((setting for setting in candidates if not setting.external), None)

    @cached_property
    def best_baseline(self) -> Setting | None:
        return next((setting for setting in self.ranked if setting.baseline), None)
