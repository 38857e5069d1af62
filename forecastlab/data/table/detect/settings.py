"""The keys of data=table. conf/data/table.yaml explains each."""

import zoneinfo
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from forecastlab.data.graphs.edges import Meaning
from forecastlab.data.panel import StatedBounds, stated_range
from forecastlab.data.screening.last_period import LastPeriod
from forecastlab.data.time.clock import frequency
from forecastlab.data.time.weeks import WeekCalendar
from forecastlab.errors import UserError
from forecastlab.support.settings import Group


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


TextList = Annotated[tuple[str, ...] | None, BeforeValidator(_listed)]  # None: not said; (): there are none


@dataclass(frozen=True)
class TableSettings(Group):
    path: str | None = None
    layout: Literal["long", "wide", "rows"] | None = None
    time: TextList = None
    id: TextList = None
    target: TextList = None
    past: TextList = None
    future: TextList = None
    static: TextList = None
    categorical: TextList = None
    future_path: str | None = None

    missing: TextList = None
    gaps: Literal["missing", "zero"] = "missing"
    duplicates: Literal["error", "sum", "mean", "min", "max", "first", "last"] = "error"
    align: Literal["calendar", "end"] = "calendar"
    long_series: Literal["auto", "together"] = "auto"
    freq: str | None = None
    start: str | None = None
    timezone: str | None = None

    encoding: str = "utf-8"
    sheet: str | None = None
    table: PositiveInt | None = None
    header: NonNegativeInt | None = None
    decimal: Literal["point", "comma"] | None = None
    dash: Literal["zero", "missing"] | None = None
    dayfirst: bool | None = None
    time_format: str | None = None
    weeks: WeekCalendar | None = None
    empty_rows: Literal["error", "skip", "gap"] = "error"
    similar_ids: Literal["error", "merge", "keep"] = "error"

    edges: str | None = None
    edge_layout: Literal["list", "matrix"] | None = None
    edge_columns: TextList = None
    edge_weight: Meaning = None
    directed: bool = True
    unknown_nodes: Literal["error", "drop"] = "error"
    nodes: str | None = None

    hierarchy: TextList = None
    holidays: str | None = None
    bounds: StatedBounds = "auto"
    last_period: LastPeriod = "auto"

    def __post_init__(self) -> None:
        low, high = stated_range(self.bounds)
        if not low < high:
            raise UserError(f"data.bounds=[{low:g},{high:g}] holds no value.", "Give the lower bound first.")
        if self.freq:
            frequency(self.freq)
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UserError(
                f"data.encoding={self.encoding} is not an encoding.", "Set it to one such as utf-8, cp1252 or utf-16."
            ) from None
        try:
            zoneinfo.ZoneInfo(self.timezone or "UTC")
        except (LookupError, ValueError, OSError):
            raise UserError(
                f"data.timezone={self.timezone} is not a timezone.", "Set it to one such as UTC or Europe/Berlin."
            ) from None
        if self.edge_columns is not None and len(self.edge_columns) not in (2, 3):
            raise UserError("data.edge_columns needs two or three names.", "Set data.edge_columns=[FROM,TO,WEIGHT].")
