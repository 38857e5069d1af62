"""A saved run that forecasts from the end of any panel."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.evaluation.marginals import Marginals
from forecastlab.models.base import Context, build_model
from forecastlab.models.ensemble import WeightedFit, weighted_fits
from forecastlab.models.fitted import Fitted
from forecastlab.models.new_series import forecast_new_series
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.settings import Settings

_HORIZONS_BACK = (4, 3, 2, 1, 0.75, 0.5, 0.25, 0.1)  # from the newer data's end, the origins to learn from
_FEW_HORIZONS_BACK = (1, 0.4)  # where the backtest too could afford only a few


@dataclass(frozen=True, eq=False)
class LoadedRun:
    saved: SavedModel
    fitted: Fitted
    parts: list[WeightedFit]

    @staticmethod
    def of(run: Run, device: Settings) -> "LoadedRun":
        settings = run.config() | {"device": device}  # the machine that made the run may have had another
        model, saved = build_model(settings), run.saved_model(run.refit)
        fitted = saved.load(model, Context.of(settings))
        return LoadedRun(saved, fitted, weighted_fits(run.model, model, fitted))

    def forecast(self, known: Panel, new: Panel) -> tuple[Marginals, list[str]]:
        """Of the series of both, and the models that served the new ones."""
        of_known = self._from_the_end(known)
        if not new.series:
            return of_known, []
        of_new, models = forecast_new_series(new, self.parts)
        return Marginals.side_by_side([of_known, of_new]), models

    def _from_the_end(self, panel: Panel) -> Marginals:
        """After a rolling backtest, the blend and the intervals first learn from forecasts within the new rows."""
        task, calibration, schema = self.saved.task, self.saved.calibration, self.saved.schema
        end, first_new_row = np.array([panel.rows]), schema.rows + schema.clock.first_step - panel.clock.first_step
        first = max(first_new_row, task.lookback)  # a file without the old rows must first supply the model's input
        if not (task.rolling and first < panel.rows):
            return calibration.marginals(self.fitted.forecast(panel, end), panel, task, end)
        horizons = _HORIZONS_BACK if task.stride <= max(task.horizon // 2, 2) else _FEW_HORIZONS_BACK
        rows_back = np.ceil(max(task.horizon, 4) * np.array(horizons)).astype(int)
        origins = np.unique(np.maximum(panel.rows - rows_back, first))
        forecasts = self.fitted.forecast(panel, np.append(origins, end))
        return calibration.updated(forecasts[:-1], panel, task, origins).marginals(forecasts[-1:], panel, task, end)
