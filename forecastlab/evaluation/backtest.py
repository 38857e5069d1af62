"""Walk through stored forecasts in time order: make distributions of them, and add up the losses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.calibrator import Calibrator
from forecastlab.evaluation.known_errors import LearningSet
from forecastlab.evaluation.marginals import Marginals
from forecastlab.evaluation.metrics import Scorer, Sums, Tally, metric, totals

_IN_SAMPLE_ORIGINS = 100
_CELLS_AT_ONCE = 1 << 14  # each has a value for every knot


def in_sample_origins(panel: Panel) -> np.ndarray:
    """The latest ones, for `calibrate_in_sample`. Of a single row, its end."""
    return np.arange(1, max(panel.rows, 2))[-_IN_SAMPLE_ORIGINS:]


class Backtest:
    """Each origin is calibrated on the errors known by then; in a fixed split, on those of validation only."""

    def __init__(self, panel: Panel, task: Task, external: bool = False) -> None:
        """The quantiles of `external` forecasts are always scored as they came."""
        self.panel, self.task, self.external = panel, task, external
        self.scorer = Scorer(panel, task)
        self.calibration: Calibration | None = None  # after a walk: that of the data's end

    def walk(
        self, forecasts: Mapping[str, Forecast], only: np.ndarray | None = None
    ) -> Iterator[tuple[str, np.ndarray, Marginals]]:
        """Yields (scored split, origins, distributions), a few origins at a time; or `only` those origins."""
        for split, origins, _, marginals in self._walk(forecasts, only):
            yield split, origins, marginals

    def _walk(
        self, forecasts: Mapping[str, Forecast], only: np.ndarray | None = None
    ) -> Iterator[tuple[str, np.ndarray, Forecast, Marginals]]:
        if not forecasts:
            return
        panel, task, end = self.panel, self.task, np.array([self.panel.rows])
        learning = LearningSet.of(panel, task, forecasts)
        known = learning.gather(forecasts.__getitem__) if learning.positions else forecasts["test"][:0]
        # In a fixed split, a model's own quantiles are a result to report. A blend's are always calibrated.
        keep_own = self.external or not (task.rolling or known.levels)
        at = np.append(task.backtest_origins(panel), end)
        calibrator = Calibrator(panel, task, learning.origins, known, at, keep_own, rounds_own=not self.external)
        for split in (split for split in SCORED_SPLITS if split in forecasts):
            origins = task.origins(panel, split)
            wanted = np.arange(len(origins)) if only is None else np.flatnonzero(np.isin(origins, only))
            for part, calibration in calibrator.calibrations(origins[wanted], _CELLS_AT_ONCE):
                given, now = forecasts[split][wanted[part]], origins[wanted[part]]
                yield split, now, given, calibration.marginals(given, panel, task, now, task.clip)
        self.calibration = calibrator.calibration(end)

    def losses(self, forecasts: Mapping[str, Forecast]) -> dict[str, dict[str, dict[str, np.ndarray]]]:
        """split -> axis -> loss -> sums. A model that gives one number is scored on that number."""
        tallies = {split: Tally() for split in forecasts if split in SCORED_SPLITS}
        for split, origins, given, marginals in self._walk(forecasts):
            made, median = marginals.at_levels(self.task.quantiles), None
            if not self.scores_median(given):
                point = np.clip(given.mean, marginals.floor, marginals.ceiling)
                made = replace(made, mean=point)
            else:
                median = marginals.median
            tallies[split].add(self.scorer.losses(split, origins, made, median, marginals))
        return {split: tally.by_axis() for split, tally in tallies.items()}

    def scores_median(self, forecast: Forecast) -> bool:
        """Whether it has a distribution of its own, whose median takes the absolute errors.

        A table from elsewhere names its point forecast, and only a metric of absolute errors prefers its median.
        """
        return forecast.quantiles is not None and not (self.external and self.task.wants_mean)

    def sums(self, split: str, origins: np.ndarray, forecast: Forecast) -> Sums:
        """Loss sums by origin, without calibration."""
        tally = Tally()
        for part in chunks(len(origins), self.task.horizon * self.panel.series):
            tally.add(self.scorer.losses(split, origins[part], self._clip(forecast[part], origins[part])))
        return tally.by_axis()["origin"]

    def score(self, split: str, origins: np.ndarray, forecast: Forecast, name: str | None = None) -> float:
        """By default the task's metric, for choosing among settings or checkpoints; MAE where it is undefined."""
        total = totals(self.sums(split, origins, forecast))
        value = float(metric(name or self.task.metric, total))
        return float(metric("mae", total)) if np.isnan(value) else value

    def calibrate_in_sample(self, origins: np.ndarray, forecast: Forecast) -> Calibration:
        """For a model with no backtest: from its errors on the rows that it was fitted on, and the data's variation."""
        end = np.array([self.panel.rows])
        learnt = Calibrator(self.panel, replace(self.task, rolling=True), origins, forecast, end).calibration(end)
        # A model may fit such rows exactly, so its errors there can only widen what the variation suggests.
        return replace(learnt, scale=np.maximum(learnt.scale, learnt.unit), step_slope=np.maximum(learnt.step_slope, 0))

    def _clip(self, forecast: Forecast, origins: np.ndarray) -> Forecast:
        """At the floor alone, which is cheap enough for every epoch of a fit."""
        return forecast.clipped(self.panel, origins) if self.task.clip else forecast
