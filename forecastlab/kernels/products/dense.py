"""The fused dense layer: a register-blocked product with its bias and ReLU."""

from functools import partial
from math import prod

import numpy as np
from tinygrad import Tensor
from tinygrad.helpers import ALLOW_DEVICE_USAGE

from forecastlab.kernels.launching.launch import Gradient, launch
from forecastlab.kernels.launching.memory import constant

_MOST_SMALL_WORK = 2e7  # multiply-adds; smaller layers share one kernel, whatever their sizes


def dense(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool = False) -> Tensor:
    """x [..., input] with weight [input, output]; or x [group, ..., input] with weight [group, input, output]."""
    sizes = _sizes(x, weight) | {"RELU": relu, "BIASED": bias is not None, "TRANSPOSED": False}
    y = Tensor.empty(*x.shape[:-1], weight.shape[-1])
    inputs = [x, weight, Tensor.empty(1) if bias is None else bias]
    return _launch("dense_forward", [y], inputs, sizes, _work(x, weight), partial(_gradient, relu, bias is not None))[0]


def _gradient(relu: bool, biased: bool, dy: Tensor, outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
    x, weight, bias, *sizes_input = inputs
    dy, sizes, work = dy.contiguous(), _sizes(x, weight), _work(x, weight)
    empty = [
        Tensor.empty(*weight.shape),
        Tensor.empty(*(bias.shape if biased else (sizes["GROUPS"], sizes["OUTPUTS"]))),
        Tensor.empty(*(dy.shape if relu else (1,))),
    ]
    y = outputs[0] if relu else Tensor.empty(1)
    dweight, dbias, dz = _launch("dense_backward", empty, [dy, x, y], sizes | {"RELU": relu}, work)
    back = sizes | {"INPUTS": sizes["OUTPUTS"], "OUTPUTS": sizes["INPUTS"], "RELU": 0, "BIASED": 0, "TRANSPOSED": 1}
    before_relu = dz if relu else dy
    (dx,) = _launch("dense_forward", [Tensor.empty(*x.shape)], [before_relu, weight, Tensor.empty(1)], back, work)
    return [dx, dweight, dbias if biased else None, *[None] * len(sizes_input)]


def _launch(
    name: str,
    outputs: list[Tensor],
    inputs: list[Tensor],
    sizes: dict[str, int],
    work: int,
    gradient: Gradient | None = None,
) -> list[Tensor]:
    """Compiling a small layer for its own sizes would take longer than all its runs, so small ones share a kernel."""
    if work >= _MOST_SMALL_WORK or not ALLOW_DEVICE_USAGE:  # tinygrad's `@function` allows no new constant
        return launch(name, outputs, inputs, sizes, work, gradient)
    in_order = constant(np.array(list(sizes.values())))  # that of Sizes in the kernel
    return launch(f"small_{name}", outputs, [*inputs, in_order], {}, gradient=gradient)


def _sizes(x: Tensor, weight: Tensor) -> dict[str, int]:
    *groups, inputs, outputs = map(int, weight.shape)
    return {
        "GROUPS": prod(groups),
        "ROWS": int(x.numel()) // inputs // prod(groups),
        "INPUTS": inputs,
        "OUTPUTS": outputs,
    }


def _work(x: Tensor, weight: Tensor) -> int:
    return int(x.numel() * weight.shape[-1])
