"""Walk through stored forecasts in time order: add intervals, clip, and add up the losses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from forecastlab.data.forecast import Calibrated, Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import BACKTEST_SPLITS, SCORED_SPLITS, Task
from forecastlab.evaluation.adaptive_intervals import AdaptiveCalibration, IntervalLearner
from forecastlab.evaluation.intervals import Calibration, ErrorMemory
from forecastlab.evaluation.metrics import Scorer, Sums, Tally, metric, totals
from forecastlab.evaluation.variability import Variability

_RECALIBRATIONS = 20  # over the test period
_IN_SAMPLE_ORIGINS = 100


def in_sample_origins(panel: Panel) -> np.ndarray:
    """The latest ones, for `calibrate_in_sample`. Of a single row, its end."""
    return np.arange(1, max(panel.rows, 2))[-_IN_SAMPLE_ORIGINS:]


AnyCalibration = Calibration | AdaptiveCalibration
AnyForecast = TypeVar("AnyForecast", bound=Forecast)


class Backtest:
    """Under a fixed split, validation intervals are calibrated on all validation errors. Test intervals start from
    those, and take in test errors once their targets lie before the origin. A rolling task does the latter throughout.
    """

    def __init__(self, panel: Panel, task: Task, external: bool = False) -> None:
        """The quantiles of `external` forecasts are always scored as they came."""
        self.panel, self.task, self.external = panel, task, external
        self.scorer = Scorer(panel, task)
        self.calibration: AnyCalibration | None = None  # after a walk: from every error, for what lies beyond

    def walk(self, forecasts: Mapping[str, Forecast]) -> Iterator[tuple[str, np.ndarray, Calibrated]]:
        """Yields (scored split, origins, finished forecast), a few origins at a time."""
        if self.task.rolling and forecasts:
            return self._walk_rolling(forecasts)
        return self._walk_fixed(forecasts)

    def _walk_rolling(self, forecasts: Mapping[str, Forecast]) -> Iterator[tuple[str, np.ndarray, Calibrated]]:
        panel, task = self.panel, self.task
        splits = [split for split in BACKTEST_SPLITS if split in forecasts]
        every_origin = np.concatenate([task.origins(panel, split) for split in splits])
        learner = IntervalLearner(panel, task, every_origin, [forecasts[split] for split in splits])
        for split in (split for split in splits if split in SCORED_SPLITS):
            origins = task.origins(panel, split)
            places = np.searchsorted(every_origin, origins)
            stretch = learner.stretches()[places]
            for block in np.split(np.arange(len(origins)), np.flatnonzero(np.diff(stretch)) + 1):
                for part in self._chunks(len(block)):
                    at = block[part]
                    given = forecasts[split][at]
                    made = learner.calibration(places[at]).complete(given, panel, task, origins[at])
                    if self.external and (own := given.quantiles) is not None:
                        made = replace(made, quantiles=np.where(np.isnan(own), made.quantiles, own))
                    yield split, origins[at], self._clip(made, origins[at])
        self.calibration = learner.calibration(np.array([len(every_origin)]))

    def _walk_fixed(self, forecasts: Mapping[str, Forecast]) -> Iterator[tuple[str, np.ndarray, Calibrated]]:
        task = self.task
        memory = self._memory(len(task.origins(self.panel, "validation")))
        for split, forecast in forecasts.items():
            origins = task.origins(self.panel, split)
            in_sample = split == "validation" or bool(self.panel.examples)
            if split == "validation":
                self._remember(memory, split, origins, forecast)
            blocks = 1 if in_sample else min(_RECALIBRATIONS, len(origins))
            for block in np.array_split(np.arange(len(origins)), blocks):
                at = slice(block[0], block[-1] + 1)
                calibration = memory.calibration(np.inf if in_sample else origins[at][0])
                for part in self._chunks(len(block)):
                    now = origins[at][part]
                    yield split, now, self._clip(calibration.complete(forecast[at][part], self.panel, task, now), now)
                if split != "validation":
                    self._remember(memory, split, origins[at], forecast[at])
        unit = Variability.before(self.panel, task, np.array([self.panel.rows])).unit[0]
        self.calibration = memory.final_calibration(unit)

    def losses(self, forecasts: Mapping[str, Forecast]) -> dict[str, dict[str, dict[str, np.ndarray]]]:
        """split -> axis -> loss -> sums."""
        tallies = {split: Tally() for split in forecasts if split in SCORED_SPLITS}
        for split, origins, forecast in self.walk(forecasts):
            tallies[split].add(self.scorer.losses(split, origins, forecast))
        return {split: tally.by_axis() for split, tally in tallies.items()}

    def sums(self, split: str, origins: np.ndarray, forecast: Forecast) -> Sums:
        """Loss sums by origin, without calibration."""
        tally = Tally()
        for part in self._chunks(len(origins)):
            tally.add(self.scorer.losses(split, origins[part], self._clip(forecast[part], origins[part])))
        return tally.by_axis()["origin"]

    def score(self, split: str, origins: np.ndarray, forecast: Forecast) -> float:
        """The task's metric, for choosing among settings or checkpoints; MAE where it is undefined."""
        total = totals(self.sums(split, origins, forecast))
        value = float(metric(self.task.metric, total))
        return float(metric("mae", total)) if np.isnan(value) else value

    def calibrate_in_sample(self, origins: np.ndarray, forecast: Forecast) -> AdaptiveCalibration:
        """For a model with no backtest: from its errors on the rows that it was fitted on, and the data's variation."""
        learnt = IntervalLearner(self.panel, self.task, origins, [forecast]).calibration(np.array([len(origins)]))
        # A model may fit such rows exactly, so its errors there can only widen what the variation suggests.
        return replace(learnt, scale=np.maximum(learnt.scale, learnt.unit), step_slope=np.maximum(learnt.step_slope, 0))

    def _memory(self, origins: int) -> ErrorMemory:
        typical = self.scorer.naive_error(np.array([self.task.train_end]))[0]
        return ErrorMemory(self.task.horizon, self.task.quantiles, typical, origins)

    def _remember(self, memory: ErrorMemory, split: str, origins: np.ndarray, forecast: Forecast) -> None:
        for part in self._chunks(len(origins)):
            memory.add(origins[part], self.task.actuals(self.panel, split, origins[part]) - forecast.mean[part])

    def _clip(self, forecast: AnyForecast, origins: np.ndarray) -> AnyForecast:
        return forecast.clipped(self.panel, origins) if self.task.clip else forecast

    def _chunks(self, origins: int) -> Iterator[slice]:
        return chunks(origins, self.task.horizon * self.panel.series)
