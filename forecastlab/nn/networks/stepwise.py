"""Networks that read a summary of the window once, and then every step of the horizon beside its own inputs."""

from math import ceil

import numpy as np
from tinygrad import Tensor

from forecastlab.nn.layers import (
    Batch,
    Dropout,
    Embedding,
    FullyConnected,
    Shapes,
    constant,
    linear,
    materialized,
    parameter,
)

_MOST_DECODED_STEPS = 48  # on a longer horizon, neighbouring steps share one decoded vector


class MixingNetwork:
    """Gives [example, step, 1]: a blend of the estimates, with its level corrected. `median` adds a second output."""

    def __init__(self, shapes: Shapes, hidden: int, median: bool, random: np.random.Generator) -> None:
        self.summary = FullyConnected(shapes["summary"][-1], hidden, random, bias=False)
        self.steps = FullyConnected(shapes["steps"][-1], hidden, random)
        self.middle = FullyConnected(hidden, hidden, random, relu=True)
        self.shares = parameter(np.zeros((hidden, shapes["estimates"][-1])))
        self.level = parameter(np.zeros((hidden, 2 if median else 1)))

    def __call__(self, batch: Batch) -> Tensor:
        state = self.middle((self.steps(batch["steps"]) + self.summary(batch["summary"]).unsqueeze(1)).relu())
        blend = materialized((linear(state, self.shares).softmax() * batch["estimates"]).sum(-1, keepdim=True))
        level = linear(state, self.level)
        if "gain" not in batch:
            return materialized(blend + level)
        made = (blend + 0.01) * (level * batch["gain"].unsqueeze(1)).clip(-8, 4).exp()
        if level.shape[-1] > 1:  # a Poisson median is about a sixth below its mean, before rounding
            made = made - batch["count"].unsqueeze(1) * constant(np.array([0, 1 / 6]))
        return materialized(made)


def count_loss(outputs: Tensor, target: Tensor, count: Tensor) -> Tensor:
    """The Poisson deviance of the rate, in the target's units, and the absolute error of a median beside it."""
    rate = outputs[..., 0]
    deviance = rate - target + target * ((target + 1e-6) / (rate + 1e-6)).log()
    if outputs.shape[-1] == 1:
        return deviance
    miss = outputs[..., 1] - target
    return deviance + (target > 0).where(miss.abs(), miss.relu())


class ResidualNetwork:
    """Gives [example, step, 1 + level]: a point forecast, then quantiles that rise by construction.

    With `parameters`, it gives so many of a distribution instead, the first of which is its location.
    """

    def __init__(
        self,
        shapes: Shapes,
        hidden: int,
        step_width: int,
        series: int,
        levels: int,
        dropout: float,
        random: np.random.Generator,
        parameters: int = 0,
    ) -> None:
        horizon, features = shapes["steps"]
        self.encode = FullyConnected(shapes["summary"][-1], hidden, random)
        self.embedding = Embedding(series, hidden, random) if series else None
        self.block = FullyConnected(hidden, hidden, random, relu=True)
        self.dropout = Dropout(dropout)
        self.repeats = ceil(horizon / _MOST_DECODED_STEPS)
        self.decode = FullyConnected(hidden, ceil(horizon / self.repeats) * step_width, random, bias=False)
        self.steps = FullyConnected(features, step_width, random)
        self.step_block = FullyConnected(step_width, step_width, random, relu=True)
        rises = np.r_[0, -0.3, np.full(levels - 1, 0.6 / max(levels - 1, 1))]
        bias = np.zeros(parameters) if parameters else rises
        self.head, self.head_bias = parameter(np.zeros((step_width, len(bias)))), parameter(bias)
        self.is_location = constant(np.arange(parameters) == 0) if parameters else None
        self.skip = parameter(np.zeros((shapes["window"][-1], horizon)))
        self.is_rise = constant(np.arange(1 + levels) > 1)
        self.running_sum = constant(np.triu(np.ones((1 + levels, 1 + levels))))

    def __call__(self, batch: Batch) -> Tensor:
        state = self.encode(batch["summary"])
        if self.embedding:
            state = state + self.embedding(batch["series"])
        state = materialized(state.relu())
        state = self.dropout(state + self.block(state))
        steps = self.steps(batch["steps"])
        decoded = self.decode(state).unflatten(1, (-1, int(steps.shape[-1]))).repeat_interleave(self.repeats, dim=1)
        steps = materialized((steps + decoded[:, : steps.shape[1]]).relu())
        raw = linear(steps + self.step_block(steps), self.head, self.head_bias)
        skipped = linear(batch["window"], self.skip).unsqueeze(-1)
        if self.is_location is not None:
            return materialized(raw + skipped * self.is_location)
        made = linear((self.is_rise > 0).where(raw.abs(), raw), self.running_sum)
        return materialized(made + skipped)


def point_and_pinball(outputs: Tensor, target: Tensor, levels: tuple[float, ...], squared: bool) -> Tensor:
    """The point forecast's squared or absolute error, plus the mean pinball loss of the quantiles."""
    # Each output's loss is miss * (slope - bend * (miss < 0) + curve * miss). The point forecast is output 0.
    weights = np.r_[0 if squared else 2, np.full(len(levels), 1 / len(levels))]  # twice the median's pinball is |miss|
    squares = np.r_[1 if squared else 0, np.zeros(len(levels))]
    slope, bend, curve = constant(weights * np.r_[0.5, levels]), constant(weights), constant(squares)
    miss = target.unsqueeze(-1) - outputs
    return (miss * (slope - bend * (miss < 0) + curve * miss)).sum(-1)
