"""Networks that read a summary of the window once, and then every step of the horizon beside its own inputs."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from tinygrad import Tensor

from forecastlab.nn.layers import Dropout, Embedding, FullyConnected, constant, linear, parameter

Shapes = Mapping[str, tuple[int, ...]]
_MOST_DECODED_STEPS = 48  # on a longer horizon, neighbouring steps share what the window says of them


def _settled(x: Tensor) -> Tensor:
    """Computed once in each direction, not again inside every kernel that reads it."""
    return x.contiguous().contiguous_backward()


class MixingNetwork:
    """Gives [example, step, 1]: the blend of the estimates at its corrected level. With `median`, that follows it."""

    def __init__(self, shapes: Shapes, hidden: int, median: bool, random: np.random.Generator) -> None:
        self.summary = FullyConnected(shapes["summary"][-1], hidden, random, bias=False)
        self.steps = FullyConnected(shapes["steps"][-1], hidden, random)
        self.middle = FullyConnected(hidden, hidden, random, relu=True)
        self.shares = parameter(np.zeros((hidden, shapes["estimates"][-1])))
        self.level = parameter(np.zeros((hidden, 1 + median)))

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        state = self.middle((self.steps(batch["steps"]) + self.summary(batch["summary"]).unsqueeze(1)).relu())
        blend = _settled((linear(state, self.shares).softmax() * batch["estimates"]).sum(-1, keepdim=True))
        level = linear(state, self.level)
        if "gain" not in batch:
            return _settled(blend + level)
        made = (blend + 0.01) * (level * batch["gain"].unsqueeze(1)).clip(-8, 4).exp()
        if level.shape[-1] > 1:  # a Poisson median is about a sixth below its mean, before rounding
            made = made - batch["count"].unsqueeze(1) * constant(np.array([0, 1 / 6]))
        return _settled(made)


def count_loss(outputs: Tensor, target: Tensor, count: Tensor) -> Tensor:
    """The Poisson deviance of the rate, in the target's units, and the absolute error of a median beside it."""
    rate = outputs[..., 0]
    deviance = rate - target + target * ((target + 1e-6) / (rate + 1e-6)).log()
    if outputs.shape[-1] == 1:
        return deviance
    miss = outputs[..., 1] - target
    return deviance + (target > 0).where(miss.abs(), miss.relu())


class ResidualNetwork:
    """Gives [example, step, 1 + level]: a point forecast, then quantiles that rise by construction."""

    def __init__(
        self,
        shapes: Shapes,
        hidden: int,
        step_width: int,
        series: int,
        levels: int,
        dropout: float,
        random: np.random.Generator,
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
        self.head, self.head_bias = parameter(np.zeros((step_width, 1 + levels))), parameter(rises)
        self.skip = parameter(np.zeros((shapes["window"][-1], horizon)))
        self.is_rise = constant(np.arange(1 + levels) > 1)
        self.running_sum = constant(np.triu(np.ones((1 + levels, 1 + levels))))

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        state = self.encode(batch["summary"])
        if self.embedding:
            state = state + self.embedding(batch["series"])
        state = _settled(state.relu())
        state = self.dropout(state + self.block(state))
        steps = self.steps(batch["steps"])
        decoded = self.decode(state).unflatten(1, (-1, int(steps.shape[-1]))).repeat_interleave(self.repeats, dim=1)
        steps = _settled((steps + decoded[:, : steps.shape[1]]).relu())
        raw = linear(steps + self.step_block(steps), self.head, self.head_bias)
        made = linear((self.is_rise > 0).where(raw.abs(), raw), self.running_sum)
        return _settled(made + linear(batch["window"], self.skip).unsqueeze(-1))


def point_and_pinball(outputs: Tensor, target: Tensor, levels: tuple[float, ...], squared: bool) -> Tensor:
    """The point forecast's squared or absolute error, plus the mean pinball loss of the quantiles."""
    share = np.r_[2 * (not squared), np.full(len(levels), 1 / len(levels))]
    slope, bend, curve = (constant(row) for row in (share * np.r_[0.5, levels], share, np.eye(len(share))[0] * squared))
    miss = target.unsqueeze(-1) - outputs
    return (miss * (slope - bend * (miss < 0) + curve * miss)).sum(-1)
