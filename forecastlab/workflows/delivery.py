"""From a model's forecast to a planner's tables: reconcile it, add the launches, and total it by step and group."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecastlab.data.closed import closed_steps
from forecastlab.data.conform import with_launch_series
from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.forecast_table import forecast_table
from forecastlab.data.future import coming_cells, continuing, launch_cells
from forecastlab.data.hierarchy import Level, levels_of
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError, is_disk_fault, reason_of
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.reconciliation import adjustment, shares_to_take
from forecastlab.evaluation.running_totals import running_totals
from forecastlab.evaluation.totals import LevelScores, level_totals
from forecastlab.messages.base import Message
from forecastlab.messages.planning import CovariatesNotMeasured, NotReconciled, Reconciled, RunningTotalsHeld
from forecastlab.models.launches import with_launches_forecast
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.writing import seal
from forecastlab.workflows.recording import amending, write_delivered

_ENOUGH_CYCLES = 6  # seasons or horizons, from which a shorter newer file can forecast its totals


def deliver(
    finished: Run, panel: Panel, cumulative: bool, covariates: Callable[[], pd.DataFrame | None] | None = None
) -> Run:
    """Add to a run what its data and `cumulative` ask for, and what `covariates` measures, unless it is there."""
    store, name = Store(finished.folder.parent), finished.folder.name
    with store.lock_run(name):
        run = Run.open(finished.folder)
        if not run.has_forecast:
            return run
        files, launching = run.record.files, launch_cells(panel, run.task).any()
        lacking = [
            cumulative and "cumulative.csv" not in files,
            (panel.hierarchy is not None or launching) and not run.record.delivered,
            covariates is not None and "covariates.csv" not in files,
        ]
        if not any(lacking):
            return run
        try:
            saved, end = run.saved_model(refit=run.record.refit), np.array([panel.rows])
            assert saved.ahead is not None
            ahead = saved.calibration.complete(saved.ahead, panel, run.task, end)
            delivered, notes = Delivery(run, panel, panel).tables(ahead, cumulative or "cumulative.csv" in files)
            gains = run.table("covariates")
            if gains is None and covariates and (gains := covariates()) is None:
                notes.append(CovariatesNotMeasured())
        except Exception as error:
            if is_disk_fault(error):
                raise
            raise UserError(
                f"The totals, launches or covariates failed: {reason_of(error).cause}",
                f"The backtest and its forecast in {run.folder} are kept.",
            ) from error
        with amending(run) as (folder, record):
            write_delivered(folder, panel, run.task, replace(delivered, covariates=gains), record.model, picture=False)
            seal(folder, replace(record, delivered=True, notes=(*record.notes, *notes)))
        return Run.open(run.folder)


class Delivery:
    def __init__(self, run: Run, panel: Panel, history: Panel | None) -> None:
        """Of forecasts from the end of `panel`, whose first series are those of the backtest's data, `history`.

        Without that, there are no totals.
        """
        self.run, self.task, self.history, self._selling = run, run.task, history, panel
        self.panel, self.end = with_launch_series(panel), np.array([panel.rows])
        on_sale = launch_cells(panel, self.task)
        self._own_cells = _padded(coming_cells(panel, self.task), self.panel.series, 1)
        self._launches = (on_sale.sum(axis=0) > 0) & self._own_cells.any()  # there must be a series to learn from
        self.cells = self._own_cells | (on_sale & self._launches)
        self._levels = levels_of(self.panel) if history and panel.hierarchy is not None else []

    def tables(
        self, ahead: Calibrated, cumulative: bool, base: Calibrated | None = None
    ) -> tuple[Delivered, list[Message]]:
        """`base` is the `forecast` that this one is a what-if of. Launches do not follow other series' promotions."""
        forecast, notes = self.forecast(ahead), list[Message]()
        if base is not None:
            for name, values in vars(forecast).items():
                values[:, :, self._launches] = getattr(base, name)[:, :, self._launches]
        delivered = Delivered(self.table(forecast))
        if self._levels:
            delivered = replace(delivered, **self._totals(forecast))
            notes.append(NotReconciled() if self._selling.future else Reconciled(self._share))
        if cumulative and self.history:
            past = self._reconciled_past[0]
            totals, held = running_totals(self.panel, self.task, forecast, self.cells, past, self.history)
            delivered = replace(delivered, cumulative=self.table(totals))
            if (count := int((~np.isnan(held)).sum())) and (promised := np.ptp(self.task.quantiles)):
                notes.append(RunningTotalsHeld(float(promised), float(np.nanmean(held)), count))
        return delivered, notes

    def forecast(self, ahead: Calibrated) -> Calibrated:
        """Of the panel's series and its launches."""
        forecast = self._widened(ahead)
        if self._share:
            mean, sizes = (np.where(self._own_cells, values, 0) for values in (forecast.mean, forecast.sizes))
            forecast = _moved(forecast, self._share * adjustment(mean, sizes, self._totals_ahead))
            forecast = forecast.clipped(self.panel, self.end)
        if self._launches.any():
            return with_launches_forecast(self.panel, self.task.quantiles, forecast, self._own_cells, self._launches)
        return forecast

    def table(self, forecast: Forecast) -> pd.DataFrame:
        table = forecast_table(self.panel, self.task, self.end, forecast, self.cells)
        if self._launches.any() and "launch" not in table:
            table["launch"] = np.repeat(self._launches, self.cells.sum(axis=0))
        return table

    def _widened(self, ahead: Calibrated) -> Calibrated:
        clipped = ahead.clipped(self._selling, self.end)
        return Calibrated(**{name: _padded(values, self.panel.series, 2) for name, values in vars(clipped).items()})

    @property
    def _share(self) -> float:
        """Of the adjustment that reconciles the forecast."""
        share = self._reconciled_past[1] if self._levels else 0.0
        return share if share and self._totals_ahead else 0.0

    @cached_property
    def _past(self) -> PastForecasts:
        assert self.history is not None
        stored = {split: self.run.backtest(split) for split in self.run.backtest_splits()}
        return PastForecasts.of(self.history, self.task, stored).widened(self.panel.series)

    @cached_property
    def _reconciled_past(self) -> tuple[PastForecasts, float]:
        """The backtest as it would have been delivered, and the share of the adjustment to make now."""
        past, history = self._past, self.history
        # The totals' own models know no prices, and would take a planned promotion out again.
        if not self._levels or not len(past.origins) or history is None or history.future:
            return past, 0.0
        parts = continuing(history, self.task)
        of_totals = self._of_totals(history, parts, past.origins, refit=False)
        if not of_totals:
            return past, 0.0
        is_open = ~closed_steps(history.observed, history.clock)[past.origins[:, None] + np.arange(self.task.horizon)]
        cells = _padded(is_open & parts, self.panel.series, 2)
        change = adjustment(past.mean * cells, past.sizes * cells, of_totals)
        shares = shares_to_take(past, change, [*self._levels, self._of_series], self.task)
        mean = past.mean + shares[:-1, None, None] * change
        if self.task.clip:
            mean[..., : history.series] = Forecast(mean[..., : history.series]).clipped(history, past.origins).mean
        return replace(past, mean=mean), float(shares[-1])

    @cached_property
    def _totals_ahead(self) -> dict[Level, np.ndarray]:
        assert self.history is not None
        if self.panel.rows < min(self.history.rows, _ENOUGH_CYCLES * max(self.task.season, self.task.horizon)):
            return {}
        return self._of_totals(self._selling, continuing(self._selling, self.task), self.end, refit=True)

    def _of_totals(self, panel: Panel, parts: np.ndarray, origins: np.ndarray, refit: bool) -> dict[Level, np.ndarray]:
        from forecastlab.models.of_totals import forecasts_of_totals  # its models need the compiler

        task = replace(self.task.on_all_rows(panel.rows), train_start=0) if refit else self.task
        return forecasts_of_totals(panel, task, self._levels, parts, origins)

    @cached_property
    def _of_series(self) -> Level:
        return Level("series", np.arange(self.panel.series), {})

    def _totals(self, forecast: Calibrated) -> dict[str, pd.DataFrame]:
        assert self.history is not None
        past, tables, scores = self._reconciled_past[0], [], []
        for level in (*self._levels, self._of_series):
            coverage = np.nan
            if level is not self._of_series:
                totals, coverage = level_totals(level, self.panel, self.task, forecast, self.cells, past, self.history)
                tables.append(self._level_table(level, totals))
            own, summed = LevelScores.of(level, past), LevelScores.of(level, self._past)
            scores.append(
                {"level": level.name, "totals": int((level.sum(self.cells.any(axis=0)) > 0).sum())}
                | own._asdict()
                | {"coverage": coverage, "summed_rmse": summed.rmse, "summed_mae": summed.mae}
            )
        columns = list(self.panel.hierarchy or {})
        totals_table = pd.concat(tables, ignore_index=True).fillna(dict.fromkeys(columns, ""))
        return {"totals": totals_table[list(tables[-1])], "levels": pd.DataFrame(scores)}

    def _level_table(self, level: Level, totals: Forecast) -> pd.DataFrame:
        """`level`, the grouping columns, and then as forecast.csv."""
        names = tuple(map(str, range(level.totals)))
        clock = replace(self.panel.clock, offsets=self.panel.clock.offsets[:1])
        layout = Panel(np.zeros((0, level.totals)), names, clock)
        listed = level.sum(self.cells) > 0
        table = forecast_table(layout, self.task, self.end, totals, listed).drop(columns="unique_id")
        labels = {name: np.repeat(texts, listed.sum(axis=0)) for name, texts in level.labels.items()}
        return pd.concat([pd.DataFrame({"level": level.name} | labels, table.index, dtype="str"), table], axis=1)


def _moved(forecast: Calibrated, change: np.ndarray) -> Calibrated:
    """Quantiles that are whole numbers stay so."""
    whole = (forecast.quantiles == forecast.quantiles.round()).all(axis=-1)
    moves = np.where(whole, change.round(), change)[..., None]
    return replace(forecast, mean=forecast.mean + change, quantiles=forecast.quantiles + moves)


def _padded(values: np.ndarray, series: int, axis: int) -> np.ndarray:
    """With zeros for more series."""
    return np.pad(values, [(0, series - size if at == axis else 0) for at, size in enumerate(values.shape)])
