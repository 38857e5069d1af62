"""Give tinygrad a C compiler and a place for what it compiles."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tinygrad import device, helpers
from tinygrad.runtime.support import compiler_cpu

from forecastlab.kernels.compiling.database import KernelDatabase, remove_database
from forecastlab.kernels.launching.patching import overlaid

Command = tuple[str, ...]
_OBJECT_FILE = b"\x7fELF"
_FILE, _IDLE_SECONDS = "kernels.db", 30 * 86400  # another host's file is removed after this long without use
_broken: set[Command] = set()


@cache
def prepare_compiler() -> None:
    """Call before tinygrad opens a device."""
    # tinygrad wants one executable, and the wheel's clang is a subcommand. A script would need a folder to run from.
    vars(compiler_cpu)["subprocess"] = overlaid(subprocess, check_output=_compile)
    vars(device).update(diskcache_get=kernel_database().get, diskcache_put=kernel_database().put)


@cache
def kernel_database() -> KernelDatabase:
    """One for each host and CPU: tinygrad's key says only "native", and machines may share a home folder."""
    machine = repr((platform.node(), platform.machine(), np.show_config(mode="dicts")["SIMD Extensions"]))
    makers = repr((machine, sys.version_info[:2], _compiler_versions(), version("tinygrad"), _our_compiling_code()))
    if not helpers.CACHELEVEL:
        return KernelDatabase(None, makers)
    if named := helpers.getenv("CACHEDB", ""):
        return KernelDatabase(Path(named).absolute(), makers)
    file = user_cache_path("forecastlab") / f"compiled-{hashlib.sha256(machine.encode()).hexdigest()[:12]}" / _FILE
    if not os.path.exists(file):
        _remove_those_of_idle_hosts(file.parents[1])
    return KernelDatabase(file, makers, is_ours=True)


def _remove_those_of_idle_hosts(folder: Path) -> None:
    """Each container may have a new host name, and would leave a file for ever."""
    with suppress(OSError):
        for file in list(folder.glob(f"compiled-{'[0-9a-f]' * 12}/{_FILE}")):
            if file.parent.stat().st_mtime < time.time() - _IDLE_SECONDS:  # each use makes and removes a log there
                remove_database(file)
                file.parent.rmdir()


def _compiler_versions() -> list[object]:
    """Another compiler may change a result's last digits. Asking one for its version would start a process."""
    installed = [os.stat(command[0]) for command in _compilers()[:-1]]
    return [version("ziglang"), *((status.st_size, status.st_mtime) for status in installed)]


def _our_compiling_code() -> str:
    """The fused kernels' own source is in their keys."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


def _compile(command: list[str], input: bytes) -> bytes:
    """With the first compiler that can. One that fails where a later one succeeds is not tried again."""
    failed: list[Command] = []
    for compiler in _compilers():
        try:
            done = subprocess.run([*compiler, *command[1:]], input=input, capture_output=True)
        except OSError as error:
            cause = error.strerror
        else:
            if done.returncode == 0 and done.stdout.startswith(_OBJECT_FILE):
                _broken.update(failed)
                return done.stdout
            cause = done.stderr.decode(errors="replace").strip() or f"it ended with status {done.returncode}"
        failed.append(compiler)
    raise RuntimeError(f"{compiler[0]} failed: {cause}")


def _compilers() -> list[Command]:
    # CC often names gcc for other purposes, and tinygrad passes it flags that only clang knows.
    names = [name for name in (os.environ.get("CC", ""), "clang") if "clang" in Path(name).name]
    installed = [(path,) for path in map(shutil.which, names) if path and (path,) not in _broken]
    return [*installed, (str(files("ziglang") / "zig"), "clang")]
