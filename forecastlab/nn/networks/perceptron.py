"""The attention benchmark's multilayer perceptron."""

import numpy as np
from tinygrad import Tensor

from forecastlab.nn.affine import Affine
from forecastlab.nn.layers import Batch, Dropout


class Perceptron:
    def __init__(self, inputs: int, horizon: int, dropout: float, random: np.random.Generator) -> None:
        self.layers: list[Affine | Dropout] = [
            Affine(inputs, 256, random, relu=True),
            Dropout(dropout),
            Affine(256, 128, random, relu=True),
            Dropout(dropout),
            Affine(128, 64, random, relu=True),
            Affine(64, horizon, random),
        ]

    def __call__(self, batch: Batch) -> Tensor:
        return batch["window"].sequential(list(self.layers))
