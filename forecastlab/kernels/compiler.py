"""Give tinygrad a C compiler and a place for what it compiles."""

import atexit
import hashlib
import os
import platform
import shlex
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tinygrad import helpers


@cache
def prepare_compiler() -> None:
    """Call before tinygrad opens a device."""
    if "CACHEDB" not in os.environ:
        helpers.CACHEDB = str(_cache_folder() / "kernels.db")
    # CC often names gcc for other purposes, and tinygrad passes it flags that only clang knows.
    named = os.environ.get("CC", "")
    if "clang" in Path(named).name and shutil.which(named):
        return
    _give_tinygrad_compiler(shutil.which("clang") or _zig_clang())


def _give_tinygrad_compiler(compiler: str) -> None:
    """tinygrad caches the first value of CC that it reads, so the user's own can be put back at once."""
    original = os.environ.get("CC")
    os.environ["CC"] = compiler
    try:
        helpers.getenv("CC", "clang")
    finally:
        if original is None:
            del os.environ["CC"]
        else:
            os.environ["CC"] = original


def _cache_folder() -> Path:
    """One for each host and CPU: tinygrad's cache key says only "native", and machines may share a home folder."""
    machine = repr((platform.node(), platform.machine(), np.show_config(mode="dicts")["SIMD Extensions"]))
    folder = user_cache_path("forecastlab") / f"kernels-{hashlib.sha256(machine.encode()).hexdigest()[:12]}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else _temporary_folder()


def _zig_clang() -> str:
    """tinygrad wants one executable, and the wheel's clang is a subcommand."""
    script = _temporary_folder() / "clang"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(files("ziglang") / "zig"))} clang "$@"\n', encoding="utf-8")
    script.chmod(0o700)
    return str(script)


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="forecastlab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
