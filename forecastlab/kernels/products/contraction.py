"""Sums of products of two strided tensors. Matrix products, convolutions and their gradients are all of this form."""

from collections.abc import Sequence
from functools import partial
from math import prod

from tinygrad import Tensor

from forecastlab.kernels.launching.launch import launch
from forecastlab.kernels.launching.strides import row_major
from forecastlab.kernels.products.tiling import Axis, best_tiling


def contract(a: Tensor, b: Tensor, bias: Tensor | None, axes: Sequence[Axis], shape: Sequence[int]) -> Tensor:
    """c of that shape: the bias, plus a * b summed over the axes that c lacks. All are in row-major order.

    Windows of `a` may overlap, as in a convolution, but not along the first axis.
    """
    tiling = best_tiling(axes, prod(shape))
    inputs = [*((b, a) if tiling.swapped else (a, b)), Tensor.empty(1) if bias is None else bias]
    outputs = [Tensor.empty(*shape), Tensor.empty(tiling.parts * prod(shape) if tiling.parts > 1 else 1)]
    constants = tiling.constants() | {"BIASED": bias is not None, "RESULTS": prod(shape)}
    gradient = partial(_gradient, axes, tiling.swapped, bias is not None)
    return launch("contraction", outputs, inputs, constants, prod(axis.size for axis in axes), gradient)[0]


def _gradient(
    axes: Sequence[Axis], swapped: bool, biased: bool, dc: Tensor, _: list[Tensor], inputs: list[Tensor]
) -> list[Tensor | None]:
    a, b = (inputs[1], inputs[0]) if swapped else inputs[:2]
    dc = row_major(dc)
    da = contract(dc, b, None, [Axis(axis.size, axis.c, axis.b, axis.a) for axis in axes], a.max_shape)
    db = contract(dc, a, None, [Axis(axis.size, axis.c, axis.a, axis.b) for axis in axes], b.max_shape)
    dbias = None
    if biased:
        of_c = sorted((axis for axis in axes if axis.c), key=lambda axis: -axis.c)
        summed = [index for index, axis in enumerate(of_c) if not axis.bias]
        dbias = dc.reshape([axis.size for axis in of_c]).sum(summed)
    return [*((db, da) if swapped else (da, db)), dbias]
