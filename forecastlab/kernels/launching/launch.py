"""Run one of the kernels' C files as a differentiable tinygrad operation."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path

from tinygrad import Tensor, UOp, dtypes
from tinygrad.uop.ops import KernelInfo, Ops

from forecastlab.kernels.launching.strides import row_major

FUSED = ContextVar("fused", default=False)  # whether layers use these kernels
THREADS = ContextVar("threads", default=1)
MOST_LANES = 16  # floats in the widest vector of any CPU; scratch memory is sized for it
_LEAST_THREADED_WORK = 2e7  # multiply-adds; waking a thread costs about a tenth of this

# (the gradient of the first output, every output, every input) -> a gradient or None for each input
Gradient = Callable[[Tensor, list[Tensor], list[Tensor]], Sequence[Tensor | None]]


def launch(
    name: str,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    sizes: Mapping[str, float | str],
    work: float = 0,
    gradient: Gradient | None = None,
) -> list[Tensor]:
    """Runs the KERNEL of `name`.c on the outputs' and inputs' memory, with `sizes` as constants.

    A string among `sizes` is C code. `work` is a rough count of multiply-adds.
    """
    count = len(outputs) + len(inputs)
    program = partial(_program, name, _source(name, count, tuple(sizes.items())), work >= _LEAST_THREADED_WORK)
    backward = None if gradient is None else partial(_backward, gradient, [tensor.max_shape for tensor in inputs])
    arguments = list(outputs[1:])
    for tensor in map(row_major, inputs):
        repeated = any(tensor.uop is earlier.uop for earlier in arguments)
        arguments.append(tensor.clone() if repeated else tensor)  # an argument can take only one gradient
    return outputs[0].custom_kernel(*arguments, fxn=program, grad_fxn=backward)[: len(outputs)]


def _backward(gradient: Gradient, shapes: list[tuple[int, ...]], dy: UOp, call: UOp) -> tuple[UOp | None, ...]:
    outputs, inputs = call.src[1 : -len(shapes)], call.src[-len(shapes) :]
    written = [Tensor(argument.after(call)) for argument in outputs]
    given = [Tensor(argument).reshape(shape) for argument, shape in zip(inputs, shapes, strict=True)]
    gradients = zip(gradient(Tensor(dy), written, given), inputs, strict=True)
    shaped = (None if tensor is None else tensor.reshape(argument.shape).uop for tensor, argument in gradients)
    return (*[None] * len(outputs), *shaped)


def _program(name: str, source: str, threaded: bool, *buffers: UOp) -> UOp:
    # tinygrad passes 0 for this variable; replay.py passes the threads' work queue in its place.
    queue = [UOp.variable("core_id", 0, 0, dtypes.int, param=True)] if threaded else []
    sink = UOp.sink(*(buffer.base for buffer in buffers), *queue, arg=KernelInfo(name=name))
    source = f"#define THREADED {int(threaded)}\n{source}"
    return UOp(Ops.PROGRAM, src=(sink, UOp(Ops.LINEAR, src=(*sink.src, sink)), UOp(Ops.SOURCE, arg=source)))


@cache
def _source(name: str, arguments: int, sizes: tuple[tuple[str, float | str], ...]) -> str:
    constants = [f"#define {key} {_literal(value)}" for key, value in sizes]
    names = [f"a{index}" for index in range(arguments)]
    return "\n".join(
        [
            *constants,
            f"#define ENTRY {name}",
            f"#define PARAMETERS {', '.join(f'void *{name}' for name in names)}",
            f"#define ARGUMENTS {', '.join(names)}",
            with_headers("work_queue.h", set()),
            with_headers(f"{name}.c", set()),
            with_headers("entry.h", set()),
        ]
    )


def _literal(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value!r}f" if isinstance(value, float) else f"{value:d}L"


@cache
def _source_files() -> dict[str, Path]:
    """By name, which is unique among all the kernels' folders."""
    return {file.name: file for file in Path(__file__).parents[1].glob("*/*.[ch]")}


def with_headers(file: str, seen: set[str]) -> str:
    """Headers are pasted in, because tinygrad caches a compiled kernel by its text."""
    if file in seen:
        return ""
    seen.add(file)
    text = _source_files()[file].read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda match: with_headers(match[1], seen), text, flags=re.MULTILINE)
