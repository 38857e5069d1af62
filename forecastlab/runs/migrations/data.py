"""Data and its settings, of formats 1 to 3.

Format 1 takes some years for steps. Before format 4, a panel leaves out the parts that are not set, and shows its
categories only in the names of its covariates.
"""

import re
from pathlib import Path
from typing import Any

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.table.detect.kinds import is_year
from forecastlab.messages.base import as_message
from forecastlab.runs.files import Damaged, read_json
from forecastlab.support.settings import Settings

_IDS_OF_ROWS = re.compile(r"Columns \(rows layout\): .*?; id: (.*?)(?:; .*)?\.")


def migrate_config(config: Settings, folder: Path) -> Settings:
    """The config.yaml of the run in `folder`. If its model took years for steps, newer data is read so too."""
    try:
        schema = read_json(folder / "model" / "schema.json")
    except Damaged:  # the run has no model, or the fault is reported where the model is read
        return config
    if schema["format_version"] < 4 and config["data"].get("_target_") == "table":  # its model reads one rectangle
        config = config | {"data": config["data"] | {"long_series": "together"}}
    if schema["format_version"] > 1 or schema["clock"]["freq"] or not is_year(str(schema["clock"]["first"])):
        return config
    data = config["data"] | {"time_format": "steps"}
    # With a time format, any heading that holds a digit is taken for a time, unless it is named as an id.
    for note in schema["about"]["notes"]:
        if found := _IDS_OF_ROWS.fullmatch(note):
            data["id"] = data["id"] or list(schema["id_columns"]) or [found[1]]
    return config | {"data": data}


def migrate_panel(arrays: Columns, facts: dict[str, Any]) -> Panel:
    """From what `Panel.parts` gave in any release. `facts` also holds the `format_version`."""
    facts = {"bounds": "auto"} | facts
    if facts["format_version"] > 3:
        return Panel.from_parts(arrays, facts)
    facts = {"hierarchy": None, "holidays": (), "launches": None} | facts
    facts["about"] = {"source_columns": {}} | facts["about"]
    if facts["launches"]:
        facts["launches"] = {"future": {}} | facts["launches"]
    notes = " ".join(str(as_message(note)) for note in facts["about"]["notes"])
    facts["categories"] = _levels_by_column([*facts["past"], *facts["future"], *facts["static"]], notes)
    return Panel.from_parts(arrays, facts)


def _levels_by_column(names: list[str], notes: str) -> dict[str, list[str]]:
    """Every name with an equals sign was an indicator. Even that of a numeric column stays one, as models read it so.

    A column's own name may hold the sign too. The note on the file's columns then shows where that name ends.
    """
    levels: dict[str, list[str]] = {}
    for name in names:
        if prefixes := [name[:place] for place, sign in enumerate(name) if sign == "="]:
            listed = [prefix for prefix in prefixes if re.search(rf"[:,] {re.escape(prefix)}[,;.]", notes)]
            column = listed[-1] if listed else prefixes[0]
            levels.setdefault(column, []).append(name.removeprefix(f"{column}="))
    return levels
