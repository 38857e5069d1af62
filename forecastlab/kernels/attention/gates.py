"""Fused gated residuals: every channel's gate, and the softmax that mixes them, in one kernel."""

from functools import partial

from tinygrad import Tensor
from tinygrad.helpers import ceildiv

from forecastlab.kernels.launching.launch import MOST_LANES, THREADS, launch

_TILE_ROWS = 4 * MOST_LANES
_TASKS = 8  # the backward pass is split into about this many, each with its own partial gradient


def gates(x: Tensor, weight: Tensor, scorer: Tensor | None, key: Tensor, dropout: float, eps: float) -> Tensor:
    """x [row, channel, input] and weight [channel, :, width], laid out as in gates.h -> [row, width].

    Inputs narrower than the gate are data: they pass an ELU in place of a ReLU, and get no gradient.
    """
    (rows, channels, inputs), width = map(int, x.shape), int(weight.shape[-1])
    sizes: dict[str, float] = {
        "ROWS": rows,
        "CHANNELS": channels,
        "INPUTS": inputs,
        "WIDTH": width,
        "ELU": inputs != width,
        "EPS": eps,
        "DROPPED_BELOW": round(dropout * 2**24),
        "KEPT_GAIN": 1 / (1 - dropout),
        "SCRATCH": _TILE_ROWS * (10 * width + 12),  # floats that hold a Trace
    }
    outputs = [Tensor.empty(rows, width), Tensor.empty(2, rows), _scratch(sizes)]
    given = [x, weight, Tensor.empty(1) if scorer is None else scorer, key]
    return launch("gates_forward", outputs, given, sizes, rows * int(weight.numel()), partial(_gradient, sizes))[0]


def _gradient(sizes: dict[str, float], dy: Tensor, outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
    x, weight, *_ = inputs
    (rows, channels, given), width = map(int, x.shape), int(weight.shape[-1])
    parts = min(ceildiv(_TASKS, channels), ceildiv(rows, _TILE_ROWS))
    empty = [
        Tensor.empty(*(x.shape if given == width else (1,))),
        Tensor.empty(*weight.shape),
        Tensor.empty(width + 1),
        Tensor.empty(parts, *weight.shape),
        Tensor.empty(parts, channels, width + 1),
        _scratch(sizes),
    ]
    work = 3 * rows * int(weight.numel())
    dx, dweight, dscorer, *_ = launch(
        "gates_backward", empty, [dy, *outputs[:2], *inputs], sizes | {"PARTS": parts}, work
    )
    return [dx if given == width else None, dweight, dscorer if channels > 1 else None, None]


def _scratch(sizes: dict[str, float]) -> Tensor:
    return Tensor.empty(THREADS.get() * int(sizes["SCRATCH"]))
