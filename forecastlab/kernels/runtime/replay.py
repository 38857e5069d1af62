"""Capture a computation once, then replay its kernels with little overhead and on several threads."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from tinygrad import Context, Device, Tensor, TinyJit, UOp
from tinygrad.device import Compiled
from tinygrad.engine.jit import GraphRunner
from tinygrad.uop.ops import Ops

from forecastlab.kernels.compiling.programs import progress
from forecastlab.kernels.launching.launch import THREADS


class Replay:
    """A function of no arguments: it reads tensors whose memory is rewritten in place between calls.

    TinyJit silently replays stale data when an argument is a view. With no arguments that cannot happen.
    """

    def __init__(self, function: Callable[[], list[Tensor]], jit: bool) -> None:
        self._function = TinyJit(function)
        self._function.cnt = 1  # skip TinyJit's warm-up call: nothing here is initialised lazily
        self._jit = jit

    def __call__(self) -> list[Tensor]:
        if self._function.captured is not None:
            return self._function.captured([], {})
        if Device.DEFAULT == "CPU":
            Device["CPU"].graph = _CpuGraphRunner
        with Context(JIT=int(self._jit), JIT_BATCH_SIZE=0), progress("tracing the network"):
            return self._function()


class _WorkQueue(ctypes.Structure):
    """As in work_queue.h."""

    _fields_ = [(name, ctypes.c_long) for name in ("joined", "claimed", "finished")] + [("yield_", ctypes.c_void_p)]


class _CpuGraphRunner(GraphRunner):
    """tinygrad's CPU device has no graph runner, and spends some 50 microseconds of Python on each kernel."""

    def __init__(self, linear: UOp, input_uops: tuple[UOp, ...] = ()) -> None:
        super().__init__(linear, input_uops)
        self._threads = THREADS.get()  # scratch memory was sized for this many
        self._kernels = [
            (
                runtime.fxn,
                [ctypes.c_void_p(buffers[slot]._buf.va_addr) for slot in program.arg.globals],
                bool(program.arg.vars),
            )
            for (_, program, buffers, _), runtime in zip(self.calls, self.runtimes, strict=True)
            if runtime is not None
        ]

    @staticmethod
    def supports_uop(batch_devs: list[Compiled], new_call: UOp) -> bool:
        if not GraphRunner.supports_uop(batch_devs, new_call):
            return False
        program = new_call.src[0].arg
        fixed_memory = not any(node.op is Ops.PARAM for argument in new_call.src[1:] for node in argument.toposort())
        return fixed_memory and program.global_size[0] == 1 and all(v.expr == "core_id" for v in program.vars)

    def __call__(self, input_uops: tuple[UOp, ...], var_vals: dict[str, int], wait: bool = False) -> None:
        for function, arguments, threaded in self._kernels:
            if threaded and self._threads > 1:
                self._run_on_threads(function, arguments)
            else:
                function(*arguments, None)

    def _run_on_threads(self, function: Callable[..., None], arguments: list[ctypes.c_void_p]) -> None:
        queue = ctypes.pointer(_WorkQueue(yield_=_sched_yield()))
        tasks = [_pool(self._threads).submit(function, *arguments, queue) for _ in range(self._threads - 1)]
        try:
            function(*arguments, queue)
        finally:
            for task in tasks:
                if not task.cancel():
                    task.result()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, "forecastlab-kernel")


@cache
def _sched_yield() -> ctypes.c_void_p:
    return ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p)
