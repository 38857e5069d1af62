"""Sparse sums over neighbours: in UOps, which run on every tinygrad device, and as a fused kernel."""

from functools import partial
from math import gcd
from typing import NamedTuple

from tinygrad import Device, Tensor, UOp, dtypes
from tinygrad.dtype import AddrSpace
from tinygrad.helpers import ceildiv
from tinygrad.uop.ops import AxisType, KernelInfo

from forecastlab.kernels.launching.launch import FUSED, Gradient, launch
from forecastlab.kernels.launching.strides import row_major

THREADS_IN_BLOCK = 128  # on a GPU
_GPU_COLUMNS, _CPU_COLUMNS = 4, 8  # the most that one thread sums


class CsrMatrices(NamedTuple):
    """Square sparse matrices in compressed sparse row form, one matrix's rows after another's."""

    start: Tensor  # [matrix * node + 1]
    neighbour: Tensor  # [entry]
    weight: Tensor  # [entry]


class WithTransposes(NamedTuple):
    """A gradient needs the transposed matrices.

    The plain kernel's gradient sees only that kernel's arguments, and a CUDA graph refuses an argument that its kernel
    does not read. So `both` holds the matrices and then their transposes in one set of tensors.
    """

    own: CsrMatrices
    transposed: CsrMatrices
    both: CsrMatrices


def neighbour_sums(x: Tensor, matrices: WithTransposes) -> Tensor:
    """[matrix, example, node, column]: each matrix times x [example, node, column]."""
    count = (matrices.own.start.max_shape[0] - 1) // x.max_shape[1]
    if FUSED.get():
        return _fused((count, *x.max_shape), x, matrices.own, partial(_fused_gradient, matrices.transposed))
    return Tensor.empty(count, *x.shape).custom_kernel(row_major(x), *matrices.both, fxn=_kernel, grad_fxn=_gradient)[0]


def _fused(shape: tuple[int, ...], x: Tensor, matrices: CsrMatrices, gradient: Gradient | None = None) -> Tensor:
    sizes = dict(zip(("MATRICES", "EXAMPLES", "NODES", "COLUMNS"), shape, strict=True))
    sizes["GIVEN_PLANES"] = x.max_numel() // (sizes["NODES"] * sizes["COLUMNS"])
    work = 4 * matrices.weight.max_numel() * sizes["EXAMPLES"] * sizes["COLUMNS"]
    return launch("neighbour_sums", [Tensor.empty(*shape)], [x, *matrices], sizes, work, gradient)[0]


def _fused_gradient(transposed: CsrMatrices, dy: Tensor, *_: list[Tensor]) -> list[Tensor | None]:
    return [_fused(dy.max_shape, dy, transposed).sum(0), None, None, None]


def _gradient(dy: UOp, call: UOp) -> tuple[UOp | None, ...]:
    arguments = [row_major(Tensor(dy)), *map(Tensor, call.src[-3:])]
    dx = Tensor.empty(*dy.shape).custom_kernel(*arguments, fxn=partial(_kernel, transposed=True))[0].sum(0)
    return None, dx.reshape(call.src[2].shape).uop, None, None, None


def _kernel(out: UOp, x: UOp, start: UOp, neighbour: UOp, weight: UOp, transposed: bool = False) -> UOp:
    """x is one array for all matrices, or one for each. A thread sums a few neighbouring columns of one row."""
    matrices, examples, nodes, columns = map(int, out.shape)
    on_gpu = Device.DEFAULT != "CPU"
    width = gcd(columns, _GPU_COLUMNS if on_gpu else _CPU_COLUMNS)
    threads = matrices * examples * nodes * columns // width
    if on_gpu:  # neighbouring threads read neighbouring memory, and spare ones repeat the last one's work
        ranges = [UOp.range(ceildiv(threads, THREADS_IN_BLOCK), 0), UOp.range(THREADS_IN_BLOCK, 1, AxisType.LOCAL)]
        place = (ranges[0] * THREADS_IN_BLOCK + ranges[1]).minimum(threads - 1) * width
    else:
        ranges = [UOp.range(threads, 0)]
        place = ranges[0] * width
    plane, column = place // (nodes * columns), place % columns  # a plane is one matrix and example
    row = (plane // examples + matrices * transposed) * nodes + place // columns % nodes
    given = plane % (x.max_numel() // (nodes * columns))
    end = start[row + 1]
    position = UOp.placeholder((1,), dtypes.int, 0, AddrSpace.REG).after(*ranges)[0].set(start[row])
    totals = UOp.placeholder((width,), dtypes.float, 1, AddrSpace.REG).after(*ranges)
    totals = totals.after(*(totals[lane].store(0.0) for lane in range(width)))
    # A range cannot end at a loaded value, so this is a do-while, whose first pass an empty row masks out.
    loop = UOp.loop(2)
    entry = position.after(loop)[0].load()
    first = (given * nodes + neighbour[entry].load().cast(place.dtype)) * columns + column
    terms = [(entry < end).where(weight[entry] * x.flatten()[first + lane], 0.0) for lane in range(width)]
    added = UOp.group(*(totals[lane].store(totals.after(loop)[lane] + term) for lane, term in enumerate(terms)))
    totals = totals.after(position.after(added)[0].store(entry + 1).end(loop, entry + 1 < end))
    stores = (out.flatten()[place + lane].store(totals[lane]) for lane in range(width))
    return UOp.group(*stores).end(*ranges).sink(arg=KernelInfo(name="neighbour_sums", opts_to_apply=()))
