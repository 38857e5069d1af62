"""What the training loop asks of a network. Importing this does not import tinygrad."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.features.scaling import fit_scalers
from forecastlab.features.windows import Windows
from forecastlab.messages.models import NoTrainingExample
from forecastlab.models.base import Context, Cost, Model, State, Traits
from forecastlab.models.training.heads import NAMED_HEADS, DistributionHead, TargetScale
from forecastlab.models.training.outputs import Predicts, check_outputs
from forecastlab.support.settings import LossName

if TYPE_CHECKING:
    from tinygrad import Tensor

Batch = Mapping[str, "Tensor"]
Shapes = Mapping[str, tuple[int, ...]]  # of each input, without its first axis


@dataclass(frozen=True)
class Recipe:
    """A network's own defaults for the `trainer` keys and `optimizer.lr`. Keys that the user sets replace them."""

    epochs: int = 20
    batch_size: int = 64
    steps_per_epoch: int = 0  # the most; 0: every training example once
    patience: int = 5  # validations without a better score; 0: never stop early
    decay: bool = True  # the rate falls along a cosine
    lr: float = 0.001
    averaged: bool = False  # validate and keep the mean of the weights over each epoch
    loss: LossName | None = None  # None: the model's method `loss`
    clip_norm: float = 0.0  # the longest that all gradients together may be; 0: any
    schedule: str | dict[str, Any] | None = None  # as `trainer.schedule`; None: by `decay`
    warmup: float = 0  # steps, or below 1 a share of all steps

    def overridden(self, context: Context) -> "Recipe":
        given: dict[str, Any] = vars(context.trainer) | {"lr": context.optimizer.lr}
        if context.initial and context.initial.loss:  # the loss decides what the weights' outputs mean
            given["loss"] = given["loss"] or context.initial.loss
        return replace(self, **{key: given[key] for key in vars(self) if given.get(key) is not None})


class Feed:
    """Turns examples into arrays, and the network's outputs into forecasts.

    `origins` and `series` broadcast to [...]: [example], or [example, series] for a network of `all_series`.
    Every input's first axis is the example.
    """

    # Examples times horizon. Only for a feed whose arrays for an example depend on nothing but that example.
    cells_gathered_ahead: ClassVar[int] = 0
    has_own_outputs: ClassVar[bool] = False  # `finish` reads a layout that is neither a point's nor quantiles'

    def __init__(self, windows: Windows) -> None:
        self.windows = windows

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        return {
            "history": self.windows.history(origins, series),
            "future": self.windows.future(origins, series),
            "static": self.windows.static(origins, series),
        }

    def targets(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        """[..., horizon], NaN where there is none."""
        return self.windows.targets(origins, series)

    def weights(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray | float:
        """How much each target counts in the loss; broadcasts to [..., horizon]."""
        return 1.0

    def target_scale(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> TargetScale:
        """What turns `targets` into the target's own units; it broadcasts to [..., horizon]."""
        scaler = self.windows.target_scaler
        return TargetScale(scaler.mean[series, None], scaler.scale[series, None])

    def finish(self, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> Forecast:
        """A mean [..., horizon], and maybe quantiles [..., horizon, level], in the target's own units."""
        levels = self.windows.levels
        wanted = (*np.broadcast_shapes(origins.shape, series.shape), self.windows.horizon)
        check_outputs(outputs.shape, wanted, levels)
        if outputs.ndim == len(wanted):
            return Forecast(self.windows.unscale(outputs, series))
        by_level = self.windows.unscale(np.moveaxis(np.sort(outputs), -1, 0), series)
        shares = [np.interp(0.5, levels, row) for row in np.eye(len(levels))]  # of each level in the median
        return Forecast(np.tensordot(shares, by_level, 1), np.moveaxis(by_level, 0, -1), is_median=True)


class Trainable(Model):
    """What the loop calls. A model subclasses `Network`, which adds the call to the loop."""

    traits = Traits(trained=True, on_device=True)
    all_series: ClassVar[bool] = False  # an example is an origin with every series, not an (origin, series) pair
    # `build` and `loss` depend on no value of the data or the state, so fits with equal shapes can share one trace.
    fixed_by_shapes: ClassVar[bool] = False
    predicts: ClassVar[Predicts | None] = None  # None: a point or quantiles, by the output's shape

    @abstractmethod
    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        """A callable object whose attributes hold its layers; it maps a batch to outputs [..., horizon].

        Outputs with one more axis are the quantiles at `task.quantiles`, or the parameters of the head in `predicts`.
        The panel may have no rows. While training, the batch also holds `target`, with 0 for a missing one.
        """

    def prepare(self, panel: Panel, task: Task, context: Context) -> State:
        """What `feed` and `build` need from the training rows. It is saved with the weights."""
        return State(fit_scalers(panel, task))

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return Feed(Windows(panel, task, state.arrays, calendar=True))

    def loss(self, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        """[..., horizon]: the loop masks, weights and averages it."""
        return self.named_loss(None, outputs, batch, task)

    def head(self, loss: LossName | None) -> DistributionHead | None:
        """The distribution whose parameters it gives under that `trainer.loss`, if any."""
        named = NAMED_HEADS.get(loss)
        if self.predicts is None:
            return named
        own = self.predicts if isinstance(self.predicts, DistributionHead) else None
        if own and not isinstance(getattr(own, "parameters", None), int):
            raise UserError(
                f"{type(own).__name__} does not say how many parameters it has.",
                "Set their number, as in parameters = 2.",
            )
        if loss and type(named) is not type(own):
            what = type(own).__name__ if own else self.predicts
            raise Unsuitable(
                f"trainer.loss={loss} does not suit a network that predicts {what}.", "Leave out trainer.loss."
            )
        return own

    def named_loss(self, name: LossName | None, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        """Takes the place of `loss` where `trainer.loss` is set."""
        from forecastlab.nn.losses import named_loss

        if head := self.head(name):
            return head.loss(outputs, batch["target"], TargetScale(batch["target_mean"], batch["target_deviation"]))
        check_outputs(outputs.max_shape, batch["target"].max_shape, task.quantiles)
        return named_loss(name, outputs, batch["target"], task.quantiles)

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        return Recipe(steps_per_epoch=500)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        """Roughly what training holds for one example. A batch that would not fit in memory is split by it."""
        return 64 * sum(int(np.prod(shape)) for shape in shapes.values())

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=20.0, origin=2e-6 * panel.series * (task.lookback + task.horizon))

    def check(self, panel: Panel, task: Task) -> None:
        if not len(task.origins(panel, "train")):
            raise Unsuitable(NoTrainingExample(task.train_end, task.horizon))
