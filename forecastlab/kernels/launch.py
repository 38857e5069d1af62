"""Run one of this folder's C files as a differentiable tinygrad operation."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, partial
from importlib.resources import files

from tinygrad import Tensor, UOp, dtypes
from tinygrad.uop.ops import KernelInfo, Ops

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
    sizes: Mapping[str, float],
    work: float = 0,
    gradient: Gradient | None = None,
) -> list[Tensor]:
    """Runs the KERNEL of `name`.c on the outputs' and inputs' memory, with `sizes` as constants.

    `work` is a rough count of multiply-adds. No tensor may be passed twice if it takes a gradient.
    """
    count = len(outputs) + len(inputs)
    program = partial(_program, name, _source(name, count, tuple(sizes.items())), work >= _LEAST_THREADED_WORK)
    backward = None if gradient is None else partial(_backward, gradient, len(outputs))
    arguments = [*outputs[1:], *(tensor.contiguous() for tensor in inputs)]
    return outputs[0].custom_kernel(*arguments, fxn=program, grad_fxn=backward)[: len(outputs)]


def _backward(gradient: Gradient, outputs: int, dy: UOp, call: UOp) -> tuple[UOp | None, ...]:
    written = [Tensor(argument.after(call)) for argument in call.src[1 : 1 + outputs]]
    given = [Tensor(argument) for argument in call.src[1 + outputs :]]
    gradients = gradient(Tensor(dy), written, given)
    return (*[None] * outputs, *(None if tensor is None else tensor.uop for tensor in gradients))


def _program(name: str, source: str, threaded: bool, *buffers: UOp) -> UOp:
    # tinygrad passes 0 for this variable; replay.py passes the threads' work queue in its place.
    queue = [UOp.variable("core_id", 0, 0, dtypes.int, param=True)] if threaded else []
    sink = UOp.sink(*(buffer.base for buffer in buffers), *queue, arg=KernelInfo(name=name))
    source = f"#define THREADED {int(threaded)}\n{source}"
    return UOp(Ops.PROGRAM, src=(sink, UOp(Ops.LINEAR, src=(*sink.src, sink)), UOp(Ops.SOURCE, arg=source)))


@cache
def _source(name: str, arguments: int, sizes: tuple[tuple[str, float], ...]) -> str:
    constants = [
        f"#define {key} {value!r}f" if isinstance(value, float) else f"#define {key} {value:d}L" for key, value in sizes
    ]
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


def with_headers(file: str, seen: set[str]) -> str:
    """Headers are pasted in, because tinygrad caches a compiled kernel by its text."""
    if file in seen:
        return ""
    seen.add(file)
    text = (files(__package__) / file).read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda match: with_headers(match[1], seen), text, flags=re.MULTILINE)
