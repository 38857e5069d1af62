"""A fitted model as a folder that needs neither its study nor its data."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.conform import PanelTail
from forecastlab.data.panel import Panel
from forecastlab.data.screening.bounds import known_ceilings
from forecastlab.data.task import Task
from forecastlab.evaluation.calibration import Calibration
from forecastlab.models.base import Context, Model, State
from forecastlab.models.fitted import Fitted
from forecastlab.runs.files import read_arrays, read_parts, write_arrays, write_parts
from forecastlab.runs.migrations.data import migrate_panel
from forecastlab.runs.migrations.models import migrate_blend, migrate_calibration, migrate_state
from forecastlab.support.settings import build


@dataclass(frozen=True, eq=False)
class SavedModel:
    state: State
    task: Task
    schema: PanelTail  # the last rows of the run's data: its ids, columns and graph, and where it ended
    calibration: Calibration
    ahead: Forecast | None  # from the data's end, as the model gave it

    @staticmethod
    def of(state: State, task: Task, panel: Panel, calibration: Calibration, ahead: Forecast | None) -> "SavedModel":
        signed = panel.first_negative < panel.rows
        return SavedModel(
            state, task, PanelTail.of(panel.tail(), signed, known_ceilings(panel, task)), calibration, ahead
        )

    def write(self, folder: Path) -> None:
        write_parts(folder / "state", self.state.arrays, {"task": asdict(self.task), "facts": self.state.facts})
        arrays, facts = self.schema.parts()
        write_parts(
            folder / "schema", arrays | {"signed": self.schema.signed, "ceilings": self.schema.earlier_ceilings}, facts
        )
        write_arrays(folder / "calibration.safetensors", self.calibration.to_stored())
        if self.ahead is not None:
            write_arrays(folder / "ahead.safetensors", self.ahead.to_stored())

    @staticmethod
    def read(folder: Path) -> "SavedModel":
        arrays, stored = read_parts(folder / "state")
        schema_arrays, schema_facts = read_parts(folder / "schema")
        schema = PanelTail.of(
            migrate_panel(schema_arrays, schema_facts), schema_arrays["signed"], schema_arrays.get("ceilings", np.inf)
        )
        calibration = read_arrays(folder / "calibration.safetensors")
        task, version = (
            build(Task, stored["task"], "task"),
            stored["format_version"],
        )
        state, ahead = migrate_state(State(arrays, stored["facts"]), version, schema), folder / "ahead.safetensors"
        return SavedModel(
            migrate_blend(state, version, task, schema),
            task,
            schema,
            migrate_calibration(calibration, version, task, schema),
            Forecast.from_stored(read_arrays(ahead)) if ahead.exists() else None,
        )

    def load(self, model: Model, context: Context) -> Fitted:
        return Fitted.load(model, self.state, self.schema.head(0), self.task, context)
