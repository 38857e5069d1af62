"""The fused layers of `nn.pretrained.packed`. They take no gradients, and leave the rows after the last token unset."""

from typing import NamedTuple

import numpy as np
from tinygrad import Tensor
from tinygrad.helpers import round_up

from forecastlab.kernels.launching.launch import MOST_LANES, THREADS, launch
from forecastlab.kernels.launching.memory import constant

PANEL = 64  # outputs whose weights are stored together: a whole number of tiles on every CPU
_BLOCK = 384  # rows in one task, a whole number of tiles. Each task reads a panel from memory once
_PAIRED = "IDLE_ADDERS"  # C code: whether packed_dense.c trades multiplications for additions


class PackedWeights(NamedTuple):
    """A matrix as the kernels read it. Its outputs are padded with zeros to whole panels."""

    panels: Tensor  # [panel, input, PANEL]: each output's weights over their root mean square
    scales: Tensor  # [padded output]: that root mean square
    pairs: Tensor  # [padded output]: as packed_dense.c defines them
    outputs: int

    @staticmethod
    def of(weight: np.ndarray) -> "PackedWeights":
        """weight [output, input]"""
        outputs, inputs = weight.shape
        padded = round_up(outputs, PANEL)
        panels = np.zeros((padded // PANEL, inputs, PANEL), np.float32)
        scales, pairs = np.zeros((2, len(panels), PANEL))
        for index, panel in enumerate(panels):  # one at a time, so that it stays in the cache
            given = weight[index * PANEL : (index + 1) * PANEL]
            panel[:, : len(given)] = given.T
            scales[index] = scale = np.sqrt(np.einsum("io,io->o", panel, panel) / inputs)
            panel /= np.where(scale > 0, scale, 1)
            pairs[index] = (panel[0:-2:3] * panel[1:-1:3]).sum(axis=0, dtype=np.float64)
        return PackedWeights(constant(panels), constant(scales.ravel()), constant(pairs.ravel()), outputs)


def packed_dense(
    x: Tensor,
    weights: PackedWeights,
    count: Tensor,
    *,
    eps: float | None,
    bias: Tensor | None,
    relu: bool,
    residual: Tensor | None,
    sparse: bool,
) -> Tensor:
    """x [row, input] -> [row, output]"""
    (rows, inputs), outputs = map(int, x.shape), weights.outputs
    sizes: dict[str, float | str] = {"INPUTS": inputs, "OUTPUTS": outputs, "PANEL": PANEL, "BLOCK": _BLOCK}
    sizes |= {"RELU": relu, "BIASED": bias is not None, "RESIDUAL": residual is not None}
    y = Tensor.empty(rows, outputs)
    given = [x, weights.panels, weights.scales, _or_unused(bias), _or_unused(residual), count]
    work = rows * inputs * outputs
    if sparse and eps is None:
        return launch("packed_sparse", [y, Tensor.empty(rows, inputs, 2), Tensor.empty(rows)], given, sizes, work)[0]
    sizes |= {"NORMED": eps is not None, "EPS": eps or 0.0, "PAIRED": _PAIRED}
    scratch = [Tensor.empty(round_up(rows, _BLOCK), inputs), Tensor.empty(rows, 2)]
    return launch("packed_dense", [y, *scratch], [*given, weights.pairs], sizes, work)[0]


def packed_attention(
    qkv: Tensor, heads: int, order: Tensor, starts: Tensor, count: Tensor, turns: Tensor | None, bias: Tensor | None
) -> Tensor:
    """qkv [row, 3 * width] -> [row, width], within each of `count` sets."""
    rows, width = int(qkv.shape[0]), int(qkv.shape[1]) // 3
    scratch = rows * (MOST_LANES + 2 * width // heads)
    sizes = {"HEADS": heads, "SIZE": width // heads, "SCRATCH": scratch}
    sizes |= {"ROTATED": turns is not None, "BIASED": bias is not None}
    outputs = [Tensor.empty(rows, width), Tensor.empty(THREADS.get() * scratch)]
    given = [qkv, order, starts, count, _or_unused(turns), _or_unused(bias)]
    return launch("packed_attention", outputs, given, sizes, 2 * rows * width * MOST_LANES)[0]


def _or_unused(tensor: Tensor | None) -> Tensor:
    return Tensor.empty(1) if tensor is None else tensor
