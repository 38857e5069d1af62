"""The attentive network of the BaseAttentive benchmark, with its hierarchical and memory stages made to work."""

from collections.abc import Collection
from math import ceil

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant
from forecastlab.nn.affine import Affine, glorot
from forecastlab.nn.attention import attend
from forecastlab.nn.gates import Gate, Selection
from forecastlab.nn.layers import Batch, Dropout, Shapes, joined, parameter
from forecastlab.nn.norm import LayerNorm
from forecastlab.nn.recurrent import LstmLayer

WIDE, NARROW = 64, 32  # WIDE is the width of the static features, the LSTM and the head; NARROW of the decoder
NORM_EPS = 1e-6
_RECENT_STATES, _BLOCKS = 10, 8


def positions(length: int, width: int) -> np.ndarray:
    channel = np.arange(width)
    angle = np.arange(length)[:, None] / 10000 ** (2 * (channel // 2) / width)
    return np.where(channel % 2, np.cos(angle), np.sin(angle))


class Inputs:
    """Embeds the history, and what is known of each step ahead. A kind of input that is absent has no weights."""

    def __init__(self, shapes: Shapes, width: int, dropout: float, random: np.random.Generator) -> None:
        (static,), (lookback, past), (horizon, future) = shapes["static"], shapes["history"], shapes["future"]
        self.static = Selection(static, WIDE, dropout, random) if static else None
        self.history = Selection(past, width, dropout, random)
        self.future = Selection(future, width, dropout, random) if future else None
        self.past_positions, self.future_positions = (constant(positions(n, width)) for n in (lookback, horizon))
        self.known_width = width + WIDE if static else width

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """[batch, lookback, width] and [batch, horizon, known_width]."""
        history = self.history(batch["history"]) + self.past_positions
        known = self.future_positions.expand(history.shape[0], *self.future_positions.shape)
        if self.future is not None:
            known = known + self.future(batch["future"])
        if self.static is not None:
            known = joined(self.static(batch["static"]).unsqueeze(1).expand(*known.shape[:2], WIDE), known)
        return history, known


class Attention:
    """Each head is `size` wide, whatever their number."""

    def __init__(self, width: int, heads: int, size: int, random: np.random.Generator) -> None:
        # Keras takes the fans of these weights from their three axes.
        self.query, self.key, self.value = (
            Affine(width, heads * size, random, fans=width * (heads + size)) for _ in range(3)
        )
        self.output, self.heads = Affine(heads * size, width, random, fans=heads * (size + width)), heads

    def __call__(self, x: Tensor, context: Tensor, causal: bool = False) -> Tensor:
        return self.output(attend(self.query(x), self.key(context), self.value(context), self.heads, causal=causal))


class Cross:
    """Each step ahead reads the latest states."""

    def __init__(self, heads: int, dropout: float, random: np.random.Generator) -> None:
        self.steps, self.states = Affine(NARROW, NARROW, random), Affine(WIDE, NARROW, random)
        self.attention = Attention(NARROW, heads, NARROW, random)
        self.gate, self.norm = Gate(NARROW, dropout, random), LayerNorm(NARROW, NORM_EPS)

    def __call__(self, steps: Tensor, recent: Tensor) -> Tensor:
        return self.norm(steps + self.gate(self.attention(self.steps(steps), self.states(recent))))


class Hierarchy:
    """Each step ahead reads the history at two time scales: the latest states, and means of blocks that span it."""

    def __init__(self, heads: int, random: np.random.Generator) -> None:
        self.recent, self.blocks = (Affine(WIDE, NARROW, random) for _ in range(2))
        self.fine, self.coarse = (Attention(NARROW, heads, NARROW, random) for _ in range(2))

    def __call__(self, steps: Tensor, recent: Tensor, states: Tensor) -> Tensor:
        lookback = int(states.shape[1])
        size = min(lookback, max(2, ceil(lookback / _BLOCKS)))
        means = states[:, lookback % size :].unflatten(1, (-1, size)).mean(2)
        return steps + self.fine(steps, self.recent(recent)) + self.coarse(steps, self.blocks(means))


class Memory:
    """Attention over a learned table. Its rows start at random, because equal rows would get equal gradients."""

    def __init__(self, rows: int, heads: int, random: np.random.Generator) -> None:
        self.table = parameter(random.normal(size=(rows, NARROW)))
        self.attention = Attention(NARROW, heads, NARROW, random)

    def __call__(self, steps: Tensor) -> Tensor:
        # All examples read one table, so their steps are one sequence of queries.
        return steps + self.attention(steps.reshape(1, -1, NARROW), self.table.unsqueeze(0)).reshape(steps.shape)


class AttentiveNetwork:
    def __init__(
        self,
        shapes: Shapes,
        stages: Collection[str],
        width: int,
        heads: int,
        dropout: float,
        memory_size: int,
        random: np.random.Generator,
    ) -> None:
        self.inputs = Inputs(shapes, width, dropout, random)
        self.lstm = _keras_lstm(width, random)
        self.steps = Affine(self.inputs.known_width, NARROW, random, relu=True)
        self.cross = Cross(heads, dropout, random) if "cross" in stages else None
        self.hierarchy = Hierarchy(heads, random) if "hier" in stages else None
        self.memory = Memory(memory_size, heads, random) if "memory" in stages else None
        self.attention, self.norm = Attention(NARROW, heads, NARROW, random), LayerNorm(NARROW, NORM_EPS)
        self.summary, self.dropout = Affine(NARROW, WIDE, random, relu=True), Dropout(dropout)
        self.head = Affine(WIDE, shapes["future"][0], random, fans=WIDE + 1)

    def __call__(self, batch: Batch) -> Tensor:
        history, known = self.inputs(batch)
        lookback = int(history.shape[1])
        states = self.lstm(history, lookback if self.hierarchy else min(lookback, _RECENT_STATES))
        recent, steps = states[:, -_RECENT_STATES:], self.steps(known)
        if self.cross:
            steps = self.cross(steps, recent)
        mixed = self.hierarchy(steps, recent, states) if self.hierarchy else steps
        if self.memory:
            mixed = self.memory(mixed)
        # The head reads the last position alone, so no other needs a query.
        last = self.norm(steps[:, -1:] + self.attention(mixed[:, -1:], mixed))
        return self.head(self.dropout(self.summary(last))).squeeze(1)


def _keras_lstm(features: int, random: np.random.Generator) -> LstmLayer:
    """With orthogonal recurrent weights and open forget gates at the start."""
    lstm = LstmLayer(features, WIDE, random)
    lstm.input_weight = parameter(glorot(random, features, 4 * WIDE))
    lstm.state_weight = parameter(np.linalg.qr(random.normal(size=(4 * WIDE, WIDE)))[0].T)
    lstm.bias = parameter(np.repeat([[0, 1, 0, 0]], WIDE, axis=1))
    return lstm
