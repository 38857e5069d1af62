"""The weights that `trainer.init_from` names, unless they have seen rows that would score them."""

import hashlib
from pathlib import Path

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.shared_rows import series_seen
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.models.base import InitialWeights
from forecastlab.models.fitted import Fitted
from forecastlab.runs.run import Run
from forecastlab.runs.stored_run import open_finished_run


def initial_weights(folder: str) -> InitialWeights:
    """Those of the run's backtest. Its refit has seen all its rows."""
    run = _open(folder)
    saved = run.saved_model()
    state = Fitted.unpack(saved.state)[0]
    if "recipe" not in state.facts or state.facts.get("untrained"):
        raise UserError(
            f"trainer.init_from={folder} holds no trained network's weights.", "Name the folder of one network's run."
        )
    return InitialWeights(state, saved.task, gave_quantiles=bool(saved.ahead and saved.ahead.quantiles is not None))


def weights_hash(initial: InitialWeights) -> str:
    content = hashlib.sha256()
    for name, values in sorted(initial.state.arrays.items()):
        content.update(name.encode() + np.ascontiguousarray(values).tobytes())
    return content.hexdigest()[:16]


def check_unseen(folder: str, panel: Panel, task: Task) -> None:
    """The run may have trained on no scored row of this task, and may have chosen its epoch on no test row."""
    visited = set()
    while folder and folder not in visited and task.backtested:  # it may itself have started from another run
        visited.add(folder)
        run = _open(folder)
        if not run.has_data:
            raise UserError(
                f"The data of the run in {folder} is missing, so it is not known which rows its weights saw.",
                "Keep the run of trainer.init_from beside its study's data folder.",
            )
        earlier = run.panel()
        periods = (
            ("test", run.task.validation_end, range(task.validation_end, task.test_end)),
            ("validation", run.task.train_end, range(task.train_end, task.validation_end)),
        )
        for period, seen_rows, scored_rows in periods:
            if (series := series_seen(earlier, seen_rows, panel, scored_rows)) is not None:
                raise UserError(
                    f"The weights in {folder} have seen this task's {period} rows of the series {panel.ids[series]}.",
                    "Train that run on earlier rows or on other series, or give this task later periods.",
                )
        folder = run.config().get("trainer", {}).get("init_from")


def _open(folder: str) -> Run:
    try:
        return open_finished_run(Path(folder))
    except UserError as error:
        raise UserError(f"trainer.init_from: {error.cause}", error.remedy) from None
