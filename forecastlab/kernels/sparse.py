"""Sparse sums over neighbours, in UOps, so that they run on every tinygrad device."""

from math import gcd
from typing import NamedTuple

from tinygrad import Tensor, UOp, dtypes
from tinygrad.dtype import AddrSpace
from tinygrad.uop.ops import KernelInfo


class CsrMatrices(NamedTuple):
    """Square sparse matrices in compressed sparse row form, one matrix's rows after another's."""

    start: Tensor  # [matrix * node + 1]
    neighbour: Tensor  # [entry]
    weight: Tensor  # [entry]


def neighbour_sums(x: Tensor, matrices: CsrMatrices, transposed: CsrMatrices) -> Tensor:
    """[matrix, node, column]: each matrix times x [node, column]."""
    count = (matrices.start.shape[0] - 1) // x.shape[0]
    # The kernel never reads the transposed matrices. They are passed because its gradient sees only its arguments.
    arguments = [x.unsqueeze(0).contiguous(), *matrices, *transposed]
    return Tensor.empty(count, *x.shape).custom_kernel(*arguments, fxn=_kernel, grad_fxn=_gradient)[0]


def _gradient(dy: UOp, call: UOp) -> tuple[UOp | None, ...]:
    arguments = [Tensor(dy).contiguous(), *map(Tensor, call.src[-3:])]
    dx = Tensor.empty(*dy.shape).custom_kernel(*arguments, fxn=_kernel)[0].sum(0, keepdim=True)
    return None, dx.uop, *[None] * 6


def _kernel(out: UOp, x: UOp, start: UOp, neighbour: UOp, weight: UOp, *_: UOp) -> UOp:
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
