"""Write one of tinygrad's scheduled kernels as plain C loops, which clang turns into vector code.

These are what lies between the fused kernels: activations, sums, padding and copies. tinygrad's own code for them
is laid out for GPUs, and takes longer both to make and to run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, pairwise
from math import prod

from tinygrad import UOp
from tinygrad.codegen.decomp.transcendental import get_transcendental_patterns
from tinygrad.codegen.simplify import (
    pm_flatten_range,
    pm_load_collapse,
    pm_reduce_unparented,
    pm_simplify_ranges,
    pm_split_ranges,
)
from tinygrad.uop.ops import KernelInfo, Ops, graph_rewrite, identity_element
from tinygrad.uop.symbolic import sym

from forecastlab.kernels.compiling.expressions import NotCovered, c_type, expression, literal, operation

_MOST_PIECES = 27  # of one kernel: padding on three axes makes that many
_FEWEST_SPLIT = 4096  # iterations; a smaller loop is not worth a longer source
_LONGEST_UNROLLED, _MOST_TOTALS = 8, 1 << 14
_SIMPLIFY = sym + pm_flatten_range + pm_reduce_unparented


def as_loops(kernel: UOp) -> UOp:
    """A program with its source; or the kernel as it is, if it holds something that is not covered here."""
    if kernel.op is not Ops.SINK or kernel.arg != KernelInfo() or len(kernel.src) != 1:
        return kernel
    buffers = sorted((node for node in kernel.toposort() if node.op is Ops.PARAM), key=lambda node: node.arg.slot)
    try:
        parameters = ", ".join(f"{c_type(buffer.dtype)} *restrict data{buffer.arg.slot}" for buffer in buffers)
        body = _Writer().kernel(kernel)
    except NotCovered:
        return kernel
    source = f"__attribute__((min_vector_width(512))) void loops({parameters}) {{\n{body}\n}}"
    sink = UOp.sink(*buffers, arg=KernelInfo(name="loops"))
    return UOp(Ops.PROGRAM, src=(sink, UOp(Ops.LINEAR, src=(*buffers, sink)), UOp(Ops.SOURCE, arg=source)))


@dataclass
class _Scope:
    """The body of a loop."""

    counter: UOp | None
    lines: list[str] = field(default_factory=list)
    names: dict[UOp, str] = field(default_factory=dict)  # of the values that are computed in it


class _Writer:
    def __init__(self) -> None:
        self._scopes, self._numbers, self._pieces = [_Scope(None)], count(), 1

    def kernel(self, kernel: UOp) -> str:
        kernel = graph_rewrite(kernel, pm_load_collapse)  # indexing by a tensor becomes one load
        kernel = graph_rewrite(kernel, pm_split_ranges + pm_flatten_range, ctx={})
        store, counters = _store_and_counters(graph_rewrite(kernel, _SIMPLIFY))
        self._split(store, counters, prod(_length(counter) for counter in counters) >= _FEWEST_SPLIT)
        return "\n".join(self._scopes[0].lines)

    def _split(self, store: UOp, counters: Sequence[UOp], worthwhile: bool) -> None:
        """Padding and concatenation test the counters. A loop is cut where a test changes, so each piece has none."""
        counters = [counter for counter in counters if counter in store.ranges]
        cuts = [_cuts(store, counter) if worthwhile else [] for counter in counters]
        if not any(cuts) or self._pieces + max(map(len, cuts)) > _MOST_PIECES:
            self._nest(store, counters)
            return
        first = counters[0]
        self._pieces += len(cuts[0])
        for start, end in pairwise([0, *cuts[0], _length(first)]):
            counter = first.replace(src=(first.src[0].const_like(end - start),))
            piece = graph_rewrite(store.substitute({first: counter + start}), _SIMPLIFY) if cuts[0] else store
            if cuts[0] and not any(_cuts(piece, other) for other in counters[1:]):
                self._split(piece, [counter, *counters[1:]], False)
                continue
            with self._loop(counter):
                self._split(piece, counters[1:], True)

    def _nest(self, store: UOp, counters: Sequence[UOp]) -> None:
        merged = graph_rewrite(store.end(*counters).sink(), pm_flatten_range + pm_simplify_ranges, ctx={})
        store, counters = _store_and_counters(graph_rewrite(merged, get_transcendental_patterns((Ops.SQRT,), False)))
        sums = [node for node in store.toposort() if node.op is Ops.REDUCE]
        across = len(sums) == 1 and counters and _runs_across(sums[0], counters[-1])
        with self._loops(counters[:-1]):
            totals = self._totals(sums[0], counters[-1]) if across else None
            with self._loops(counters[-1:]):
                if totals:
                    self._scopes[-1].names[sums[0]] = f"{totals}[{self._value(counters[-1])}]"
                place, value = store.src
                if place.op is not Ops.INDEX or len(place.src) != 2:
                    raise NotCovered
                self._add(f"data{place.src[0].arg.slot}[{self._value(place.src[1])}] = {self._value(value)};")

    def _totals(self, reduction: UOp, counter: UOp) -> str:
        """An array with the reduction's result for each value of the counter, which becomes the innermost loop."""
        name = self._name()
        self._add(f"{c_type(reduction.dtype)} {name}[{_length(counter)}];")
        with self._loop(counter):
            self._add(f"{name}[{self._value(counter)}] = {_start(reduction)};")
        with self._loops([*reduction.src[1:], counter]):
            self._accumulate(f"{name}[{self._value(counter)}]", reduction)
        return name

    def _value(self, node: UOp) -> str:
        """The name of a variable that holds it. It is computed in the outermost loop that it can be."""
        for scope in reversed(self._scopes):
            if node in scope.names:
                return scope.names[node]
        if node.op is Ops.CONST:
            return literal(node.val, node.dtype)
        depth = max((index for index, scope in enumerate(self._scopes) if scope.counter in node.ranges), default=0)
        self._scopes, inner = self._scopes[: depth + 1], self._scopes[depth + 1 :]
        name = self._name()
        if node.op is Ops.REDUCE:
            self._add(f"{c_type(node.dtype)} {name} = {_start(node)};")
            with self._loops(node.src[1:], unrolled=_terms(node) <= _LONGEST_UNROLLED):
                self._accumulate(name, node)
        else:
            self._add(f"const {c_type(node.dtype)} {name} = {expression(node, self._value)};")
        self._scopes[-1].names[node] = name
        self._scopes += inner
        return name

    def _accumulate(self, total: str, reduction: UOp) -> None:
        combined = operation(reduction.arg[0], reduction.dtype, [total, self._value(reduction.src[0])])
        self._add(f'{{ _Pragma("clang fp reassociate(on)") {total} = {combined}; }}')

    @contextmanager
    def _loops(self, counters: Sequence[UOp], unrolled: bool = False) -> Iterator[None]:
        if not counters:
            yield
            return
        with self._loop(counters[0], unrolled), self._loops(counters[1:], unrolled):
            yield

    @contextmanager
    def _loop(self, counter: UOp, unrolled: bool = False) -> Iterator[None]:
        name, length = self._name(), _length(counter)
        self._scopes.append(_Scope(counter, names={counter: name}))
        yield
        body = "\n".join(self._scopes.pop().lines)
        hint = ""
        if unrolled:
            hint = '_Pragma("clang loop unroll(full)") '
        elif length >= _LONGEST_UNROLLED:  # unrolled first, it would no longer become vector code
            hint = '_Pragma("clang loop unroll(disable)") '
        self._add(f"{hint}for (long {name} = 0; {name} < {length}; {name}++) {{\n{body}\n}}")

    def _add(self, line: str) -> None:
        self._scopes[-1].lines.append(line)

    def _name(self) -> str:
        return f"v{next(self._numbers)}"


def _store_and_counters(kernel: UOp) -> tuple[UOp, Sequence[UOp]]:
    if len(kernel.src) != 1:
        raise NotCovered
    (root,) = kernel.src
    store, counters = (root.src[0], root.src[1:]) if root.op is Ops.END else (root, ())
    if store.op is not Ops.STORE or len(store.src) != 2:
        raise NotCovered
    return store, sorted(counters, key=lambda counter: counter.arg[:-1])


def _length(counter: UOp) -> int:
    if counter.op is not Ops.RANGE or counter.src[0].op is not Ops.CONST:
        raise NotCovered
    return int(counter.src[0].val)


def _terms(reduction: UOp) -> int:
    return prod(_length(counter) for counter in reduction.src[1:])


def _start(reduction: UOp) -> str:
    return literal(identity_element(reduction.arg[0], reduction.dtype), reduction.dtype)


def _cuts(store: UOp, counter: UOp) -> list[int]:
    """Where a comparison of the counter with a constant changes."""
    cuts = set()
    for node in store.toposort():
        if node.op in (Ops.CMPLT, Ops.CMPNE) and node.src[0] is counter and node.src[1].op is Ops.CONST:
            bound = int(node.src[1].val)
            cuts |= {bound} if node.op is Ops.CMPLT else {bound, bound + 1}
    return sorted(cut for cut in cuts if 0 < cut < _length(counter))


def _runs_across(reduction: UOp, counter: UOp) -> bool:
    """Whether the reduced values lie side by side along that counter of the results, as in the sums of columns."""
    if _terms(reduction) <= _LONGEST_UNROLLED or _length(counter) > _MOST_TOTALS:
        return False
    indices = [node.src[1].get_idx() for node in reduction.toposort() if node.op is Ops.INDEX]
    steps = [term for index in indices for term in index.split_uop(Ops.ADD)]
    return steps.count(counter) >= max(1, *(steps.count(other) for other in reduction.src[1:]))
