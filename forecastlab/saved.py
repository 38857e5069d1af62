"""A fitted model as a folder that needs neither its study nor its data."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook import continuing, forecast_table
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.intervals import Calibration
from forecastlab.models.base import Context, Model, State
from forecastlab.models.fitted import Fitted
from forecastlab.runs.files import read_arrays, read_parts, write_arrays, write_parts


@dataclass(frozen=True, eq=False)
class SavedModel:
    fitted: Fitted
    schema: Panel  # the fitted panel without its rows
    calibration: Calibration

    def write(self, folder: Path) -> None:
        state = self.fitted.state
        write_parts(folder / "state", state.arrays, {"task": asdict(self.fitted.task), "facts": state.facts})
        write_parts(folder / "schema", *self.schema.parts())
        write_arrays(folder / "calibration.safetensors", asdict(self.calibration))

    @staticmethod
    def read(folder: Path, model: Model, context: Context) -> "SavedModel":
        arrays, stored = read_parts(folder / "state")
        task = Task(**stored["task"] | {"quantiles": tuple(stored["task"]["quantiles"])})
        schema = Panel.from_parts(*read_parts(folder / "schema"))
        fitted = Fitted.load(model, State(arrays, stored["facts"]), schema, task, context)
        return SavedModel(fitted, schema, Calibration(**read_arrays(folder / "calibration.safetensors")))

    def ahead(self, panel: Panel) -> Forecast:
        """The steps after the panel's end, with quantiles. The panel has the schema's series and covariates."""
        origin = np.array([panel.rows])
        return self.calibration.complete(self.fitted.forecast(panel, origin)).clipped(panel, origin)

    def table(self, panel: Panel, forecast: Forecast) -> pd.DataFrame:
        task = self.fitted.task
        return forecast_table(panel, task, np.array([panel.rows]), forecast, continuing(panel, task))
