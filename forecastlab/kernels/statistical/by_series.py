"""Run one of this folder's C functions on NumPy arrays whose first axis is the series."""

import ctypes
from collections.abc import Sequence
from functools import cache

import numpy as np
from tinygrad import Device
from tinygrad.device import TinyELF
from tinygrad.runtime.ops_cpu import CPUProgram

from forecastlab.kernels.launching.launch import with_headers
from forecastlab.kernels.runtime.device import find_device
from forecastlab.support.settings import DeviceSettings


def run_by_series(
    name: str, arrays: Sequence[np.ndarray], sizes: Sequence[int], shared: Sequence[np.ndarray] = ()
) -> None:
    """Calls `name`(series, *arrays, *shared, *sizes) of `name`.c, which writes into some of the arrays.

    Sizes are arguments and not constants, so a function is compiled once for all data.
    """
    series = len(arrays[0])
    for array in arrays:
        assert len(array) == series and array.dtype in (np.float64, np.int64, np.float32)
    assert all(array.flags.c_contiguous for array in (*arrays, *shared))
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*arrays, *shared)]
    _program(name).fxn(ctypes.c_long(series), *pointers, *map(ctypes.c_long, sizes))


@cache
def _program(name: str) -> CPUProgram:
    cpu = Device[find_device(DeviceSettings())]
    compiled = cpu.compiler.compile_cached(with_headers(f"{name}.c", set()))
    return CPUProgram(cpu, TinyELF(compiled, name, cpu.renderer.target, ()))  # type: ignore[arg-type]
