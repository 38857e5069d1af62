"""The time and memory of a child process, for the benchmarks that measure whole commands."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
MEGABYTE = 1024 * 1024
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


@dataclass(frozen=True)
class Timing:
    seconds: float  # by the wall clock
    cpu_seconds: float  # user and system
    megabytes: float  # the peak of resident memory; on Linux never below the peak that the parent has reached
    output: str  # empty unless it was captured


def timed(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    capture: Literal["nothing", "stdout", "both"] = "nothing",
) -> Timing:
    """Run `command` to its end. If it fails, exit with what was captured.

    `env` replaces the whole environment. Unless they are captured, stdout is discarded and stderr is shown.
    """
    stdout = subprocess.DEVNULL if capture == "nothing" else subprocess.PIPE
    stderr = subprocess.STDOUT if capture == "both" else None
    started = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=stdout, stderr=stderr, errors="replace") as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)  # unlike Popen.wait, this gives the child's resource usage
        seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{output}This failed: {shlex.join(map(str, command))}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _MAXRSS_UNIT / MEGABYTE, output)
