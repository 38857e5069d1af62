"""Gated residual layers, and the selection among input channels that is built from them."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.attention.gates import gates
from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.runtime.device import is_training
from forecastlab.nn.affine import glorot
from forecastlab.nn.layers import Dropout, linear, materialized, parameter

_EPS = 1e-3


class Gate:
    """norm(skip(x) + value(dropout(activation(a))) * sigmoid(gate(a))), where a = hidden(x).

    Without `channels` it maps [..., width] to the same, with a ReLU and x itself as the skip. With them it maps
    [..., channel] to [..., width]: each number passes a gate of its own, with an ELU, and a softmax of their scores
    mixes the results.
    """

    def __init__(self, width: int, dropout: float, random: np.random.Generator, channels: int | None = None) -> None:
        self.channels, self.inputs = (1, width) if channels is None else (channels, 1)

        def affine(inputs: int) -> np.ndarray:  # the bias is the last row
            return np.pad(glorot(random, self.channels, inputs, width), ((0, 0), (0, 1), (0, 0)))

        row = (self.channels, 1, width)
        parts = {"hidden": affine(self.inputs), "value": affine(width), "gate": affine(width)}
        parts |= {"scale": np.ones(row), "shift": np.zeros(row)}
        if channels:
            parts["skip"] = affine(1)
        # One tensor holds them all, because each parameter costs a kernel in every update.
        self.weight = parameter(np.concatenate(list(parts.values()), axis=1))
        self.rows = {name: values.shape[1] for name, values in parts.items()}
        self.scorer = parameter(np.append(glorot(random, width, 1), 0)) if self.channels > 1 else None
        self.dropout = Dropout(dropout)

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, self.channels, self.inputs)
        if FUSED.get():
            rate = self.dropout.rate if is_training() else 0.0
            y = gates(rows, self.weight, self.scorer, self.dropout.key, rate, _EPS)
        else:
            y = self._plain(rows.transpose(0, 1))
        return y.reshape(*x.shape[:-1], -1)

    def _plain(self, x: Tensor) -> Tensor:
        """[channel, row, input] -> [row, width]."""
        part = dict(zip(self.rows, self.weight.split(list(self.rows.values()), dim=1), strict=True))

        def through(name: str, values: Tensor) -> Tensor:
            return linear(values, part[name][:, :-1], part[name][:, -1])

        hidden = through("hidden", x)
        if "skip" in part:
            skip, activated = through("skip", x), hidden.elu()
        else:
            skip, activated = x, hidden.relu()
        total = skip + through("value", self.dropout(activated).contiguous()) * through("gate", hidden).sigmoid()
        y = (materialized(total).layernorm(eps=_EPS) * part["scale"] + part["shift"]).contiguous()
        if self.scorer is None:
            return y[0]
        return (linear(y, self.scorer[:-1, None], self.scorer[-1:]).softmax(0) * y).sum(0).contiguous()


class Selection:
    """[..., channel] -> [..., width]."""

    def __init__(self, channels: int, width: int, dropout: float, random: np.random.Generator) -> None:
        self.mix = Gate(width, dropout, random, channels)
        self.gate = Gate(width, dropout, random)

    def __call__(self, x: Tensor) -> Tensor:
        return self.gate(self.mix(x))
