"""What is needed to judge a forecast later: where it started, what its backtest promised, and a baseline."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import State
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.files import read_parts, write_parts
from forecastlab.runs.migrations.data import migrate_panel
from forecastlab.runs.migrations.records import migrate_promise
from forecastlab.runs.study_record import now
from forecastlab.support.settings import Settings

PROMISE_STEM = ".forecastlab-promise"  # in the folder of a forecast from newer data
_ARRAYS = ("baseline", "mae", "coverage", "by_step", "by_origin", "bias_by_origin")


@dataclass(frozen=True, eq=False)
class Promise:
    model: str
    data: Settings  # how its file was read
    task: Task
    end: Panel  # the last rows before the forecast, without covariates
    baseline: np.ndarray  # [step, series]: the forecast of a simple rule from the same moment
    baseline_name: str
    # On test. All are NaN without a backtest.
    mae: np.ndarray  # [series]
    coverage: np.ndarray  # [series]
    by_step: np.ndarray  # [step]: the MAE of all series
    by_origin: np.ndarray  # [origin]: the same
    bias_by_origin: np.ndarray  # [origin]: the share by which the sum of all forecasts was too high
    by_median: bool = False  # those absolute errors are of the forecast's median
    made_at: str = field(default_factory=now)

    @staticmethod
    def of(
        candidate: Candidate, panel: Panel, baseline: Candidate | None = None, ahead: Forecast | None = None
    ) -> "Promise":
        """Of a forecast from the end of `panel`, whose first series are the candidate's own.

        `baseline` is its study's best, and `ahead` that one's forecast if the data is newer than the study's.
        seasonal_naive serves where there is none.
        """
        task = candidate.first.task
        mae, coverage = np.full((2, panel.series), np.nan)
        by_step, (by_origin, bias) = np.full(task.horizon, np.nan), np.full((2, 1), np.nan)
        if "test" in candidate.first.metrics:
            own = candidate.mean_loss("series", "raw_absolute")
            mae[: len(own)], coverage[: len(own)] = own, candidate.mean_loss("series", "covered")
            by_step, by_origin = (candidate.mean_loss(axis, "raw_absolute") for axis in ("step", "origin"))
            bias = candidate.relative_bias("origin")
        simple, name = SeasonalNaive().predict(State(), panel, task, np.array([panel.rows])).mean[0], "seasonal_naive"
        if baseline and (ahead := ahead or baseline.first.saved_model(baseline.first.refit).ahead):
            simple[:, : ahead.mean.shape[2]], name = ahead.mean[0], baseline.name
        end = replace(panel.tail(), past={}, future={}, static={}, graph=None, coordinates=None, holidays=())
        end = replace(end, launches=panel.launches and replace(panel.launches, future={}, static={}))
        data = candidate.first.data_keys()
        by_median = candidate.first.scored_by_median
        return Promise(
            candidate.name, data, task, end, simple, name, mae, coverage, by_step, by_origin, bias, by_median
        )

    def write(self, folder: Path) -> None:
        arrays, facts = self.end.parts()
        about: dict[str, Any] = {"model": self.model, "data": self.data, "task": vars(self.task), "end": facts}
        about |= {"baseline_name": self.baseline_name, "by_median": self.by_median, "made_at": self.made_at}
        write_parts(folder / PROMISE_STEM, arrays | {name: getattr(self, name) for name in _ARRAYS}, about)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / f"{PROMISE_STEM}.json").exists()

    @staticmethod
    def read(folder: Path) -> "Promise":
        arrays, facts = read_parts(folder / PROMISE_STEM)
        arrays, facts = migrate_promise(arrays, facts, folder / f"{PROMISE_STEM}.json")
        task, end = TypeAdapter(Task).validate_python(facts["task"]), migrate_panel(arrays, facts | facts["end"])
        own: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        own |= {name: facts[name] for name in ("model", "data", "baseline_name", "by_median", "made_at")}
        return Promise(task=task, end=end, **own)
