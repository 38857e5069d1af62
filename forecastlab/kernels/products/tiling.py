"""How contraction.c runs a sum of products: which axes are its rows and its columns, and in what blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from tinygrad.helpers import ceildiv, round_up

from forecastlab.kernels.launching.launch import MOST_LANES

_LANES = 8  # assumed in estimates, so that every CPU gets the same tiling
_PIECE = 4 * MOST_LANES  # of a long run of columns
_MOST_COLUMNS, _MOST_ROWS, _MOST_TERMS = 128, 384, 256  # in a block
_FEWEST_TASKS = 8  # a long sum with fewer blocks of results is split, so that threads can share it
_FEWEST_BLOCKS_IN_PART = 4


class Axis(NamedTuple):
    """One loop of `c += a * b`: its length, and its stride in each tensor, which is 0 if that one lacks it."""

    size: int
    a: int
    b: int
    c: int
    bias: int = 0


_NO_AXIS = Axis(1, 0, 0, 0)


@dataclass(frozen=True)
class Tiling:
    """c[group, row, column] = the sum of a[group, row, term] * b[group, term, column]; each index joins some axes.

    The innermost axis of the columns is a run. A block of columns is several whole runs, or a piece of one.
    """

    groups: list[Axis]
    rows: list[Axis]
    columns: list[Axis]
    terms: list[Axis]
    swapped: bool  # a and b have changed places
    adds: bool  # places in c overlap or leave gaps, so results are added to zeros

    @property
    def run(self) -> Axis:
        return self.columns[-1]

    @property
    def piece(self) -> int:
        return self.run.size if self.run.size <= _MOST_COLUMNS else _PIECE

    @property
    def runs_in_block(self) -> int:
        """As many as leave the fewest lanes empty."""
        if self.piece < self.run.size:
            return 1
        counts = range(1, min(_size(self.columns[:-1]), _MOST_COLUMNS // self.piece) + 1)
        return max(counts, key=lambda count: (count * self.piece / round_up(count * self.piece, MOST_LANES), count))

    @property
    def parts(self) -> int:
        """Into which the terms are split."""
        blocks = ceildiv(_size(self.rows), _MOST_ROWS) * ceildiv(_size(self.columns), _MOST_COLUMNS)
        most = _size(self.terms) // (_FEWEST_BLOCKS_IN_PART * _MOST_TERMS)
        return 1 if self.adds else max(1, min(most, _FEWEST_TASKS // (_size(self.groups) * blocks)))

    @property
    def transposes(self) -> bool:
        """Whether b is copied in transposed squares, because it is in order along the terms and not the columns."""
        along_columns = self.run.b == 1 and self.run.size >= _LANES // 2
        return not along_columns and self.terms[-1].b == 1 and self.terms[-1].size >= _LANES

    def cycles(self) -> float:
        """A rough estimate for one group."""
        rows, columns, terms = _size(self.rows), _size(self.columns), _size(self.terms)
        vectors = ceildiv(columns, _LANES)
        independent_sums = min(rows, 6) * min(vectors, 2)
        multiplying = rows * vectors * terms * max(0.5, 4 / independent_sums)

        def moving(stride: int) -> float:
            return 1.5 / min(self.run.size, _LANES) if stride == 1 else 1.5

        copying = columns * terms * ceildiv(rows, _MOST_ROWS) * (0.5 if self.transposes else moving(self.run.b))
        writing = rows * columns * ceildiv(terms, _MOST_TERMS) * moving(self.run.c)
        return multiplying + copying + writing

    def constants(self) -> dict[str, int | str]:
        indices = {"GROUP": self.groups, "ROW": self.rows, "RUN": self.columns[:-1], "TERM": self.terms}
        constants: dict[str, int | str] = {f"{name}S": _size(axes) for name, axes in indices.items()}
        for tensor in ("a", "b", "c", "bias"):
            constants[f"{tensor.upper()}_STEP"] = getattr(self.run, tensor)
            for name, axes in indices.items():
                constants[f"{tensor.upper()}_{name}(i)"] = _offset(axes, tensor)
        return constants | {
            "RUN_LENGTH": self.run.size,
            "PIECE": self.piece,
            "BLOCK_RUNS": self.runs_in_block,
            "BLOCK_ROWS": _even_share(_size(self.rows), _MOST_ROWS),
            "BLOCK_TERMS": round_up(_even_share(_size(self.terms), _MOST_TERMS), MOST_LANES),
            "TERM_RUN": self.terms[-1].size if self.transposes else 0,
            "BIAS_IN_COLUMNS": any(axis.bias for axis in self.columns),
            "PARTS": self.parts,
            "ADDS": self.adds,
        }


def best_tiling(axes: Sequence[Axis], results: int) -> Tiling:
    """`results` is the size of c."""
    adds = not _covers_once(axes, results)
    tilings = [_tiling(axes, swapped, order, adds) for swapped in (False, True) for order in ("c", "b")]
    return min(tilings, key=Tiling.cycles)


def _tiling(axes: Sequence[Axis], swapped: bool, order: str, adds: bool) -> Tiling:
    """The columns follow the memory of the tensor `order`."""
    groups, rows, columns, terms = [], [], [], []
    for index, axis in enumerate(axes):
        if swapped:
            axis = axis._replace(a=axis.b, b=axis.a)
        if not axis.c:
            terms.append(axis)
        elif (axis.a and axis.b) or (adds and index == 0):  # threads may add to different groups at once
            groups.append(axis)
        elif axis.b:
            columns.append(axis)
        else:
            rows.append(axis)
    return Tiling(_joined(groups, "c"), _joined(rows, "a"), _joined(columns, order), _joined(terms, "b"), swapped, adds)


def _joined(axes: Iterable[Axis], tensor: str) -> list[Axis]:
    """In the order of that tensor's memory. Neighbours that continue each other in every tensor become one."""
    joined: list[Axis] = []
    for axis in sorted((axis for axis in axes if axis.size > 1), key=lambda axis: (-getattr(axis, tensor), axis.size)):
        if joined and all(outer == inner * axis.size for outer, inner in zip(joined[-1][1:], axis[1:], strict=True)):
            axis = axis._replace(size=joined.pop().size * axis.size)
        joined.append(axis)
    return joined or [_NO_AXIS]


def _covers_once(axes: Sequence[Axis], results: int) -> bool:
    """Whether each value of c lies at exactly one place along the axes."""
    span = 1
    for axis in sorted((axis for axis in axes if axis.c and axis.size > 1), key=lambda axis: axis.c):
        if axis.c != span:
            return False
        span *= axis.size
    return span == results


def _offset(axes: Sequence[Axis], tensor: str) -> str:
    """C code for where the joined index `i` lies in that tensor."""
    parts = []
    for position, axis in enumerate(axes):
        wrapped = f" % {axis.size}" if position else ""
        if stride := getattr(axis, tensor):
            parts.append(f"(long)((unsigned long)(i) / {_size(axes[position + 1 :])}{wrapped}) * {stride}")
    return f"({' + '.join(parts) or 0})"


def _size(axes: Iterable[Axis]) -> int:
    return prod(axis.size for axis in axes)


def _even_share(total: int, most: int) -> int:
    return ceildiv(total, ceildiv(total, most))
