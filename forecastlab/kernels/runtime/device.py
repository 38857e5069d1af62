"""Choose the tinygrad device, and set everything that tinygrad reads while a network runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import tinygrad
from tinygrad.helpers import TRAINING

from forecastlab.errors import UserError
from forecastlab.kernels.compiling.compiler import prepare_compiler
from forecastlab.kernels.compiling.programs import compiled_here
from forecastlab.kernels.launching.launch import FUSED, THREADS
from forecastlab.kernels.launching.memory import in_huge_pages, owned, read, stored
from forecastlab.support.cores import thread_count
from forecastlab.support.settings import DeviceSettings
from forecastlab.support.turns import FITTING

_BACK_ENDS = {"cuda": "CUDA", "metal": "METAL", "opencl": "CL", "cpu": "CPU"}
_AUTO = ("cuda", "metal", "cpu")


def find_device(device: DeviceSettings) -> str:
    """tinygrad's name for the device, once it has opened and run a kernel."""
    candidates = _AUTO if device.name == "auto" else (device.name,)
    for name in candidates:
        try:
            with FITTING, _quick_tracing(), compiled_here():
                prepare_compiler()
                tinygrad.Device[_BACK_ENDS[name]]
                if name != "cpu":
                    _run_first_kernel(_BACK_ENDS[name])
        except Exception as error:  # a missing driver surfaces as almost any kind
            cause = error
        else:
            return _BACK_ENDS[name]
    if name == "cpu":
        raise UserError(f"The CPU's kernels cannot be compiled: {cause}", "Install clang, or reinstall forecastlab.")
    raise UserError(
        f"device={name} is not available on this machine: {_first_line(cause)}", "Set device=cpu or device=auto."
    )


@cache
def _run_first_kernel(back_end: str) -> None:
    """A GPU may open and yet refuse every kernel, as a driver does that is older than the compiler's PTX."""
    with tinygrad.Context(DEV=back_end):
        doubled = read(owned(stored(np.ones(4)) * 2).realize())
    if not (doubled == 2).all():
        raise RuntimeError("its first kernel gave a wrong result")


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]


@contextmanager
def running_on(device: DeviceSettings, training: bool = False) -> Iterator[None]:
    """Tensors must be made and used inside this."""
    back_end = find_device(device)
    fused = FUSED.set(device.fused and back_end == "CPU")
    threads = THREADS.set(thread_count(device))
    try:
        with (
            FITTING,
            _quick_tracing(),
            compiled_here(),
            in_huge_pages(),
            tinygrad.Context(DEV=back_end, TRAINING=int(training)),
        ):
            yield
    finally:
        FUSED.reset(fused)
        THREADS.reset(threads)


def is_training() -> bool:
    """True while training, and false while forecasting."""
    return bool(TRAINING)


def _quick_tracing() -> tinygrad.Context:
    # tinygrad's compile pool hangs inside joblib's workers, and its thread count would change how sums are split.
    return tinygrad.Context(PARALLEL=0, NUM_CPU_THREADS=1, TRACEMETA=0, SPEC=0)
