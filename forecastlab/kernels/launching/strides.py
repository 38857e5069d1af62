"""See through reshapes and transposes, so that a kernel reads a tensor's values where they lie."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, SupportsInt

import numpy as np
from tinygrad import Tensor, UOp
from tinygrad.uop.ops import Ops


class Strided(NamedTuple):
    """A tensor as a view of `memory`, whose values are in row-major order."""

    memory: Tensor
    strides: tuple[int, ...]  # in values; 0 along an axis of size 1


def strided(tensor: Tensor) -> Strided:
    base, layout = _layout(tensor.uop)
    strides = tuple(stride if size > 1 else 0 for size, stride in zip(layout.shape, layout.strides, strict=True))
    return Strided(Tensor(base).contiguous(), strides)


def row_major(tensor: Tensor) -> Tensor:
    """Its values in row-major order, in any shape. Unlike `contiguous`, it never copies what is in that order."""
    base, layout = _layout(tensor.uop)
    return (Tensor(base) if layout.flags.c_contiguous else tensor).contiguous()


def row_major_strides(shape: Sequence[SupportsInt]) -> tuple[int, ...]:
    sizes = [int(size) for size in shape]
    return tuple(prod(sizes[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(sizes))


def _reshaped_view(layout: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Raises where that would take a copy."""
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        return layout.reshape(shape, copy=False)
    view = layout.view()
    view.shape = shape
    return view


def _layout(node: UOp) -> tuple[UOp, np.ndarray]:
    """What the node is a view of, and an array of bytes that is laid out alike. Its memory is never touched."""
    # A parameter is itself a reshaped buffer, and its gradient would be lost by looking past it.
    if node.op in (Ops.RESHAPE, Ops.PERMUTE) and not node.has_buffer_identity():
        base, layout = _layout(node.src[0])
        if node.op is Ops.PERMUTE:
            return base, layout.transpose(node.marg)
        try:
            return base, _reshaped_view(layout, node.marg)
        except (ValueError, AttributeError):  # no strides describe it, so what is reshaped must be copied
            base = node.src[0]
            return base, np.empty(node.marg, np.uint8)
    return node, np.empty([int(size) for size in node.shape], np.uint8)
