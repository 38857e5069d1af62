"""How many threads one fit may use. Small work takes one, since on a busy machine threads wait long for each other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from forecastlab.support.settings import DeviceSettings
from forecastlab.support.turns import FITTING

_VALUES_A_THREAD = 1_000_000  # at the least
_SPINS = "1000"  # OpenMP's own choice where it knows that threads outnumber cores; otherwise it takes 300,000


def thread_count(device: DeviceSettings) -> int:
    """The most. joblib and Slurm users state a process's share in OMP_NUM_THREADS."""
    if device.threads:
        return device.threads
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal():
        return max(1, int(share))
    import psutil
    from joblib import cpu_count  # slow to import, and small work never asks

    allowed = cpu_count()  # heeds affinity and container limits
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def threads_for(values: int, device: DeviceSettings) -> int:
    """For work that passes over that many numbers between two meetings of its threads."""
    worthwhile = values // _VALUES_A_THREAD
    return min(worthwhile, thread_count(device)) if worthwhile > 1 else 1


@contextmanager
def blas_threads_for(values: int, device: DeviceSettings) -> Iterator[None]:
    """NumPy's and SciPy's products heed that rule within the block. A lower limit of the user's stays."""
    with FITTING:
        blas = ThreadpoolController().select(user_api="blas")
        with blas.limit(limits=min([threads_for(values, device), *(pool["num_threads"] for pool in blas.info())])):
            yield


@contextmanager
def sleeping_when_idle() -> Iterator[None]:
    """Around the import of a library that loads OpenMP, which reads its settings only then.

    A thread that spins while it waits takes the core from the one that it waits for.
    """
    if os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = _SPINS
    try:
        yield
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)
