"""Hashes of the code that a run uses: all of ours, and the user's modules as they were when Python loaded them.

Python keeps no copy of a module's source. So a file's hash counts only if the file is older than the load. Any other
module gets a mark that equals nothing outside this process: a needless rerun is cheap, and a stale result is not.
"""

import hashlib
import math
import os
import site
import sys
import sysconfig
import threading
import time
import uuid
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

Code = dict[str, str]  # hashes by module; `OURS` stands for the whole package
OURS = "forecastlab"
_MAIN, _UNKNOWN = "__main__", "unknown-"
_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORTED_AT, _LOADED_BEFORE_US = time.time(), frozenset(sys.modules)


class _Seen(NamedTuple):
    spec: ModuleSpec | None  # a reload makes a new one
    changed_at: float  # its file's
    hash: str


class _Modules:
    """Remembers each module's hash from when it was first seen."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.known: dict[str, _Seen] = {}
        self.first_seen_after: dict[str, float] = {}
        self.last_look = _IMPORTED_AT

    def look(self) -> None:
        """The modules that are new since the last look were loaded after it."""
        with self.lock:
            now = time.time()
            for name in list(sys.modules):
                self.first_seen_after.setdefault(name, self.last_look)
            self.last_look = now

    def hash(self, name: str, module: ModuleType, file: Path) -> str:
        with self.lock:
            spec, known = vars(module).get("__spec__"), self.known.get(name)
            changed_at = _changed_at(file)
            # A later edit may or may not have reached the module: IPython's autoreload patches it in place.
            if known and known.spec is spec and known.changed_at == changed_at:
                return known.hash
            loaded_after = self.first_seen_after.get(name, self.last_look)
            found = _hash_if_older(file, _process_start() if name in _LOADED_BEFORE_US else loaded_after)
            # After a reload, other modules may still hold parts of the earlier version.
            if not found or _has_stale_bytecode(module, file) or (known and known.hash != found):
                found = _UNKNOWN + uuid.uuid4().hex
            self.known[name] = _Seen(spec, changed_at, found)
            return found


_MODULES = _Modules()
note_loaded_modules = _MODULES.look  # call it before importing a user's module, so that its hash can be trusted


@lru_cache(maxsize=1)
def our_hash(command_start: float) -> str:
    """Of every source file of the package. They are looked at once for each command."""
    files = sorted(file for file in _PACKAGE.rglob("*") if file.suffix in (".py", ".c", ".h"))
    edited = max(map(_changed_at, files))
    if edited > _IMPORTED_AT:  # the modules in memory may be of either version
        return _hash(f"{os.getpid()} {_IMPORTED_AT} {edited}".encode())
    return _hash(b"\0".join(file.relative_to(_PACKAGE).as_posix().encode() + file.read_bytes() for file in files))


def users_code(packages: Iterable[str] = ()) -> Code:
    """The loaded modules that are no installed library, and those of `packages` wherever they lie."""
    _MODULES.look()
    code, named = {}, set(packages)
    for name, module in list(sys.modules.items()):
        package, file = name.partition(".")[0], _source_file(module)
        is_script = module is sys.modules.get(_MAIN)
        if file and not is_script and package != OURS and (package in named or not _is_installed(file)):
            code[name] = _MODULES.hash(name, module, Path(file))
    return code


def script_hash(command_start: float) -> str:
    """For classes of the running script. Those typed into a notebook are never taken for an earlier command's."""
    file = _source_file(sys.modules[_MAIN])
    return (file and _hash_if_older(Path(file), _process_start())) or _hash(f"{os.getpid()} {command_start}".encode())


def is_current(code: Code) -> bool:
    """Whether each of the user's modules in `code` would now run as it did. Nothing is imported."""
    return all(_current_hash(name) == known for name, known in _of_user(code).items())


def edited_since(code: Code) -> list[str]:
    """Those of its modules that are loaded now, from a file that is known to differ."""
    hashed = {name: known for name, known in _of_user(code).items() if not known.startswith(_UNKNOWN)}
    files = {name: _source_file(sys.modules.get(name)) for name in hashed}
    return [name for name, file in files.items() if file and _hash_if_older(Path(file), math.inf) != hashed[name]]


def users_code_conflicts(one: Code, other: Code) -> bool:
    return conflicts(_of_user(one), other)


def _of_user(code: Code) -> Code:
    return {name: known for name, known in code.items() if name not in (OURS, _MAIN)}


def conflicts(one: Code, other: Code) -> bool:
    """Whether they hold different versions of some module."""
    return any(other.get(name, known) != known for name, known in one.items())


def _current_hash(name: str) -> str | None:
    _MODULES.look()
    if file := _source_file(sys.modules.get(name)):
        return _MODULES.hash(name, sys.modules[name], Path(file))
    unloaded = _locate(name)
    return _hash_if_older(unloaded, time.time()) if unloaded else None


def _locate(name: str) -> Path | None:
    top, *parts = name.split(".")
    try:
        spec = find_spec(top)
        for part in parts:  # find_spec would import the packages on the way
            folders = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(part, list(folders)) if folders else None
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def _source_file(module: object) -> str | None:
    return vars(module).get("__file__") if isinstance(module, ModuleType) else None


def _hash_if_older(file: Path, moment: float) -> str | None:
    try:
        content = file.read_bytes()
        return _hash(content) if _changed_at(file) <= moment else None
    except OSError:
        return None


def _changed_at(file: Path) -> float:
    try:
        status = file.stat()
    except OSError:
        return math.inf
    # An mtime can be set to any date. On Windows, ctime is the file's creation.
    return max(status.st_mtime, status.st_ctime) if os.name == "nt" else status.st_ctime


def _has_stale_bytecode(module: ModuleType, file: Path) -> bool:
    """Python takes its cached bytecode for current after an edit that keeps the size and the second."""
    cached = Path(vars(module).get("__cached__") or "")
    edited = file.stat().st_mtime
    return cached.is_file() and int(edited) <= cached.stat().st_mtime < edited


@cache
def _process_start() -> float:
    import psutil

    started = psutil.Process().create_time()
    if sys.platform == "linux":  # psutil counts from the boot's time, which it knows in whole seconds only
        started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return started


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return "site-packages" in path.parts or any(map(path.is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[str]:
    return [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(_PACKAGE.with_name("hydra_plugins"))]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
