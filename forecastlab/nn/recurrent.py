"""Recurrent layers. Each is written in plain Tensor operations, and has a fused kernel that equals them."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.diffusion import MOST_FUSED_WIDTH, diffusion_gru
from forecastlab.kernels.launch import FUSED
from forecastlab.kernels.lstm import lstm
from forecastlab.nn.graph import Diffuser
from forecastlab.nn.layers import linear, parameter, uniform


class Lstm:
    """Gates in the order input, forget, candidate, output. `biases=2` counts parameters as PyTorch does."""

    def __init__(self, features: int, hidden: int, random: np.random.Generator, *, biases: int = 1) -> None:
        self.input_weight = uniform(random, hidden**-0.5, features, 4 * hidden)
        self.state_weight = uniform(random, hidden**-0.5, hidden, 4 * hidden)
        self.bias = parameter(np.zeros((biases, 4 * hidden)))

    def __call__(self, x: Tensor, kept: int = 1, *, input_gradient: bool = True) -> Tensor:
        """x [row, step, feature] -> the last `kept` states [row, kept, hidden]."""
        bias = self.bias.sum(0, keepdim=True)
        if FUSED.get():
            return lstm(x, self.input_weight.cat(bias, self.state_weight), kept, input_gradient)
        hidden = self.state_weight.shape[0]
        weight = self.input_weight.cat(self.state_weight).contiguous()
        h = cell = Tensor.zeros(x.shape[0], hidden)
        states = []
        for now in _steps(x.permute(1, 0, 2)):
            admit, forget, candidate, emit = linear(_settled(now.cat(h, dim=1)), weight, bias[0]).chunk(4, dim=1)
            cell = _settled(forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh())
            h = _settled(emit.sigmoid() * cell.tanh())
            states.append(h)
        return Tensor.stack(*states[-kept:], dim=1)


class DiffusionGru:
    """A GRU whose linear maps read each node's own values and their sums over neighbours, in both directions.

    Inputs that all nodes share need no diffusion: they shift the biases, step by step.
    """

    def __init__(self, features: int, shared: int, hidden: int, random: np.random.Generator) -> None:
        bound = (3 * (features + hidden)) ** -0.5
        self.gates = uniform(random, bound, features + hidden, 3, 2 * hidden)  # [input, way, update and reset]
        self.candidate = uniform(random, bound, features + hidden, 3, hidden)
        self.shared = uniform(random, bound, shared, 3 * hidden)
        self.bias = uniform(random, bound, 3 * hidden)

    def __call__(self, x: Tensor, shared: Tensor, diffuse: Diffuser) -> Tensor:
        """x [batch, node, step, feature] and shared [batch, step, feature] -> the last state [batch, node, hidden].

        x is data: it gets no gradient.
        """
        offset = linear(shared, self.shared, self.bias)
        if FUSED.get() and self.gates.shape[0] <= MOST_FUSED_WIDTH:
            return diffusion_gru(x, offset, self.gates, self.candidate, diffuse.matrices, diffuse.transposed)

        def convolve(now: Tensor, state: Tensor, weight: Tensor) -> Tensor:
            own = _settled(now.cat(state, dim=2))  # [node, batch, input]
            basis = own.unsqueeze(0).cat(diffuse(own)).permute(1, 2, 3, 0).flatten(2)
            return linear(_settled(basis), weight.flatten(0, 1))

        hidden = self.candidate.shape[-1]
        h = Tensor.zeros(x.shape[1], x.shape[0], hidden)
        for now, shift in zip(_steps(x.detach().permute(2, 1, 0, 3)), _steps(offset.permute(1, 0, 2)), strict=True):
            gates = _settled((convolve(now, h, self.gates) + shift[:, : 2 * hidden]).sigmoid())
            update, reset = gates.chunk(2, dim=2)
            candidate = (convolve(now, reset * h, self.candidate) + shift[:, 2 * hidden :]).tanh()
            h = _settled(update * h + (1 - update) * candidate)
        return h.permute(1, 0, 2)


def _settled(x: Tensor) -> Tensor:
    """Stored, and its gradient too: every step then has the same few kernels, which compile once."""
    return x.contiguous().contiguous_backward()


def _steps(x: Tensor) -> list[Tensor]:
    x = x.contiguous()
    return [_settled(x[step]) for step in range(x.shape[0])]
