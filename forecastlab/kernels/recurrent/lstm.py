"""The fused LSTM: the whole sequence in one kernel, and its gradient in another."""

from functools import partial

from tinygrad import Tensor
from tinygrad.helpers import ceildiv

from forecastlab.kernels.launching.launch import MOST_LANES, THREADS, launch

_TILE_ROWS = 4 * MOST_LANES
_MOST_PARTS = 32


def lstm(x: Tensor, weight: Tensor, kept: int, input_gradient: bool) -> Tensor:
    """x [row, step, feature], weight [feature + 1 + hidden, 4 hidden] -> the last states [row, kept, hidden]."""
    rows, steps, features = map(int, x.shape)
    hidden = int(weight.shape[1]) // 4
    sizes = {"ROWS": rows, "STEPS": steps, "FEATURES": features, "HIDDEN": hidden, "KEPT": kept}
    sizes["PARTS"] = min(_MOST_PARTS, ceildiv(rows, _TILE_ROWS))
    sizes["SCRATCH"] = _TILE_ROWS * (steps + 1) * (2 * features + 1 + 7 * hidden)  # floats that hold a Trace
    outputs = [Tensor.empty(rows, kept, hidden), _scratch(sizes)]
    gradient = partial(_gradient, sizes, input_gradient)
    return launch("lstm_forward", outputs, [x, weight], sizes, _work(sizes), gradient)[0]


def _gradient(
    sizes: dict[str, int], input_gradient: bool, dstates: Tensor, _: list[Tensor], inputs: list[Tensor]
) -> list[Tensor | None]:
    x, weight = inputs
    outputs = [
        Tensor.empty(*(x.shape if input_gradient else (1,))),
        Tensor.empty(*weight.shape),
        Tensor.empty(sizes["PARTS"], *weight.shape),
        _scratch(sizes),
    ]
    constants = sizes | {"INPUT_GRADIENT": input_gradient}
    dx, dweight, *_ = launch("lstm_backward", outputs, [dstates, x, weight], constants, 3 * _work(sizes))
    return [dx if input_gradient else None, dweight]


def _scratch(sizes: dict[str, int]) -> Tensor:
    return Tensor.empty(THREADS.get() * sizes["SCRATCH"])


def _work(sizes: dict[str, int]) -> int:
    if sizes["PARTS"] == 1:
        return 0  # a single task gains nothing from threads
    return sizes["ROWS"] * sizes["STEPS"] * 4 * sizes["HIDDEN"] * (sizes["FEATURES"] + sizes["HIDDEN"] + 16)
