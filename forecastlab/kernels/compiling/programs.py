"""From scheduled kernels to programs: out of the cache, or compiled side by side, with a sign of progress."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import tinygrad.engine.realize
import tinygrad.tensor
from tinygrad import UOp
from tinygrad.codegen import do_to_program, to_program_key
from tinygrad.device import Compiler
from tinygrad.renderer import Renderer
from tinygrad.runtime import ops_cpu
from tinygrad.uop.ops import Ops
from tqdm import tqdm

from forecastlab.kernels.compiling.cache import cached_schedule, store_program, stored_program
from forecastlab.kernels.compiling.compiler import kernel_database
from forecastlab.kernels.compiling.loops import as_loops
from forecastlab.kernels.compiling.together import can_share_a_call, compiled_together
from forecastlab.kernels.launching.launch import FUSED, THREADS
from forecastlab.kernels.launching.patching import patched

log = logging.getLogger(__name__)
_BAR = ContextVar("bar", default=False)
_MANY_KERNELS = 50  # that many take several seconds
_KERNELS_A_CALL = 12  # of the compiler; each of their programs holds the code of all
Task = tuple[int, tuple[UOp, Renderer], Any]  # tinygrad's: a number, a kernel with its renderer, and settings


@contextmanager
def compiled_here() -> Iterator[None]:
    """While a device is opened or tensors are computed."""
    compiling = {"to_program": _program, "to_program_key": _key, "get_worker_pool": _Compilers}
    with (
        patched(tinygrad.tensor, create_linear_with_vars=cached_schedule),
        patched(tinygrad.engine.realize, **compiling),
        patched(ops_cpu, do_to_program=_program),  # the CPU device's own helpers
    ):
        yield


@contextmanager
def showing_progress(bar: bool) -> Iterator[None]:
    token = _BAR.set(bar)
    try:
        yield
    finally:
        _BAR.reset(token)


def progress(description: str, total: int | None = None) -> tqdm:
    """A bar, or without a total a word, if `showing_progress`."""
    layout = None if total else "{desc}"
    return tqdm(desc=description, total=total, unit=" kernels", bar_format=layout, leave=False, disable=not _BAR.get())


class _Compilers:
    """Takes the place of tinygrad's pool of processes."""

    def imap_unordered(self, _: Callable[..., Any], tasks: Iterable[Task]) -> Iterator[tuple[int, UOp]]:
        new = []
        for number, (kernel, renderer), _settings in tasks:
            if (known := stored_program(_key(kernel, renderer))) is None:
                new.append((number, kernel, renderer))
            else:
                yield number, known
        if not new:
            return
        if len(new) >= _MANY_KERNELS and not _BAR.get():
            log.info("Compiling %d kernels, which later runs will reuse.", len(new))
        with progress("compiling", len(new)) as bar:
            forms = [_written(kernel, renderer) for _number, kernel, renderer in new]
            _compile_ahead(forms, new[0][2].compiler)  # a network runs on one device
            for (number, kernel, renderer), form in zip(new, forms, strict=True):
                yield number, _finished(kernel, form, renderer)
                bar.update()


def _key(kernel: UOp, renderer: Renderer) -> tuple[Any, ...]:
    return (*to_program_key(kernel, renderer), FUSED.get())


def _program(kernel: UOp, renderer: Renderer) -> UOp:
    known = stored_program(_key(kernel, renderer))
    return _finished(kernel, _written(kernel, renderer), renderer) if known is None else known


def _written(kernel: UOp, renderer: Renderer) -> UOp:
    return as_loops(kernel) if FUSED.get() and renderer.target.device == "CPU" else kernel


def _compile_ahead(forms: list[UOp], compiler: Compiler) -> None:
    """Those whose source is known and new, side by side. tinygrad then finds them in the database."""
    if (table := compiler.cachekey) is None:
        return
    known = dict.fromkeys(form.src[-1].arg for form in forms if form.op is Ops.PROGRAM)
    sources = [source for source in known if kernel_database().get(table, source) is None]
    small = [source for source in sources if can_share_a_call(source, compiler)]
    groups = [[source] for source in sources if source not in small]
    groups += [small[first : first + _KERNELS_A_CALL] for first in range(0, len(small), _KERNELS_A_CALL)]
    pool = ThreadPoolExecutor(THREADS.get())
    try:
        for group, built in zip(groups, pool.map(partial(compiled_together, compiler=compiler), groups), strict=True):
            for source, binary in zip(group, built, strict=True):
                kernel_database().put(table, source, binary)
    finally:
        pool.shutdown(cancel_futures=True)


def _finished(kernel: UOp, form: UOp, renderer: Renderer) -> UOp:
    program = do_to_program(form, renderer)
    # A GPU's program may depend on its driver, which the key does not name.
    return store_program(_key(kernel, renderer), program) if renderer.target.device == "CPU" else program
