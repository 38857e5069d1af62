"""Forecast newer data with saved runs, without training."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.core.delivery import Delivery, Extras, Past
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
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import screening_warnings
from forecastlab.data.special_days.holiday_warnings import holiday_warnings
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.evaluation.marginals import Marginals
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
from forecastlab.models.base import Context, build_model
from forecastlab.models.ensemble import WeightedFit, weighted_fits
from forecastlab.models.fitted import Fitted
from forecastlab.models.new_series import forecast_new_series
from forecastlab.models.what_if import ignored_columns, plans_to_compare, what_if_table, what_if_warnings
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.promise import Promise
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.code import edited_since
from forecastlab.support.cores import blas_threads_for
from forecastlab.support.settings import Settings

log = logging.getLogger(__name__)
_TABLE = {"_target_": "table", "name": "table"}
# These are not read again: the saved model holds the graph, and an old future file is stale.
_FILES_OF_THE_RUN = ("edges", "nodes", "future_path")
_HORIZONS_BACK = (4, 3, 2, 1, 0.75, 0.5, 0.25, 0.1)  # from the newer data's end, the origins to learn from
_FEW_HORIZONS_BACK = (1, 0.4)  # where the backtest too could afford only a few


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
    promise: Promise
    warnings: list[Message]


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


def forecast_newer(candidate: Candidate, newer: NewerData, device: Settings, asked: Settings) -> NewerForecast:
    """The mean over the candidate's seeds. It has the run's extras, but for the task keys that are `asked`."""
    runs = candidate.runs
    if candidate.external:
        raise UserError(f"{candidate.model} holds a backtest and no model.", "Name another run's folder.")
    saved = [run.saved_model(refit=run.refit) for run in runs]
    task, schema, config = saved[0].task, saved[0].schema, runs[0].config()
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
    for run, model in zip(runs, saved, strict=True):
        loaded, past = _LoadedRun.of(run, model, device), Past(run, history) if history else None
        of_base = Delivery(side_by_side(*base), run.task, loaded.forecast(*base)[0], past) if base else None
        with blas_threads_for(whole.target.size, loaded.fitted.recipe.context.device):
            marginals, of_new = loaded.forecast(known, new)
        deliveries.append(Delivery(whole, run.task, marginals, past, of_base))
        delivered = deliveries[-1].tables(extras)
        if of_base:
            delivered = replace(delivered, what_if=what_if_table(delivered.forecast, of_base.forecast_table()))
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
    return NewerForecast(whole, task, delivered, deliveries, Promise.of(candidate, whole), warnings)


@dataclass(frozen=True, eq=False)
class _LoadedRun:
    saved: SavedModel
    fitted: Fitted
    parts: list[WeightedFit]

    @staticmethod
    def of(run: Run, saved: SavedModel, device: Settings) -> "_LoadedRun":
        settings = run.config() | {"device": device}  # the machine that made the run may have had another
        model = build_model(settings)
        fitted = saved.load(model, Context.of(settings))
        return _LoadedRun(saved, fitted, weighted_fits(run.model, model, fitted))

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
