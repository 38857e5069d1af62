"""Forecast newer data with saved runs, without training."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.core.delivery import Delivery, Extras, Past
from forecastlab.core.explain import effects_table
from forecastlab.core.loaded_run import LoadedRun
from forecastlab.data.outlook.conform import conform, side_by_side
from forecastlab.data.outlook.contradictions import check_units, ends_earlier
from forecastlab.data.outlook.future import (
    closed_steps_warning,
    continuing,
    ended,
    future_inputs_absent,
    launch_warning,
    range_warnings,
    silence_warnings,
)
from forecastlab.data.outlook.plan_changes import PlanChange, plan_changes
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import screening_warnings
from forecastlab.data.special_days.holiday_warnings import holiday_warnings
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names
from forecastlab.messages.models import SeriesNotFitted
from forecastlab.messages.planning import CovariatesIgnored, NoStudyData
from forecastlab.messages.studies import (
    AbsentFromNewerData,
    CodeEditedSinceFit,
    EndedInNewerData,
    NewerDataShort,
    NewSeries,
    NoKnownSeries,
)
from forecastlab.models.fitted import Fitted
from forecastlab.models.what_if import Parts, ignored_columns, plans_to_compare, what_if_table, what_if_warnings
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.promise import Promise
from forecastlab.support.code import edited_since
from forecastlab.support.cores import blas_threads_for
from forecastlab.support.settings import Settings

log = logging.getLogger(__name__)
_TABLE = {"_target_": "table", "name": "table"}
# These are not read again: the saved model holds the graph, and an old future file is stale.
_FILES_OF_THE_RUN = ("edges", "nodes", "future_path")


@dataclass(frozen=True, eq=False)
class NewerData:
    panel: Panel
    given: Settings  # the data keys that differ from the run's
    what_if: Panel | None = None  # the same, with only the known-future values that are to be tried


@dataclass(frozen=True, eq=False)
class NewerForecast:
    panel: Panel  # the model's series, then the new ones
    task: Task
    delivered: Delivered
    deliveries: list[Delivery]  # by seed
    warnings: list[Message]
    candidate: Candidate
    parts: Parts  # of `panel`
    changes: list[PlanChange]  # of a what-if, against its base plan

    def promise(self, baseline: Candidate | None) -> Promise:
        """`baseline` is the best of the candidate's study."""
        if baseline is None:
            return Promise.of(self.candidate, self.panel)
        known, fitted = self.parts[0], LoadedRun.of(baseline.first, {}).fitted
        return Promise.of(self.candidate, self.panel, baseline, fitted.forecast(known, np.array([known.rows])))


def data_settings(stored: Settings, given: Settings, table: bool = False) -> Settings:
    """How to read newer data: by a run's `stored` keys, but for `given`. `table` says that it is a user's table."""
    for key in ("edges", "nodes"):
        if given.get(key):
            raise UserError("A saved model keeps the graph that it was fitted on.", f"Leave out data.{key}.")
    if str(given.get("holidays", stored.get("holidays"))).casefold() != str(stored.get("holidays")).casefold():
        raise UserError(
            f"A saved model keeps the holidays that it was fitted with: {stored.get('holidays') or 'none'}.",
            "Leave out data.holidays, or compare again with it.",
        )
    if stored["_target_"] != _TABLE["_target_"] and (table or ("path" in given and "path" not in stored)):
        stored = _TABLE
    return {key: None if key in _FILES_OF_THE_RUN else value for key, value in stored.items()} | given


def forecast_newer(
    candidate: Candidate, newer: NewerData, device: Settings, asked: Settings, explain: bool = False
) -> NewerForecast:
    """The mean over the candidate's seeds. It has the run's extras, but for the task keys that are `asked`.

    With `explain` it also has the table of effects.
    """
    runs = candidate.runs
    if candidate.external:
        raise UserError(f"{candidate.model} holds a backtest and no model.", "Name another run's folder.")
    saved = runs[0].saved_model(runs[0].refit)
    task, schema, config = saved.task, saved.schema, runs[0].config()
    log.info("\n".join(describe(newer.panel, task.on_all_rows(newer.panel.rows))[:-1]))
    present = {key: value for key, value in Extras.of_run(runs[0])._asdict().items() if value}
    extras, history = Extras.of(config["task"] | present | asked), runs[0].panel() if runs[0].has_data else None

    old_start = bool(config["data"].get("start")) and "start" not in newer.given
    changes = conform(newer.what_if, schema, old_start) if newer.what_if else None
    (known, new), base = plans_to_compare(conform(newer.panel, schema, old_start), changes, history, task.horizon)
    check_units(known, history or schema)
    for plan in (known, base[0] if base else known):
        if future_inputs_absent(plan, task):
            raise UserError(
                "The model reads known-future columns, which have no values after the newer data's end.",
                f"Give their next {task.horizon} steps in data.future_path; the run's own future file is never reused.",
            )

    whole, deliveries, by_seed = side_by_side(known, new), [], []
    changed = plan_changes(side_by_side(*base), whole, task.horizon) if base else []
    for run in runs:
        loaded, past = LoadedRun.of(run, device), Past(run, history) if history else None
        of_base = Delivery(side_by_side(*base), run.task, loaded.forecast(*base)[0], past) if base else None
        with blas_threads_for(whole.target.size, loaded.fitted.recipe.context.device):
            marginals, of_new = loaded.forecast(known, new)
        deliveries.append(Delivery(whole, run.task, marginals, past, of_base))
        delivered = deliveries[-1].tables(extras)
        if of_base:
            delivered = replace(delivered, what_if=what_if_table(delivered.forecast, of_base.forecast_table()))
        if explain:
            effects = effects_table(loaded, (known, new), deliveries[-1], delivered.forecast)
            delivered = replace(delivered, effects=effects)
        by_seed.append(delivered)

    warnings = _warnings(whole, known, loaded.fitted, pd.Index(whole.ids).isin(newer.panel.ids))
    if (
        not candidate.first.pretrained
        and (fresh := (np.arange(whole.series) >= known.series) & continuing(whole, task)).any()
    ):
        warnings.append(NewSeries(named(whole, fresh), Names.of(of_new, 10)))
    if early := ends_earlier(known, schema):
        warnings.append(early)
    if edited := edited_since(candidate.first.code):
        warnings.append(CodeEditedSinceFit(Names.of(edited)))
    if (any(extras) or whole.hierarchy is not None) and not history:
        warnings.append(NoStudyData(str(Path(runs[0].folder or "").resolve().parent / "data")))
    warnings += newer.what_if.warnings if newer.what_if else ()
    warnings += range_warnings(known, task, history or known, task.train_end if history else known.rows)
    if ignored := ignored_columns(loaded.fitted, known, runs[0].table("covariates")):
        warnings.append(CovariatesIgnored(candidate.model, Names.of(ignored)))
    if base:
        warnings += what_if_warnings(candidate.model, loaded.parts, base[0], known, ignored)
    delivered = Delivered.mean_over_seeds(by_seed)
    return NewerForecast(whole, task, delivered, deliveries, warnings, candidate, (known, new), changed)


def _warnings(whole: Panel, known: Panel, fitted: Fitted, present: np.ndarray) -> list[Message]:
    """`present` marks the series of `whole` that the newer data holds."""
    task, warnings = fitted.task, list(known.warnings)
    unfitted = np.pad(fitted.fallback, (0, whole.series - known.series)) & continuing(whole, task)
    if task.guard:
        warnings += screening_warnings(known, task.season, task.horizon)
    if unfitted.any():
        warnings.append(SeriesNotFitted(named(whole, unfitted)))
    if (stopped := present & ended(whole, task)).any():
        warnings.append(EndedInNewerData(named(whole, stopped)))
    warnings += silence_warnings(whole, task)
    warnings += holiday_warnings(whole, task.horizon)
    if closed := closed_steps_warning(whole, task):
        warnings.append(closed)
    if launches := launch_warning(whole, task):
        warnings.append(launches)
    if not present.all():
        warnings.append(AbsentFromNewerData(named(whole, ~present)))
    if not present[: known.series].any():
        warnings.append(NoKnownSeries())
    if known.rows < task.lookback:
        warnings.append(NewerDataShort(known.rows, task.lookback))
    return warnings
