"""What `seasonal_mixer` and `dense` share: their feed, and the rules that size them by the data."""

from dataclasses import asdict
from functools import partial
from math import ceil
from typing import ClassVar

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.covariates import fit_effects
from forecastlab.features.profiles import seasons
from forecastlab.features.scaling import fit_scalers, series_scales, with_borrowed_spread
from forecastlab.features.seasonal import SeasonalFeatures, SeasonalLayout, training_values, well_known
from forecastlab.messages.models import TooFewValues
from forecastlab.models.base import Context, Cost, Forecaster, State
from forecastlab.models.neural.blocks import BlockForecaster, block_count, of_block
from forecastlab.models.neural.network import Network
from forecastlab.models.training.contract import Feed, Recipe, Shapes

_FEWEST_VALUES = 500  # a comparison skips these networks with fewer training values
_LONGEST_READ_SEASON, _LONGEST_LOOKBACK = 512, 1024
_PLENTY = 12_000  # examples; with fewer, the learning rate is lowered in proportion, down to 0.3 of it
# Where epochs are short there are more of them, up to _MOST_EPOCHS, so that training has about _FEWEST_STEPS steps.
_EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 6, 15, 300


class SeasonalFeed(Feed):
    cells_gathered_ahead, has_own_outputs = 20_000, True

    def __init__(self, panel: Panel, task: Task, state: State) -> None:
        self.task, self.positive, self.counts = task, state.facts["positive"], state.facts["counts"]
        layout = SeasonalLayout(**state.facts["layout"])
        self.features = SeasonalFeatures(panel, task, state.arrays, layout, self.positive)

    def weights(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        """The loss is in units of the window's deviation, and is weighted by that deviation.

        Its square would be exact for a squared metric, but would let a few wild windows decide the fit.
        """
        features, scale = self.features, inputs["scale"]
        if self.task.metric in ("mape", "smape"):
            level = inputs["centre"] + (features.zero / features.spread)[series, None]
            return scale / (abs(level) + 0.1 * scale)
        return features.series_weights[series, None] * scale

    def point_forecast(self, values: np.ndarray) -> Forecast:
        """The median of counts is a whole number."""
        is_median = not self.task.wants_mean
        return Forecast(values.round() if self.counts and is_median else values, is_median=is_median)


class SeasonalNetwork(Network):
    """A network whose feed is a SeasonalFeed."""

    fixed_by_shapes = True
    rate: ClassVar[float]
    cells_per_batch: ClassVar[int]  # examples times horizon
    largest_batch: ClassVar[int]
    most_steps: ClassVar[int]  # of an epoch

    def lookback(self, panel: Panel, task: Task) -> int:
        longest = max((period for period in seasons(panel, task) if period <= _LONGEST_READ_SEASON), default=1)
        return max(1, min(max(longest, 2 * task.horizon, 48), _LONGEST_LOOKBACK, task.train_end // 3))

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if (values := training_values(panel, task)) < _FEWEST_VALUES:
            raise Unsuitable(TooFewValues(values, _FEWEST_VALUES))

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=4 + 1e-6 * panel.target.size, origin=6e-7 * panel.series * task.horizon)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        if (blocks := block_count(panel)) == 1 or not task.rolling:
            return super().fit(panel, task, context)
        from forecastlab.models.training.loop import train

        whole, first = self._of_each_series(panel, task, context), slice(0, None, blocks)
        whole, sample = State(whole.arrays, whole.facts | {"blocks": blocks}), panel.of_series(first)
        trained = train(self, sample, task, context, self.completed(of_block(whole, first), sample, task, context))
        forecaster = self.load(State(trained.state.arrays | whole.arrays, trained.state.facts), panel, task, context)
        forecaster.curve, forecaster.warnings = trained.curve, trained.warnings
        forecaster.compile_seconds = trained.compile_seconds
        return forecaster

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        load = partial(super().load, panel=panel, task=task, context=context)
        return BlockForecaster(state, load) if "blocks" in state.facts else load(state)

    def prepare(self, panel: Panel, task: Task, context: Context) -> State:
        return self.completed(self._of_each_series(panel, task, context), panel, task, context)

    def completed(self, state: State, panel: Panel, task: Task, context: Context) -> State:
        """With what the model adds for all series together."""
        return state

    def _of_each_series(self, panel: Panel, task: Task, context: Context) -> State:
        # A refit keeps the features that were validated.
        layout = context.chosen.facts["layout"] if context.chosen else asdict(SeasonalLayout.of(panel, task))
        values = task.training_rows(panel)
        positive = not (values < 0).any()
        counts = positive and not by_blocks(lambda own: (own > np.floor(own)).any(axis=0), values).any()
        facts = {"layout": layout, "positive": positive, "counts": counts}
        arrays = fit_scalers(panel, task) | {"scales": series_scales(panel, task)}
        if positive and not layout["long"]:
            arrays["scales"] = with_borrowed_spread(arrays["scales"], values)
        arrays["in_cross_section"] = well_known(panel, task)
        return State(arrays | {"effects": fit_effects(panel, task, arrays)}, facts)

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        wanted = min(self.cells_per_batch / task.horizon, examples / 20)
        batch_size = 16 * int(np.clip(wanted // 16, 1, self.largest_batch // 16))
        steps = min(ceil(1.3 * examples**0.5), ceil(examples / batch_size), self.most_steps)
        epochs = int(np.clip(_FEWEST_STEPS // steps, _EPOCHS, _MOST_EPOCHS))
        rate = self.rate * float(np.clip(examples / _PLENTY, 0.3, 1))
        return Recipe(epochs, batch_size, steps, patience=max(3, epochs // 3), lr=rate, averaged=True)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        return task.horizon * (4 * shapes["steps"][-1] + 512) + 16 * shapes["summary"][-1]
