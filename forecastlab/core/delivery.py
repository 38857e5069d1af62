"""From a model's marginal distributions to a planner's tables, for a run, a study, `predict` and a what-if alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.hierarchy import Level, levels_of, summable_levels
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.data.outlook.forecast_table import forecast_table, paths_table, totals_table
from forecastlab.data.outlook.future import coming_cells, ended, launch_cells
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task, check_path_count
from forecastlab.data.task_settings import TaskSettings
from forecastlab.errors import UserError, is_disk_fault, reason_of
from forecastlab.evaluation.distribution import Distribution
from forecastlab.evaluation.marginals import Marginals
from forecastlab.evaluation.past_forecasts import Hits, PastForecasts
from forecastlab.messages.base import Message
from forecastlab.messages.planning import CovariatesNotMeasured, PathsWritten, Reconciled, RunningTotalsHeld
from forecastlab.models.launches import with_launches
from forecastlab.models.of_totals import Reconciliation, reconcile
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.support.settings import Settings


class Extras(NamedTuple):
    """The tables that the keys of these names ask for."""

    cumulative: bool = False
    paths: int = 0

    @staticmethod
    def of_task(task: TaskSettings) -> "Extras":
        return Extras(task.cumulative, task.paths)

    @staticmethod
    def of(task: Settings) -> "Extras":
        cumulative, paths = task.get("cumulative", False), task.get("paths", 0)
        if not isinstance(cumulative, bool):
            raise UserError(f"task.cumulative={cumulative} is not allowed.", "Set it to true or false.")
        if type(paths) is not int or paths < 0:
            raise UserError(f"task.paths={paths} is not allowed.", "Give a whole number, or 0 for no paths.")
        return Extras(cumulative, paths)

    @staticmethod
    def of_run(run: Run) -> "Extras":
        """Those that it has."""
        paths = [note.count for note in run.all_notes if isinstance(note, PathsWritten)]
        return Extras("cumulative" in run.table_names(), max(paths, default=0))


@dataclass(frozen=True, eq=False)
class Past:
    """A run's backtest, which is read only where sums or paths need to know how errors move together."""

    run: Run
    panel: Panel

    @cached_property
    def forecasts(self) -> PastForecasts:
        return PastForecasts.of(self.panel, self.run.task, self.run.backtests())


@dataclass(frozen=True, eq=False)
class Delivery:
    data: Panel
    task: Task
    marginals: Marginals  # of its series, from its end
    past: Past | None = None  # of its first series; without it there are no sums
    base: "Delivery | None" = None  # the plan that this is a what-if of

    @staticmethod
    def of_run(run: Run, panel: Panel) -> "Delivery":
        return Delivery(panel, run.task, _marginals(run.saved_model(run.refit), panel, run.task), Past(run, panel))

    def forecast_table(self) -> pd.DataFrame:
        return self._table(self._finished.at_levels(self.task.table_levels))

    def tables(self, extras: Extras) -> Delivered:
        delivered, notes = Delivered(self.forecast_table()), list[Message]()
        if self.past is None:
            return replace(delivered, notes=tuple(notes))
        if extras.paths:
            delivered = replace(delivered, paths=self.paths(extras.paths))
            notes.append(PathsWritten(extras.paths))
        totals = self._levels if self._has_totals else []
        groupings = totals + ([self._by_series] if extras.cumulative else [])
        if not groupings:
            return replace(delivered, notes=tuple(notes))

        delivered = self._with_sums(delivered, totals, extras.cumulative)
        hits = self._backtest.coverage(self._levels, groupings)
        if totals:
            delivered = replace(delivered, levels=self._level_scores(hits))
            notes.append(Reconciled(self._reconciliation.share if self._reconciliation else 0.0))
        if extras.cumulative:
            last = hits[self._by_series].running[:, -1]
            if (count := int((~np.isnan(last)).sum())) and (promised := np.ptp(self.task.quantiles)):
                notes.append(RunningTotalsHeld(float(promised), float(np.nanmean(last)), count))
        return replace(delivered, notes=tuple(notes))

    def sums(self) -> Delivered:
        """The forecast with every kind of total that its data allows."""
        return self._with_sums(Delivered(self.forecast_table()), summable_levels(self._panel), True)

    def total_errors(self) -> pd.DataFrame:
        levels = summable_levels(self._panel)
        scores = [self._backtest.scores_by_total(level) for level in levels]
        return pd.DataFrame(np.vstack([np.zeros((0, 3)), *scores]), columns=["mae", "wape", "relative_bias"])

    def _with_sums(self, delivered: Delivered, totals: list[Level], running: bool) -> Delivered:
        groupings = [*totals, self._by_series] if running else totals
        sums = self.distribution.sums(groupings, self.task.table_levels)
        of_totals = dict(zip(totals, sums, strict=False))
        if totals:
            delivered = replace(delivered, totals=self._totals({each: own.by_step for each, own in of_totals.items()}))
        if totals and running:
            cumulative_totals = self._totals({each: own.running for each, own in of_totals.items()})
            delivered = replace(delivered, cumulative_totals=cumulative_totals)
        return replace(delivered, cumulative=self._table(sums[-1].running)) if running else delivered

    def paths(self, count: int, seed: int = 0) -> pd.DataFrame:
        if self.past is None:
            raise UserError("Paths need the backtest's data.", "Keep the run beside its study's data folder.")
        check_path_count(count, self._cells.size)
        return paths_table(
            self._table(Forecast(self._finished.mean)), self.distribution.paths(count, seed), self._cells
        )

    @cached_property
    def distribution(self) -> Distribution:
        return self._backtest.distribution(self._finished, self._cells, self._levels, self._backtest.panel.rows)

    @property
    def _backtest(self) -> PastForecasts:
        """As it would have been delivered."""
        assert self.past is not None
        return self._reconciliation.past if self._reconciliation else self.past.forecasts

    @cached_property
    def _finished(self) -> Marginals:
        """Reconciled, and with the launches."""
        if not self._launch_cells.any() and not self.data.launches:
            return self._reconciled
        # A launch takes after the base plan, and does not follow the promotions of other series.
        base = self.base or self
        return with_launches(
            self._reconciled, self.data, self._panel, self.task, self._launch_cells, base._reconciled, base.data
        )

    @cached_property
    def _reconciled(self) -> Marginals:
        return self.marginals.moved(self._reconciliation.change) if self._reconciliation else self.marginals

    @cached_property
    def _reconciliation(self) -> Reconciliation | None:
        """A what-if moves its series as its base does, so that only the changed values make a difference."""
        if self.base:
            return self.base._reconciliation
        if self.past is None or not self._has_totals:
            return None
        return reconcile(self.past.forecasts, self.data, self.marginals)

    @cached_property
    def _panel(self) -> Panel:
        return with_launch_series(self.data)

    @cached_property
    def _launch_cells(self) -> np.ndarray:
        """There must be another series to learn from."""
        return np.asarray(launch_cells(self.data, self.task) & coming_cells(self.data, self.task).any())

    @cached_property
    def _cells(self) -> np.ndarray:
        """[step, series and launch]: those that are forecast."""
        cells = self._launch_cells.copy()
        cells[:, : self.data.series] |= coming_cells(self.data, self.task)
        return cells

    @property
    def _has_totals(self) -> bool:
        return self.data.hierarchy is not None

    @cached_property
    def _levels(self) -> list[Level]:
        return levels_of(self._panel)

    @cached_property
    def _by_series(self) -> Level:
        return Level.of_each(self._panel.series)

    def _table(self, forecast: Forecast) -> pd.DataFrame:
        table = forecast_table(self._panel, self.task, np.array([self.data.rows]), forecast, self._cells)
        if self._launch_cells.any() and "launch" not in table:
            table["launch"] = np.repeat(self._launch_cells.any(axis=0), self._cells.sum(axis=0))
        return table

    def _totals(self, by_level: dict[Level, Forecast]) -> pd.DataFrame:
        lacking = np.pad(ended(self.data, self.task), (0, self._panel.series - self.data.series))
        return totals_table(self._panel, self.task, by_level, self._cells, lacking)

    def _level_scores(self, hits: dict[Level, Hits]) -> pd.DataFrame:
        assert self.past is not None
        rows = []
        for level in (*self._levels, self._by_series):
            held = hits[level].by_step if level is not self._by_series else np.full(1, np.nan)
            coverage, summed = np.nan if np.isnan(held).all() else np.nanmean(held), self.past.forecasts.scores(level)
            rows.append(
                {"level": level.name, "totals": int((level.sum(self._cells.sum(axis=0)) > 0).sum())}
                | self._backtest.scores(level)._asdict()
                | {"coverage": coverage, "summed_rmse": summed.rmse, "summed_mae": summed.mae}
            )
        return pd.DataFrame(rows)


def forecast_alone(saved: SavedModel, panel: Panel, task: Task) -> Delivered:
    """The one table that every run has."""
    return Delivered(Delivery(panel, task, _marginals(saved, panel, task)).forecast_table()).as_stored(panel, task)


def deliver(
    store: Store, run: Run, panel: Panel, asked: Extras, covariates: Callable[[], pd.DataFrame | None] | None = None
) -> Run:
    """Give a run the totals of its data, the extras, and what `covariates` measures, unless it has them."""
    with store.claim(run.name):
        run = store.latest(run)
        present, names = Extras.of_run(run), run.table_names()
        asked = Extras(asked.cumulative or present.cumulative, asked.paths or present.paths)
        lacks_totals = panel.hierarchy is not None and "totals" not in names
        lacks_covariates = covariates is not None and "covariates" not in names
        if not run.has_forecast or not (asked != present or lacks_totals or lacks_covariates):
            return run
        try:
            delivered, gains = Delivery.of_run(run, panel).tables(asked), run.table("covariates")
            if gains is None and covariates and (gains := covariates()) is None:
                delivered = replace(delivered, notes=(*delivered.notes, CovariatesNotMeasured()))
        except Exception as error:
            if is_disk_fault(error):
                raise
            cause = f"The totals, paths or covariates failed: {reason_of(error).cause}"
            raise UserError(cause, "The backtest and its forecast are kept.") from error
        return store.add_tables(run, replace(delivered, covariates=gains).as_stored(panel, run.task))


def _marginals(saved: SavedModel, panel: Panel, task: Task) -> Marginals:
    assert saved.ahead is not None
    return saved.calibration.marginals(saved.ahead, panel, task, np.array([panel.rows]))
