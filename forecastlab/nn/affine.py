"""Dense layers that start as Keras's do: Glorot's uniform weights and zero biases."""

import numpy as np
from tinygrad import Tensor

from forecastlab.nn.layers import linear, parameter


def glorot(random: np.random.Generator, *shape: int, fans: int | None = None) -> np.ndarray:
    """`fans` is the sum of fan-in and fan-out; by default that of the last two axes."""
    bound = (6 / (fans or sum(shape[-2:]))) ** 0.5
    return random.uniform(-bound, bound, shape)


class Affine:
    def __init__(
        self, inputs: int, outputs: int, random: np.random.Generator, *, relu: bool = False, fans: int | None = None
    ) -> None:
        self.weight = parameter(glorot(random, inputs, outputs, fans=fans))
        self.bias, self.relu = parameter(np.zeros(outputs)), relu

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, self.relu)
