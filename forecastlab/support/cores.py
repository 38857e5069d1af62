"""How many threads one fit may use."""

import os

import psutil
from joblib import cpu_count

from forecastlab.support.settings import DeviceSettings


def thread_count(device: DeviceSettings) -> int:
    """joblib and Slurm users state a process's share in OMP_NUM_THREADS."""
    if device.threads:
        return device.threads
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal():
        return max(1, int(share))
    allowed = cpu_count()  # heeds affinity and container limits
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
