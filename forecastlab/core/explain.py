"""Split a forecast into its usual level and the effects of holidays and known-future columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.core.covariates import MOST_SECONDS, SECONDS_A_VALUE
from forecastlab.core.delivery import Delivery
from forecastlab.core.loaded_run import LoadedRun
from forecastlab.data.outlook.conform import conform, side_by_side
from forecastlab.features.inputs import Input, inputs_of, usual_values
from forecastlab.models.what_if import Parts, with_coming
from forecastlab.runs.delivered import EFFECT_PREFIX
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store

_ROUNDING = 1e-9


def effects_table(loaded: LoadedRun, parts: Parts, delivery: Delivery, forecast: pd.DataFrame) -> pd.DataFrame | None:
    """The rows of effects.csv, or None where there is nothing to split or it would take too long.

    The inputs are set to their usual value one after another, so that the effects and the usual level add up.
    """
    known, task = parts[0], delivery.task
    inputs = _coming_inputs(delivery)
    one_forecast = sum(
        part.fitted.recipe.model.cost(known, part.fitted.task).origin + SECONDS_A_VALUE * known.target.size
        for part in loaded.parts
    )
    if not inputs or (len(inputs) + 1) * one_forecast > MOST_SECONDS:
        return None

    def mean(plan: Parts) -> np.ndarray:
        other = Delivery(side_by_side(*plan), task, loaded.forecast(*plan)[0], delivery.past, delivery.base or delivery)
        return np.asarray(other.forecast_table()["mean"])

    effects, with_input = {}, mean(parts)
    for column, role in inputs:
        if role == "holidays":
            known, new = (replace(part, holidays_ahead=False) for part in parts)
        else:
            known, new = (with_coming(part, usual_values(part, column, task.horizon)) for part in parts)
        without = mean(parts := (known, new))
        effect = np.where(np.isclose(with_input, without, _ROUNDING, 0), 0, with_input - without)
        effects["holidays" if role == "holidays" else EFFECT_PREFIX + column], with_input = effect, without
    return (
        forecast[["unique_id", "ds", "mean"]].assign(usual=forecast["mean"] - sum(effects.values())).assign(**effects)
    )


def add_effects(store: Store, run: Run) -> Run:
    """Give a run's forecast its effects, unless it has them. They are made only for a page, which shows them."""
    with store.claim(run.name):
        run = store.latest(run)
        if not (run.has_forecast and run.has_data) or "effects" in run.table_names():
            return run
        delivery = Delivery.of_run(run, panel := run.panel())
        if not _coming_inputs(delivery):
            return run
        loaded, tables = LoadedRun.of(run, run.config()["device"]), run.delivered()
        effects = effects_table(loaded, conform(panel, loaded.saved.schema, True), delivery, tables.forecast)
        return run if effects is None else store.add_tables(run, replace(tables, effects=effects))


def _coming_inputs(delivery: Delivery) -> list[Input]:
    return [each for each in inputs_of(delivery.data) if each.role in ("future", "holidays")]
