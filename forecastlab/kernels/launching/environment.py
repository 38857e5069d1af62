"""Keep the environment from tinygrad, which takes DEBUG, DEV, IMAGE, THREADS and 150 more plain names for its own.

os.environ itself is never changed. This file imports no library, since every import of the package runs it.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from forecastlab.kernels.launching.patching import overlaid, patched

_PREFIX = "TINYGRAD_"
_PLACES = ("CACHEDB", "XDG_CACHE_HOME")  # as are the names that end in _PATH, which say where a library is
_DEFAULTS = {"PARALLEL": "0"}  # tinygrad's own pool of compilers respawns for ever inside a worker


def shield_tinygrad() -> None:
    """Whoever imports it next. Where the user has imported it already, it keeps the settings that it has read."""
    if "tinygrad.device" in sys.modules:
        _shield_later_reads()
    else:
        sys.meta_path.insert(0, _TinygradFinder())


def _setting(name: str, default: Any = None) -> Any:
    is_place = name in _PLACES or name.endswith("_PATH")
    return os.environ.get(_PREFIX + name) or (is_place and os.environ.get(name)) or _DEFAULTS.get(name, default)


def _shield_later_reads() -> None:
    vars(sys.modules["tinygrad.helpers"])["os"] = overlaid(os, getenv=_setting)
    # On choosing a device, tinygrad would set DEV for all the user's child processes.
    vars(sys.modules["tinygrad.device"])["os"] = overlaid(os, environ={})


class _TinygradFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "tinygrad" else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _TinygradLoader(name, spec.loader.path)
        return spec


class _TinygradLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        real = os.getenv

        def getenv(key: str, default: Any = None) -> Any:
            """Other threads, and the libraries that tinygrad imports, see the environment as it is."""
            caller = sys._getframe(1).f_globals.get("__name__", "")
            return (_setting if caller.partition(".")[0] == "tinygrad" else real)(key, default)

        with patched(os, getenv=getenv):
            super().exec_module(module)
        _shield_later_reads()
