"""One LightGBM model for all series and steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.cycles import cycles_of
from forecastlab.features.scaling import series_weights
from forecastlab.features.seasonal import training_values
from forecastlab.features.tabular import Cells, CellTable, TabularFeatures
from forecastlab.messages.models import NoOpenMp, NoTrainingTarget, TooFewValuesForTrees
from forecastlab.models.base import Context, Cost, Forecaster, Model, State, Traits
from forecastlab.models.trees.forest import fast_forest
from forecastlab.support.cores import sleeping_when_idle, threads_for

Loss = Literal["regression_l1", "poisson", "regression_l2"]  # LightGBM's names
_FEWEST_VALUES = 300  # a comparison skips it with fewer training values
# It trains on a sample of forecast cells: so many for each training value, within these limits.
_FEWEST_CELLS, _MOST_CELLS, _CELLS_A_VALUE = 40_000, 240_000, 8
_CELLS_IF_LARGE = 80_000  # more cells grow more trees, which every cell of a forecast must pass
_VALIDATION_CELLS = 15_000
_PATIENCE = 30  # trees
_UNVALIDATED_TREES = 100  # where there is no validation period to stop on
_CELLS_A_BLOCK, _CELLS_AT_ONCE = 1 << 20, 1 << 15
_FARTHEST = 30.0  # units; a target beyond that is clipped


@dataclass(frozen=True)
class LightGbm(Model):
    trees: Annotated[int, Field(ge=1, le=100_000)] = 300
    leaves: Annotated[int, Field(ge=2, le=4096)] = 31
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.1

    traits = Traits(deterministic=True, per_series=False, new_series="as it is")

    def lookback(self, panel: Panel, task: Task) -> int:
        return max(4 * task.season if task.season <= 24 else task.season, 16)

    def check(self, panel: Panel, task: Task) -> None:
        _library()

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if (values := training_values(panel, task)) < _FEWEST_VALUES:
            raise Unsuitable(TooFewValuesForTrees(values, _FEWEST_VALUES))

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=5 + 2e-7 * panel.target.size, origin=5e-6 * panel.series * task.horizon)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        library, loss = _library(), _loss(panel, task)
        periods = [cycle.rows for cycle in cycles_of(panel, task)]
        wanted = int(np.clip(_CELLS_A_VALUE * training_values(panel, task), _FEWEST_CELLS, _MOST_CELLS))
        wanted = min(wanted, _CELLS_IF_LARGE) if task.is_large(panel) else wanted
        features, labels, weights = _examples(panel, task, periods, loss, task.train_start, task.train_end, wanted)
        if not len(labels):
            raise Unsuitable(NoTrainingTarget())
        settings = {
            "objective": loss,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(np.clip(len(labels) // 500, 5, 100)),
            "feature_fraction": 0.6,
            "max_bin": 63,
            "num_threads": threads_for(features.size, context.device),
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        training, validation = library.Dataset(features, labels, weight=weights, params=settings), []
        trees = context.chosen.facts["trees"] if context.chosen else min(self.trees, _UNVALIDATED_TREES)
        if task.backtested:
            held_out = _examples(panel, task, periods, loss, task.train_end, task.validation_end, _VALIDATION_CELLS)
            if len(held_out.labels):
                trees, validation = (
                    self.trees,
                    [training.create_valid(held_out.features, held_out.labels, weight=held_out.weights)],
                )
        stopping = [library.early_stopping(_PATIENCE, verbose=False)] if validation else []
        booster = library.train(settings, training, trees, valid_sets=validation, callbacks=stopping)
        facts = {"model": booster.model_to_string(), "trees": booster.best_iteration or trees}
        return self.load(State(facts=facts | {"loss": loss, "periods": periods}), panel, task, context)

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        return _TreeForecaster(state, task, context, panel.ids)


class _TreeForecaster(Forecaster):
    def __init__(self, state: State, task: Task, context: Context, ids: tuple[str, ...]) -> None:
        self.ids = ids
        self.state, self.task, self.context = state, task, context
        self.booster = _library().Booster(model_str=state.facts["model"])
        lines = state.facts["model"].splitlines()
        self.parameters = sum(int(line.partition("=")[2]) for line in lines if line.startswith("num_leaves="))

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        horizon, facts = self.task.horizon, self.state.facts
        mean = np.empty((len(origins), horizon, panel.series))
        forest = fast_forest(self.booster, mean.size)
        threads = threads_for(min(mean.size, _CELLS_AT_ONCE) * self.booster.num_trees(), self.context.device)
        predict = forest.predict if forest else partial(self.booster.predict, num_threads=threads)
        for block, features in _blocks(panel, self.task, facts["periods"], self.ids):
            made = mean[..., block]
            for part in chunks(made.size, 1, _CELLS_AT_ONCE):
                self.context.check_time()
                place, step, series = np.unravel_index(np.arange(part.start, part.stop), made.shape)
                table = features.table(Cells(origins[place], step, series))
                outputs = predict(table.features.values)
                made[place, step, series] = _in_own_units(outputs, table, facts["loss"])
        if facts["loss"] == "regression_l1":  # the median of counts is a whole number
            mean = np.where((panel.first_fractional >= origins[:, None])[:, None], mean.round(), mean)
        return Forecast(mean, is_median=facts["loss"] == "regression_l1")


def _library() -> ModuleType:
    try:
        with sleeping_when_idle():
            import lightgbm
    except OSError as error:
        raise Unsuitable(NoOpenMp(str(error).splitlines()[0])) from None
    return lightgbm


def _loss(panel: Panel, task: Task) -> Loss:
    if not task.wants_mean:
        return "regression_l1"
    counts = (np.minimum(panel.first_fractional, panel.first_negative) >= task.train_end).all()
    return "poisson" if counts and (task.training_rows(panel) > 0).any() else "regression_l2"


def _labels(values: np.ndarray, table: CellTable, loss: Loss) -> np.ndarray:
    if loss == "poisson":
        return (values / _count_scale(table)).clip(0, _FARTHEST)
    scaled = (values - table.centre) / table.unit
    # A median survives any rising transformation, and this one lets a few trees reach a peak.
    return np.arcsinh(scaled.clip(-1e3, 1e3)) if loss == "regression_l1" else scaled.clip(-_FARTHEST, _FARTHEST)


def _in_own_units(outputs: np.ndarray, table: CellTable, loss: Loss) -> np.ndarray:
    if loss == "poisson":
        return outputs * _count_scale(table)
    return table.centre + table.unit * (np.sinh(outputs) if loss == "regression_l1" else outputs)


def _count_scale(table: CellTable) -> np.ndarray:
    return abs(table.centre) + table.unit / 2 + 0.05


def _blocks(
    panel: Panel, task: Task, periods: list[int], ids: tuple[str, ...]
) -> Iterator[tuple[slice, TabularFeatures]]:
    for block in chunks(panel.series, panel.rows, _CELLS_A_BLOCK):
        yield block, TabularFeatures(panel, task, block, periods, ids)


class _Labelled(NamedTuple):
    features: np.ndarray  # [cell, feature]
    labels: np.ndarray
    weights: np.ndarray  # so that the loss follows the metric's units


def _examples(panel: Panel, task: Task, periods: list[int], loss: Loss, start: int, end: int, wanted: int) -> _Labelled:
    """About `wanted` cells whose targets lie in the rows start..end-1."""
    random, features, labels, units = np.random.default_rng(0), [], [], []
    share = min(1.0, wanted / max(1, panel.observed[start:end].sum() * task.horizon))
    for block, of_block in _blocks(panel, task, periods, panel.ids):
        rows, series = np.nonzero(panel.observed[start:end, block])
        cells = len(rows) * task.horizon
        target, steps = np.divmod(np.sort(random.choice(cells, round(share * cells), replace=False)), task.horizon)
        rows, series = rows[target] + start, series[target]
        # A forecast from two values says little about one from many.
        usable = rows - steps > panel.first_observed[block][series] + min(2, task.train_end // 8)
        rows, steps, series = rows[usable], steps[usable], series[usable]
        table = of_block.table(Cells(rows - steps, steps, series))
        features.append(table.features.values)
        labels.append(_labels(panel.target[:, block][rows, series], table, loss))
        units.append(_count_scale(table) if loss == "poisson" else table.unit)
    unit = np.concatenate(units)
    weights = series_weights(task, np.minimum(unit, np.quantile(unit, 0.99)) + 1e-12) if len(unit) else unit
    return _Labelled(np.concatenate(features), np.concatenate(labels), weights)
