"""Layers that every network uses. Initial values come from a NumPy generator, so they are alike on all devices."""

from collections.abc import Mapping

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.launching.memory import constant, stored, write
from forecastlab.kernels.products.dense import dense
from forecastlab.kernels.runtime.device import is_training
from forecastlab.kernels.runtime.randomness import random_bits

Shapes = Mapping[str, tuple[int, ...]]  # of one example's inputs, by name
Batch = Mapping[str, Tensor]  # each [example, ...]


def parameter(values: np.ndarray) -> Tensor:
    """Trained and saved."""
    return stored(np.asarray(values, np.float32))


def uniform(random: np.random.Generator, bound: float, *shape: int) -> Tensor:
    return parameter(random.uniform(-bound, bound, shape))


def materialized(x: Tensor) -> Tensor:
    """Stores x and its gradient, which tinygrad would otherwise compute again in every kernel that reads them."""
    return x.contiguous().contiguous_backward()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """x [..., input] with weight [input, output]; or x [group, ..., input] with weight [group, input, output]."""
    if FUSED.get() and x.numel():
        return dense(x, weight, bias, relu)
    rows = x.flatten(weight.ndim - 2, -2)
    y = rows @ weight if x.numel() else Tensor.zeros(*rows.shape[:-1], weight.shape[-1])
    if bias is not None:
        y = y + bias.unsqueeze(-2)
    if relu:
        y = y.relu()
    return materialized(y.reshape(*x.shape[:-1], weight.shape[-1]))


def joined(first: Tensor, *others: Tensor) -> Tensor:
    """Concatenated along the last axis. Tensors of width 0 are left out."""
    present = [tensor for tensor in (first, *others) if tensor.shape[-1]] or [first]
    return Tensor.cat(*present, dim=-1) if len(present) > 1 else present[0]


class FullyConnected:
    """With `groups`, that many independent layers, along the input's first axis."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        random: np.random.Generator,
        *,
        relu: bool = False,
        bias: bool = True,
        groups: int | None = None,
    ) -> None:
        bound = max(inputs, 1) ** -0.5
        leading = () if groups is None else (groups,)
        self.weight = uniform(random, bound, *leading, inputs, outputs)
        self.bias = uniform(random, bound, *leading, outputs) if bias else None
        self.relu = relu

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, self.relu)


class Embedding:
    def __init__(self, count: int, width: int, random: np.random.Generator, deviation: float = 0.1) -> None:
        self.weight = parameter(random.normal(0, deviation, (count, width)))

    def __call__(self, index: Tensor) -> Tensor:
        """[row] integers -> [row, width]."""
        chosen = index.unsqueeze(-1) == Tensor.arange(self.weight.shape[0])
        return linear(chosen.float(), self.weight)


class Dropout:
    """Each place in a network needs its own. The mask is a hash of a key that training redraws at every step."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.key = constant(np.zeros(1, np.uint32))

    def redraw(self, random: np.random.Generator) -> None:
        write(self.key, random.integers(2**32, size=1))

    def __call__(self, x: Tensor) -> Tensor:
        if not (is_training() and self.rate):
            return x
        kept = random_bits(x.max_numel(), self.key) >= round(self.rate * 2**24)
        return x * kept.where(1 / (1 - self.rate), 0.0).reshape(x.shape).contiguous()
