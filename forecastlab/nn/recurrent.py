"""Recurrent layers. Each is written in plain Tensor operations, and has a fused kernel that equals them."""

from typing import SupportsInt

import numpy as np
from tinygrad import Tensor, function

from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.launching.memory import constant
from forecastlab.kernels.recurrent.diffusion import MOST_FUSED_WIDTH, diffusion_gru
from forecastlab.kernels.recurrent.gru import gru
from forecastlab.kernels.recurrent.lstm import lstm
from forecastlab.nn.graph import Diffuser
from forecastlab.nn.layers import joined, linear, materialized, parameter, uniform

# A plain step is scheduled and compiled once, forward and backward, however long the window.
_traced_once = function(precompile=True, precompile_backward=True, allow_implicit=True)


class LstmLayer:
    """Gates in the order input, forget, candidate, output. `biases=2` counts parameters as PyTorch does."""

    def __init__(self, features: int, hidden: int, random: np.random.Generator, *, biases: int = 1) -> None:
        self.input_weight = uniform(random, hidden**-0.5, features, 4 * hidden)
        self.state_weight = uniform(random, hidden**-0.5, hidden, 4 * hidden)
        self.bias = parameter(np.zeros((biases, 4 * hidden)))

    def __call__(self, x: Tensor, kept: int = 1, *, input_gradient: bool = True) -> Tensor:
        """x [row, step, feature] -> the last `kept` states [row, kept, hidden]."""
        return lstm_states(x, self.input_weight, self.state_weight, self.bias.sum(0), kept, input_gradient)


def lstm_states(
    x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor, kept: int, input_gradient: bool
) -> Tensor:
    """As `LstmLayer`."""
    if FUSED.get():
        return lstm(x, input_weight.cat(bias.unsqueeze(0), state_weight), kept, input_gradient)
    weight, bias = input_weight.cat(state_weight).contiguous(), bias.contiguous()
    h, cell = (_zeros(x.shape[0], state_weight.shape[0]) for _ in range(2))
    states = []
    for now in _steps(x.permute(1, 0, 2), input_gradient):
        h, cell = _lstm_step(now, h, cell, weight, bias)
        states.append(h)
    return Tensor.stack(*states[-kept:], dim=1)


@_traced_once
def _lstm_step(x: Tensor, h: Tensor, cell: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    admit, forget, candidate, emit = linear(materialized(x.cat(h, dim=1)), weight, bias).chunk(4, dim=1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell


def gru_states(given: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[row, step, hidden], from the input's share of the reset, update and candidate gates [row, step, 3 hidden]."""
    if FUSED.get():
        return gru(given, weight, bias)
    weight, states = weight.contiguous(), [_zeros(given.shape[0], weight.shape[0])]
    for now in _steps(given.permute(1, 0, 2), True):
        states.append(_gru_step(now, states[-1], weight, bias))
    return Tensor.stack(*states[1:], dim=1)


@_traced_once
def _gru_step(given: Tensor, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    reset, update, candidate = given.chunk(3, dim=1)
    own_reset, own_update, own_candidate = linear(h, weight, bias).chunk(3, dim=1)
    candidate = (candidate + (reset + own_reset).sigmoid() * own_candidate).tanh()
    return candidate + (update + own_update).sigmoid() * (h - candidate)


class DiffusionGru:
    """A GRU whose linear maps read each node's own values and their sums over neighbours, in both directions.

    Inputs that all nodes share need no diffusion: they shift the biases, step by step.
    """

    def __init__(self, features: int, shared: int, hidden: int, random: np.random.Generator) -> None:
        bound = (3 * (features + hidden)) ** -0.5
        self.gates = uniform(random, bound, features + hidden, 3, 2 * hidden)  # [input, direction, update and reset]
        self.candidate = uniform(random, bound, features + hidden, 3, hidden)
        self.shared = uniform(random, bound, shared, 3 * hidden)
        self.bias = uniform(random, bound, 3 * hidden)

    def __call__(self, x: Tensor, shared: Tensor, diffuse: Diffuser) -> Tensor:
        """x [batch, node, step, feature] and shared [batch, step, feature] -> the last state [batch, node, hidden].

        x is data: it gets no gradient.
        """
        if FUSED.get() and self.gates.shape[0] <= MOST_FUSED_WIDTH:
            offset = linear(shared, self.shared, self.bias)
            gates, candidate = self.gates, self.candidate
            if diffuse.undirected:  # one sum with both weights takes a third less time
                gates, candidate = (w[:, :1].cat(w[:, 1:].sum(1, keepdim=True), dim=1) for w in (gates, candidate))
            return diffusion_gru(x, offset, gates, candidate, diffuse.matrices.own, diffuse.matrices.transposed)
        # A constant input carries the bias, which also keeps the shared inputs from being empty.
        shared = joined(Tensor.ones(*shared.shape[:2], 1), shared).permute(1, 0, 2)
        shared_weight = joined(self.bias.unsqueeze(1), self.shared.T).T.contiguous()
        h = _zeros(x.shape[1], x.shape[0], self.candidate.shape[-1])
        for now, known in zip(_steps(x.permute(2, 1, 0, 3), False), _steps(shared, False), strict=True):
            h = _diffusion_step(now, known, h, self.gates, self.candidate, shared_weight, diffuse)
        return h.permute(1, 0, 2)


@_traced_once
def _diffusion_step(
    x: Tensor, shared: Tensor, h: Tensor, gates: Tensor, candidate: Tensor, shared_weight: Tensor, diffuse: Diffuser
) -> Tensor:
    """x and h are [node, batch, feature]."""

    def convolve(state: Tensor, weight: Tensor) -> Tensor:
        own = materialized(x.cat(state, dim=2))
        basis = own.unsqueeze(0).cat(diffuse(own)).permute(1, 2, 3, 0).flatten(2)
        return linear(materialized(basis), weight.flatten(0, 1))

    offset, both = linear(shared, shared_weight), gates.shape[-1]
    update, reset = materialized((convolve(h, gates) + offset[:, :both]).sigmoid()).chunk(2, dim=2)
    return update * h + (1 - update) * (convolve(reset * h, candidate) + offset[:, both:]).tanh()


def _zeros(*shape: SupportsInt) -> Tensor:
    return constant(np.zeros([int(size) for size in shape], np.float32))


def _steps(x: Tensor, gradient: bool) -> list[Tensor]:
    """x[0], x[1] and so on. Indexing by a tensor compiles one kernel for all steps, but its gradient is costly."""
    x = x.contiguous()
    if gradient:
        return [materialized(x[step]) for step in range(x.shape[0])]
    x = x.detach()
    return [_row(x, constant(np.array(step))) for step in range(x.shape[0])]


@_traced_once
def _row(x: Tensor, index: Tensor) -> Tensor:
    return x[index]
