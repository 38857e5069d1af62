"""The fused batch norm of training."""

from functools import partial
from math import prod

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.launch import launch
from forecastlab.kernels.launching.strides import strided


def batch_norm(x: Tensor, scale: Tensor, shift: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """x [example, channel, ...] normalised, and its mean and variance [2, channel], which take no gradient."""
    order = np.argsort([-stride for stride in strided(x).strides], kind="stable").tolist()  # as x lies in memory
    x, at = x.permute(order), order.index(1)
    sizes = {"OUTER": prod(x.max_shape[:at]), "CHANNELS": x.max_shape[at], "INNER": prod(x.max_shape[at + 1 :])}
    constants = sizes | {"EPS": float(eps)}
    outputs = [Tensor.empty(*x.shape), Tensor.empty(2, x.shape[at])]
    work = 32 * x.max_numel()  # moving a number twice takes as long as that many multiply-adds
    y, moments = launch(
        "batch_norm_forward", outputs, [x, scale, shift], constants, work, partial(_gradient, constants, work)
    )
    return y.permute(np.argsort(order).tolist()), moments.detach()


def _gradient(
    constants: dict[str, float], work: int, dy: Tensor, outputs: list[Tensor], inputs: list[Tensor]
) -> list[Tensor]:
    empty = [Tensor.empty(*tensor.shape) for tensor in inputs]
    return launch("batch_norm_backward", empty, [dy, inputs[0], outputs[1], inputs[1]], constants, work)
