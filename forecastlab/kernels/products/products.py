"""Matrix products, Einstein sums and convolutions, each as one contraction."""

from collections.abc import Sequence

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.launching.strides import row_major_strides, strided
from forecastlab.kernels.products.contraction import contract
from forecastlab.kernels.products.tiling import Axis

Labels = Sequence[str | int]  # a name for each axis of a tensor


def einsum(a: Tensor, of_a: Labels, b: Tensor, of_b: Labels, of_result: Labels, bias: Tensor | None = None) -> Tensor:
    """Axes of one name run together, and one of size 1 is broadcast. The bias runs along the result's last axis."""
    sizes: dict[str | int, int] = {}
    for label, size in zip((*of_a, *of_b), (*a.max_shape, *b.max_shape), strict=True):
        if size != 1 and sizes.get(label, 1) not in (1, size):
            raise ValueError(f"Tensors of the shapes {a.shape} and {b.shape} cannot be multiplied.")
        sizes[label] = max(size, sizes.get(label, 1))
    shape = [sizes[label] for label in of_result]
    first, second = strided(a), strided(b)
    strides = [
        dict(zip(of_a, first.strides, strict=True)),
        dict(zip(of_b, second.strides, strict=True)),
        dict(zip(of_result, row_major_strides(shape), strict=True)),
        {} if bias is None else {of_result[-1]: 1},
    ]
    axes = [Axis(size, *(stride.get(label, 0) for stride in strides)) for label, size in sizes.items()]
    return contract(first.memory, second.memory, bias, axes, shape)


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """As NumPy's."""
    leading = range(-max(a.ndim, b.ndim), -2)  # named by their position from the end
    row, column = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    of_a = [*range(-a.ndim, -2), *row, "term"]
    of_b = [*range(-b.ndim, -2), "term", *column]
    return einsum(a, of_a, b, of_b, [*leading, *row, *column], bias)


def convolve(
    x: Tensor, weight: Tensor, groups: int, stride: Sequence[int], dilation: Sequence[int], bias: Tensor | None
) -> Tensor:
    """x [example, channel, *position] with weight [output, channel / groups, *tap], without padding."""
    (examples, _, *lengths), (outputs, channels, *taps) = x.max_shape, weight.max_shape
    positions = _positions(lengths, taps, stride, dilation)
    shape, in_group = (examples, outputs, *positions), outputs // groups
    (x_memory, x_strides), (w_memory, w_strides) = strided(x), strided(weight)
    y_strides = row_major_strides(shape)
    axes = [
        Axis(examples, x_strides[0], 0, y_strides[0]),
        Axis(groups, channels * x_strides[1], in_group * w_strides[0], in_group * y_strides[1], in_group),
        Axis(in_group, 0, w_strides[0], y_strides[1], 1),
        Axis(channels, x_strides[1], w_strides[1], 0),
    ]
    for index in range(len(taps)):
        along = x_strides[2 + index]
        axes.append(Axis(positions[index], along * stride[index], 0, y_strides[2 + index]))
        axes.append(Axis(taps[index], along * dilation[index], w_strides[2 + index], 0))
    return contract(x_memory, w_memory, bias, axes, shape)


def windows(x: Tensor, taps: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Tensor:
    """x [example, ..., *length] -> [example, ..., *position, *tap]: a product with 1, whose gradient adds them up."""
    leading, (memory, strides) = x.ndim - len(taps), strided(x)
    positions = _positions(x.max_shape[leading:], taps, stride, dilation)
    # In memory the taps come before the positions, so that a sum or a maximum over them runs on whole vectors.
    shape = (*x.max_shape[:leading], *taps, *positions)
    steps = [along * step for by in (dilation, stride) for along, step in zip(strides[leading:], by, strict=True)]
    axes = map(Axis, shape, [*strides[:leading], *steps], [0] * len(shape), row_major_strides(shape))
    copied = contract(memory, stored(np.ones(1)), None, list(axes), shape)
    return copied.permute(*range(leading), *range(x.ndim, len(shape)), *range(leading, x.ndim))


def _positions(
    lengths: Sequence[int], taps: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> list[int]:
    """How many windows fit along each axis."""
    along = zip(lengths, taps, stride, dilation, strict=True)
    return [(length - (tap - 1) * gap - 1) // step + 1 for length, tap, step, gap in along]
