"""A built network on its device: forecasts from it, and its weights."""

import logging
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from tinygrad import Tensor

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.kernels.launching.launch import MOST_LANES, THREADS
from forecastlab.kernels.launching.memory import owned, read, write
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.randomness import Noise
from forecastlab.models.base import Context, Forecaster, State, stored_notes
from forecastlab.models.training.contract import Batch, Feed, Trainable
from forecastlab.models.training.outputs import check_outputs
from forecastlab.models.training.rollout import Rollout, Stepwise
from forecastlab.nn.built import BuiltNetwork
from forecastlab.nn.traced import TracedFunction

log = logging.getLogger(__name__)
WEIGHT, BUFFER = "weight.", "buffer."  # the prefixes of trained and untrained tensors among a state's arrays
_MOST_WORKING_FLOATS = 1 << 27  # 512 MB; a batch that needs more is run in parts
_FORECAST_EXAMPLES = 256
_KEPT_NETWORKS = 4
_kept: OrderedDict[Hashable, "CompiledNetwork"] = OrderedDict()  # the latest used comes last


class CompiledNetwork:
    """A network with its weights on the device, and its traced forward pass. Use it inside `running_on`."""

    def __init__(
        self,
        model: Trainable,
        feed: Feed,
        panel: Panel,
        task: Task,
        state: State,
        context: Context,
        saved: bool = False,
    ) -> None:
        self.model, self.task, self.series = model, task, panel.series
        self.head = model.head(state.facts.get("recipe", {}).get("loss"))
        sample = feed.inputs(*self.address(np.ones(1, int), np.zeros(1, int)))
        self.shapes = shapes = {name: values.shape[1:] for name, values in sample.items()}
        self.traced_steps: dict[Hashable, Any] = {}  # of training, by their settings
        self.built = BuiltNetwork(
            partial(model.build, shapes, panel, task, state, np.random.default_rng(context.seed)),
            context.seed,
            checked=not saved,
        )
        self.network = network = self.built.network
        if not callable(network):
            remedy = "Give it a method __call__, which in tinygrad takes the place of PyTorch's forward."
            raise UserError(f"`build` returned a {type(network).__name__}, which cannot be called.", remedy)
        self.parameters = self.built.parameters
        fitting = max(1, _MOST_WORKING_FLOATS // max(1, model.working_floats(shapes, task)))
        # Whole vectors of examples: the recurrent kernels take as long for one example as for a vector of them.
        self.most_examples = max(MOST_LANES, fitting // MOST_LANES * MOST_LANES)
        # Fixed by the shapes alone, so that a forecast does not depend on which others are asked for.
        wanted = ceil(_FORECAST_EXAMPLES / (self.series if model.all_series else 1) / MOST_LANES) * MOST_LANES
        self._forecast_examples = min(self.most_examples, wanted)
        self.forward: TracedFunction | Rollout = TracedFunction(partial(_outputs, self.built), context.jit)
        if isinstance(network, Stepwise):
            self.forward = Rollout(TracedFunction(network.begin, context.jit), network, context.jit)

    def shared(self, context: Context) -> "CompiledNetwork":
        """An equal network that is traced already, with this one's weights, if there is one; or else itself.

        Tracing takes longer than a small network's training, and a comparison asks for it with every seed and refit.
        """
        if not self.model.fixed_by_shapes:
            return self
        task, weights = self.task, self.weights()
        shapes = (*self.shapes.items(), *((name, values.shape) for name, values in weights.items()))
        device = (context.device, context.jit, THREADS.get())
        key = (self.model, self.head, shapes, task.horizon, task.quantiles, task.metric, device)
        kept = _kept[key] = _kept.pop(key, self)
        if len(_kept) > _KEPT_NETWORKS:
            _kept.popitem(last=False)
        kept.restore(weights)
        kept.series = self.series
        return kept

    def address(self, origins: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The examples' origins and series as a Feed takes them."""
        return (origins[:, None], np.arange(self.series)[None]) if self.model.all_series else (origins, series)

    def forecast(self, feed: Feed, origins: np.ndarray, context: Context) -> Forecast:
        per_origin = 1 if self.model.all_series else self.series
        examples, size = len(origins) * per_origin, self._forecast_examples
        mean = np.empty((len(origins), self.task.horizon, self.series))
        quantiles = None
        for start in range(0, examples, size):
            context.check_time()
            # The last batch is filled up with its last example.
            at, series = np.divmod(np.minimum(np.arange(start, start + size), examples - 1), per_origin)
            inputs = feed.inputs(*self.address(origins[at], series))
            made = self._finish(feed, read(self.forward(inputs)[0]), *self.address(origins[at], series), inputs)
            at, series = self.address(at, series)
            mean[at, :, series] = made.mean
            if made.quantiles is not None:
                if quantiles is None:
                    quantiles = np.empty((*mean.shape, len(self.task.quantiles)))
                quantiles[at, :, series] = made.quantiles
        return Forecast(mean, quantiles, is_median=made.is_median)

    def _finish(
        self, feed: Feed, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns
    ) -> Forecast:
        if self.head is None:
            return feed.finish(outputs, origins, series, inputs)
        levels, targets = self.task.quantiles, (*np.broadcast_shapes(origins.shape, series.shape), self.task.horizon)
        check_outputs(outputs.shape, targets, levels, self.head)
        distribution = self.head.distribution(outputs.astype(float), feed.target_scale(origins, series, inputs))
        return Forecast(distribution.mean(), np.stack([distribution.ppf(level) for level in levels], axis=-1))

    def weights(self) -> Columns:
        """The buffers too."""
        trained = {WEIGHT + name: read(tensor) for name, tensor in self.parameters.items()}
        return trained | {BUFFER + name: read(tensor) for name, tensor in self.built.buffers.items()}

    def restore(self, arrays: Columns) -> None:
        """Every weight must be given. Buffers are optional, since a user's class may gain one after it was saved."""
        for name, tensor in self.parameters.items():
            values = arrays.get(WEIGHT + name)
            if values is None or values.shape != tensor.shape:
                raise UserError(f"The saved weights do not fit the network at {name}.", "Train the model again.")
            write(tensor, values)
        for name, tensor in self.built.buffers.items():
            values = arrays.get(BUFFER + name)
            if values is not None and values.shape == tensor.shape:
                write(tensor, values)

    def lacks_statistics(self, arrays: Columns) -> bool:
        """Whether `restore` would leave a BatchNorm layer with its initial mean and variance."""
        absent = [name for name in self.built.buffers if BUFFER + name not in arrays]
        return any(name.rpartition(".")[0] in self.built.batch_norms for name in absent)


def _outputs(built: BuiltNetwork, batch: Batch) -> list[Tensor]:
    return [owned(built.trace(lambda: built.network(dict(batch)), batch, Noise()).result.float())]


class NetworkForecaster(Forecaster):
    def __init__(
        self, model: Trainable, state: State, task: Task, context: Context, compiled: CompiledNetwork | None = None
    ) -> None:
        self.model, self.state, self.task, self.context, self._compiled = model, state, task, context, compiled
        self.parameters = sum(values.size for name, values in state.arrays.items() if name.startswith(WEIGHT))
        self.unfitted = state.arrays.get("unfitted")
        self.notes = stored_notes(state)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        feed = self.model.feed(panel, self.task, self.state)
        with running_on(self.context.device):
            if self._compiled is None:
                compiled = CompiledNetwork(self.model, feed, panel, self.task, self.state, self.context, saved=True)
                self._compiled = compiled.shared(self.context)
                if compiled.lacks_statistics(self.state.arrays):
                    log.warning(
                        "This model was saved without its BatchNorm statistics. Fit it again before you trust it."
                    )
            self._compiled.restore(self.state.arrays)  # another forecaster may share it
            self._compiled.series = panel.series
            forecast = self._compiled.forecast(feed, origins, self.context)
        loss = self.state.facts.get("recipe", {}).get("loss")
        if loss is not None:  # it takes the place of the model's own
            forecast = replace(forecast, is_median=loss in ("mae", "quantile"))
        # Quantiles that were not learnt say nothing about the data, so they are left to calibration.
        not_learnt = self.state.facts.get("untrained") or self.state.facts.get("too_narrow")
        return replace(forecast, quantiles=None) if not_learnt else forecast
