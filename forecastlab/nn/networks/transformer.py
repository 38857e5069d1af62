"""An encoder-decoder transformer that forecasts one step at a time."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import owned
from forecastlab.nn.affine import Affine
from forecastlab.nn.attention import attend
from forecastlab.nn.layers import Batch, Dropout, Shapes, joined
from forecastlab.nn.networks.attentive import NORM_EPS, WIDE, Attention, Inputs
from forecastlab.nn.norm import LayerNorm


class Residual:
    def __init__(self, width: int, dropout: float) -> None:
        self.dropout, self.norm = Dropout(dropout), LayerNorm(width, NORM_EPS)

    def __call__(self, x: Tensor, change: Tensor) -> Tensor:
        return self.norm(x + self.dropout(change))


class ResidualFeedForward:
    def __init__(self, width: int, dropout: float, random: np.random.Generator) -> None:
        self.hidden, self.output = Affine(width, WIDE, random, relu=True), Affine(WIDE, width, random)
        self.add = Residual(width, dropout)

    def __call__(self, x: Tensor) -> Tensor:
        return self.add(x, self.output(self.hidden(x)))


class AttentionSublayer:
    """Keys and values are projected in a call of their own, so that a forecast can cache them from step to step."""

    def __init__(self, width: int, heads: int, dropout: float, random: np.random.Generator) -> None:
        self.attention, self.add = Attention(width, heads, width // heads, random), Residual(width, dropout)

    def index(self, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.attention.key(context), self.attention.value(context)

    def __call__(
        self, x: Tensor, keys: Tensor, values: Tensor, causal: bool = False, present: Tensor | None = None
    ) -> Tensor:
        read = attend(self.attention.query(x), keys, values, self.attention.heads, causal=causal, present=present)
        return self.add(x, self.attention.output(read))


class TransformerNetwork:
    """A call is the training pass, on the true previous targets. Forecasts come from `begin` and `advance`."""

    def __init__(self, shapes: Shapes, width: int, heads: int, dropout: float, random: np.random.Generator) -> None:
        self.inputs = Inputs(shapes, width, dropout, random)
        self.encoder = [
            (AttentionSublayer(width, heads, dropout, random), ResidualFeedForward(width, dropout, random))
            for _ in range(2)
        ]
        self.steps = Affine(self.inputs.known_width + 1, width, random)
        self.earlier, self.history = (AttentionSublayer(width, heads, dropout, random) for _ in range(2))
        self.feed_forward = ResidualFeedForward(width, dropout, random)
        self.head = Affine(width, 1, random)

    def __call__(self, batch: Batch) -> Tensor:
        known, keys, values = self._encode(batch)
        previous = joined(batch["history"][:, -1, :1], batch["target"][:, :-1])
        x = self.steps(joined(known, previous.unsqueeze(-1)))
        return self._decode(self.earlier(x, *self.earlier.index(x), causal=True), keys, values)

    def begin(self, batch: Batch) -> list[Tensor]:
        """The state of a forecast of no steps yet. Its first tensor is the forecast [batch, horizon]."""
        known, keys, values = self._encode(batch)
        empty = Tensor.zeros(*known.shape[:2], keys.shape[-1])
        state = [
            empty[..., 0],
            batch["history"][:, -1, :1],
            Tensor.zeros(1, dtype="int32"),
            empty,
            empty,
            known,
            keys,
            values,
        ]
        return [owned(tensor) for tensor in state]

    def advance(self, state: list[Tensor]) -> list[Tensor]:
        """New values for the state's first tensors, one step later. Every step has the same shapes."""
        forecast, previous, step, own_keys, own_values, known, keys, values = state
        places = Tensor.arange(forecast.shape[1]).expand(forecast.shape)
        now = (places == step).unsqueeze(-1)
        x = self.steps(joined(now.where(known, 0).sum(1), previous).unsqueeze(1))
        key, value = self.earlier.index(x)
        own_keys, own_values = now.where(key, own_keys).contiguous(), now.where(value, own_values).contiguous()
        latest = self._decode(self.earlier(x, own_keys, own_values, present=(places <= step).float()), keys, values)
        return [now.squeeze(-1).where(latest, forecast), latest, step + 1, own_keys, own_values]

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        x, known = self.inputs(batch)
        for reading, feed_forward in self.encoder:
            x = feed_forward(reading(x, *reading.index(x)))
        return known, *self.history.index(x)

    def _decode(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return self.head(self.feed_forward(self.history(x, keys, values))).squeeze(-1)
