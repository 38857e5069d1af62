"""Give tinygrad a C compiler and a place for what it compiles."""

import atexit
import hashlib
import os
import platform
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tinygrad import helpers
from tinygrad.runtime.support import compiler_cpu

from forecastlab.kernels.launching.patching import overlaid

Command = tuple[str, ...]
_OBJECT_FILE = b"\x7fELF"
_broken: set[Command] = set()


@cache
def prepare_compiler() -> None:
    """Call before tinygrad opens a device."""
    # tinygrad wants one executable, and the wheel's clang is a subcommand. A script would need a folder to run from.
    vars(compiler_cpu)["subprocess"] = overlaid(subprocess, check_output=_compile)
    helpers.CACHEDB = os.path.abspath(helpers.getenv("CACHEDB", "") or _cache_folder() / "kernels.db")
    # tinygrad has one connection, which threads use in turn. One that is open already belongs to its thread.
    vars(helpers)["sqlite3"] = overlaid(sqlite3, connect=partial(sqlite3.connect, check_same_thread=False))
    helpers._db_connection = None
    helpers._db_tables.clear()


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


def _cache_folder() -> Path:
    """One for each host and CPU: tinygrad's cache key says only "native", and machines may share a home folder."""
    machine = repr((platform.node(), platform.machine(), np.show_config(mode="dicts")["SIMD Extensions"]))
    folder = user_cache_path("forecastlab") / f"kernels-{hashlib.sha256(machine.encode()).hexdigest()[:12]}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else _temporary_folder()


def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="forecastlab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
