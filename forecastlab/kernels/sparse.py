"""Sparse sums over neighbours, in UOps, so that they run on every tinygrad device."""

from functools import partial
from math import gcd
from typing import NamedTuple

from tinygrad import Tensor, UOp, dtypes
from tinygrad.dtype import AddrSpace
from tinygrad.uop.ops import KernelInfo


class Rows(NamedTuple):
    """Square sparse matrices in compressed rows, one matrix's rows after another's."""

    start: Tensor  # [matrix * node + 1]
    neighbour: Tensor  # [entry]
    weight: Tensor  # [entry]


def neighbour_sums(x: Tensor, matrices: Rows, transposed: Rows) -> Tensor:
    """[matrix, node, column]: each matrix times x [node, column]."""
    count = (matrices.start.shape[0] - 1) // x.shape[0]
    return _multiply(Tensor.empty(count, *x.shape), x.unsqueeze(0), matrices, partial(_gradient, transposed))


def _gradient(transposed: Rows, dy: UOp, call: UOp) -> tuple[UOp | None, ...]:
    dx = _multiply(Tensor.empty(*dy.shape), Tensor(dy), transposed, None).sum(0, keepdim=True)
    return None, dx.uop, None, None, None


def _multiply(out: Tensor, x: Tensor, matrices: Rows, gradient: partial | None) -> Tensor:
    return out.custom_kernel(x.contiguous(), *matrices, fxn=_kernel, grad_fxn=gradient)[0]


def _kernel(out: UOp, x: UOp, start: UOp, neighbour: UOp, weight: UOp) -> UOp:
    """x is [1 or matrix, node, column]. A thread sums a few neighbouring columns of one row."""
    matrices, nodes, columns = map(int, out.shape)
    width = gcd(columns, 8)
    row, block = UOp.range(matrices * nodes, 0), UOp.range(columns // width, 1)
    end = start[row + 1]
    position = UOp.placeholder((1,), dtypes.int, 0, AddrSpace.REG).after(row, block)[0].set(start[row])
    totals = UOp.placeholder((width,), dtypes.float, 1, AddrSpace.REG).after(row, block)
    totals = totals.after(*(totals[lane].store(0.0) for lane in range(width)))
    # A range cannot end at a loaded value, so this is a do-while, whose first pass an empty row masks out.
    loop = UOp.loop(2)
    entry = position.after(loop)[0].load()
    source = neighbour[entry].load() + ((row // nodes * nodes).cast(dtypes.int) if x.shape[0] > 1 else 0)
    first = source.cast(row.dtype) * columns + block * width
    terms = [(entry < end).where(weight[entry] * x.flatten()[first + lane], 0.0) for lane in range(width)]
    added = UOp.group(*(totals[lane].store(totals.after(loop)[lane] + term) for lane, term in enumerate(terms)))
    totals = totals.after(position.after(added)[0].store(entry + 1).end(loop, entry + 1 < end))
    stores = (out.flatten()[row * columns + block * width + lane].store(totals[lane]) for lane in range(width))
    return UOp.group(*stores).end(row, block).sink(arg=KernelInfo(name="neighbour_sums", opts_to_apply=()))
