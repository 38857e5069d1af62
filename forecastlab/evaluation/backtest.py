"""Walk through stored forecasts in time order: add intervals, clip, and add up the losses."""

from collections.abc import Iterator, Mapping

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.intervals import Calibration, ErrorMemory
from forecastlab.evaluation.metrics import Scorer, Sums, Tally, metric, totals

_RECALIBRATIONS = 20  # over the test period


class Backtest:
    """Validation intervals are calibrated on all validation errors. Test intervals start from those,
    and take in test errors once their targets lie before the origin."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.panel, self.task = panel, task
        self.scorer = Scorer(panel, task)
        self.calibration: Calibration | None = None  # after a walk: from every error, for what lies beyond

    def walk(self, forecasts: Mapping[str, Forecast]) -> Iterator[tuple[str, np.ndarray, Forecast]]:
        """Yields (split, origins, finished forecast), a few origins at a time."""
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
                    yield split, now, self._clip(calibration.complete(forecast[at][part]), now)
                if split != "validation":
                    self._remember(memory, split, origins[at], forecast[at])
        self.calibration = memory.calibration()

    def losses(self, forecasts: Mapping[str, Forecast]) -> dict[str, dict[str, dict[str, np.ndarray]]]:
        """split -> axis -> loss -> sums."""
        tallies = {split: Tally() for split in forecasts}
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

    def calibrate_in_sample(self, origins: np.ndarray, forecast: Forecast) -> Calibration:
        """For a model with no backtest: from its errors on the rows that it was fitted on."""
        memory = self._memory(len(origins))
        if len(origins):
            self._remember(memory, "train", origins, forecast)
        return memory.calibration()

    def _memory(self, origins: int) -> ErrorMemory:
        typical = self.scorer.naive_error(np.array([self.task.train_end]))[0]
        return ErrorMemory(self.task.horizon, self.task.quantiles, typical, origins)

    def _remember(self, memory: ErrorMemory, split: str, origins: np.ndarray, forecast: Forecast) -> None:
        for part in self._chunks(len(origins)):
            memory.add(origins[part], self.task.actuals(self.panel, split, origins[part]) - forecast.mean[part])

    def _clip(self, forecast: Forecast, origins: np.ndarray) -> Forecast:
        return forecast.clipped(self.panel, origins) if self.task.clip else forecast

    def _chunks(self, origins: int) -> Iterator[slice]:
        return chunks(origins, self.task.horizon * self.panel.series)
