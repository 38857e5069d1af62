"""Between the user's DataFrames and ours: read theirs, and give ours the types of their ids and dates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.table import Table
from forecastlab.errors import UserError
from forecastlab.support.settings import Settings, json_values
from forecastlab.support.targets import build_target

_WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,17}"


@dataclass(frozen=True)
class FrameTypes:
    """What files do not record of the DataFrame that they came from."""

    numbered: tuple[str, ...] = ()  # the id and grouping columns that held whole numbers, which are stored as text
    dates: pd.PeriodDtype | pd.DatetimeTZDtype | None = None

    @staticmethod
    def of(frame: pd.DataFrame, panel: Panel) -> "FrameTypes":
        levels = list(map(frame.index.get_level_values, range(frame.index.nlevels)))
        texts = [frame.columns, *levels]
        texts += [column for _, column in frame.select_dtypes(exclude=["number", "datetime", "datetimetz"]).items()]
        numbered = [
            name
            for name, ids in ({"unique_id": list(panel.ids)} | panel.id_columns | (panel.hierarchy or {})).items()
            if pd.Index(ids).str.fullmatch(_WHOLE_NUMBER).all() and not any(text.isin(ids[:1]).any() for text in texts)
        ]
        named = [column for name, column in frame.items() if [str(name).strip()] == panel.source_columns.get("time")]
        kinds = [place.dtype for place in named or [*levels, frame.columns]]
        dates = next((kind for kind in kinds if isinstance(kind, pd.PeriodDtype | pd.DatetimeTZDtype)), None)
        return FrameTypes(tuple(numbered), dates)

    def restored(self, table: pd.DataFrame) -> pd.DataFrame:
        """So that it merges with the user's frame. `table` has dates, and not their text."""
        columns = {}
        for name in (name for name in self.numbered if name in table):
            cells = table[name]
            if cells.dropna().str.fullmatch(_WHOLE_NUMBER).all():  # a launch may have another kind of id
                columns[name] = cells.astype("Int64" if cells.hasnans else "int64")
        for name in (name for name in ("ds", "cutoff") if name in table and table[name].dtype.kind == "M"):
            stamps = table[name]
            if isinstance(self.dates, pd.PeriodDtype):
                columns[name] = stamps.dt.tz_localize(None).astype(self.dates)
            elif self.dates and stamps.dt.tz:
                columns[name] = stamps.astype(self.dates)
            elif self.dates:  # days and longer steps follow the local calendar
                local = stamps.dt.tz_localize(self.dates.tz, np.ones(len(stamps), bool), "shift_forward")
                columns[name] = local.astype(self.dates)
        return table.assign(**columns)


def table_source(data: Settings, **frames: pd.DataFrame | None) -> Table:
    """What reads those `frames`, of which all but `frame` may be None."""
    for name, given in frames.items():
        if not isinstance(given, pd.DataFrame) and (given is not None or name == "frame"):
            raise UserError(f"{name} is a {type(given).__name__}.", "Give a pandas DataFrame.")
    return build_target(Table, data, "data")


def key_groups(settings: Mapping[str, Any] | None, allowed: tuple[str, ...], function: str) -> dict[str, Settings]:
    """The `settings` of a call that brings newer data, by group. `allowed` lists whole groups and single keys."""
    groups: dict[str, Settings] = {"data": {}, "device": {}, "task": {}}
    for key, value in json_values(settings or {}).items():
        group, _, name = ("device.name" if key == "device" else key).partition(".")
        if (group not in allowed and key not in allowed) or not name:
            raise UserError(f"{key} is not for {function}: the run fixes the model and the task.", "Leave it out.")
        groups[group][name] = value
    return groups
