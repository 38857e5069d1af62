"""A data set in a study's folder. All its runs share one copy in memory, for as long as any of them uses it."""

import json
from pathlib import Path
from weakref import WeakValueDictionary

from forecastlab.data.panel import Panel
from forecastlab.runs.files import check_parts, read_json, read_parts
from forecastlab.runs.migrations.data import migrate_panel

_in_memory: WeakValueDictionary[tuple[Path, int], Panel] = WeakValueDictionary()


def read_panel(stem: Path) -> Panel:
    check_parts(stem)
    if (panel := _in_memory.get(_key(stem))) is None:
        panel = _in_memory[_key(stem)] = migrate_panel(*read_parts(stem))
    return panel


def share_panel(stem: Path, panel: Panel) -> None:
    """Let `read_panel` return this panel, which has the stored one's fingerprint, unless their notes differ."""
    if _key(stem) not in _in_memory:
        about = json.loads(json.dumps(panel.parts()[1]["about"]))
        if read_json(stem.with_suffix(".json")).get("about") == about:
            _in_memory[_key(stem)] = panel


def _key(stem: Path) -> tuple[Path, int]:
    return stem.resolve(), stem.with_suffix(".json").stat().st_mtime_ns
