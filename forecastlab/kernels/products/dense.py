"""The fused dense layer: a register-blocked product with its bias and ReLU."""

from functools import partial
from math import prod

from tinygrad import Tensor

from forecastlab.kernels.launching.launch import launch


def dense(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool = False) -> Tensor:
    """x [..., input] with weight [input, output]; or x [group, ..., input] with weight [group, input, output]."""
    sizes = _sizes(x, weight) | {"RELU": relu, "BIASED": bias is not None, "TRANSPOSED": False}
    y = Tensor.empty(*x.shape[:-1], weight.shape[-1])
    inputs = [x, weight, Tensor.empty(1) if bias is None else bias]
    return launch("dense_forward", [y], inputs, sizes, _work(x, weight), partial(_gradient, relu, bias is not None))[0]


def _gradient(relu: bool, biased: bool, dy: Tensor, outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
    x, weight, bias = inputs
    dy, sizes, work = dy.contiguous(), _sizes(x, weight), _work(x, weight)
    empty = [
        Tensor.empty(*weight.shape),
        Tensor.empty(*(bias.shape if biased else (sizes["GROUPS"], sizes["OUTPUTS"]))),
        Tensor.empty(*(dy.shape if relu else (1,))),
    ]
    y = outputs[0] if relu else Tensor.empty(1)
    dweight, dbias, dz = launch("dense_backward", empty, [dy, x, y], sizes | {"RELU": relu}, work)
    back = sizes | {"INPUTS": sizes["OUTPUTS"], "OUTPUTS": sizes["INPUTS"], "RELU": 0, "BIASED": 0, "TRANSPOSED": 1}
    dx = launch("dense_forward", [Tensor.empty(*x.shape)], [dz if relu else dy, weight, Tensor.empty(1)], back, work)[0]
    return [dx, dweight, dbias if biased else None]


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
