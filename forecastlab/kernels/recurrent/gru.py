"""The fused GRU: the whole sequence in one kernel, and its gradient in another."""

from functools import partial

from tinygrad import Tensor

from forecastlab.kernels.launching.launch import launch
from forecastlab.kernels.products.products import einsum

_BLOCK = 24  # rows; whole tiles on every CPU


def gru(given: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The states [row, step, hidden], from the input's share of the gates [row, step, 3 hidden].

    `weight` [hidden, 3 hidden] and `bias` give the state's share.
    """
    (rows, steps, _), hidden = given.max_shape, weight.max_shape[0]
    sizes = {"ROWS": rows, "STEPS": steps, "HIDDEN": hidden, "BLOCK": min(_BLOCK, rows)}
    outputs = [Tensor.empty(rows, steps, hidden), Tensor.empty(*given.shape)]
    work = given.max_numel() * (hidden + 16)
    return launch("gru_forward", outputs, [given, weight, bias], sizes, work, partial(_gradient, sizes, work))[0]


def _gradient(
    sizes: dict[str, int], work: int, dstates: Tensor, outputs: list[Tensor], inputs: list[Tensor]
) -> list[Tensor]:
    (states, recurrent), (given, weight, _) = outputs, inputs
    empty = [Tensor.empty(*given.shape), Tensor.empty(*given.shape), Tensor.empty(2, sizes["ROWS"], sizes["HIDDEN"])]
    dgiven, drecurrent, _ = launch("gru_backward", empty, [dstates, states, recurrent, given, weight], sizes, work)
    before = states.pad((None, (1, -1), None))
    return [dgiven, einsum(before, "rsh", drecurrent, "rsg", "hg"), drecurrent.sum((0, 1))]
