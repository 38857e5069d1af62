"""The one value that every data set becomes."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from forecastlab.data.blocks import by_blocks, series_blocks
from forecastlab.data.caching import per_panel
from forecastlab.data.categories import Categories
from forecastlab.data.early_rows import EarlyRows
from forecastlab.data.graphs.graph import Graph
from forecastlab.data.launches import Labels, Launches
from forecastlab.data.time.clock import Clock
from forecastlab.messages.base import Message, as_message, to_stored
from forecastlab.support.settings import Group

Columns = dict[str, np.ndarray]
StatedBounds = Literal["auto", "none"] | tuple[float | None, float | None]
_LAST_ROWS = 32
_FIRST_LOOK_BACK = 8  # rows


@dataclass(frozen=True, eq=False)
class Panel:
    """Series side by side in time. NaN is the mask: it marks every cell that was not observed.

    A covariate that all series share has one column. A categorical one is a 0/1 indicator for each of its levels.
    """

    target: np.ndarray  # [time, series], float64
    ids: tuple[str, ...]
    clock: Clock = field(default_factory=Clock)
    past: Columns = field(default_factory=dict)  # each [time, series or 1]
    future: Columns = field(default_factory=dict)  # each [time or more, series or 1]
    static: Columns = field(default_factory=dict)  # each [series]
    graph: Graph | None = None
    coordinates: np.ndarray | None = None  # [series, 2], planar
    # A published protocol's own (origin, series) pairs [example, 2] by split, in place of a split in time.
    examples: Columns = field(default_factory=dict)
    id_columns: dict[str, list[str]] = field(default_factory=dict)  # the parts of ids made of several columns
    target_name: str = "y"
    notes: tuple[Message, ...] = ()  # what the loader understood
    warnings: tuple[Message, ...] = ()
    hierarchy: Labels | None = None  # the columns to total by, coarsest first; empty for the grand total alone
    holidays: tuple[str, ...] = ()  # [series or 1]: the region whose holidays it keeps, such as US-CA
    holidays_ahead: bool = True  # false asks for the forecast as if none were coming
    launches: Launches | None = None
    source_columns: Labels = field(default_factory=dict)  # the names of its file's columns, by role
    categories: Categories = field(default_factory=Categories)  # which covariates are indicators, and of what
    bounds: StatedBounds = "auto"  # as data.bounds
    early: EarlyRows | None = None  # where a few series are far longer than the rest

    def __post_init__(self) -> None:
        if self.target.ndim != 2 or self.target.shape[1] != len(self.ids):
            raise ValueError(f"A target of shape {self.target.shape} does not fit {len(self.ids)} ids.")
        for array in (self.target, *self.past.values(), *self.future.values(), *self.static.values()):
            array.flags.writeable = False
        # A user's own source may give plain strings.
        object.__setattr__(self, "notes", tuple(map(as_message, self.notes)))
        object.__setattr__(self, "warnings", tuple(map(as_message, self.warnings)))

    @property
    def rows(self) -> int:
        return self.target.shape[0]

    @property
    def series(self) -> int:
        return self.target.shape[1]

    @property
    def last_label(self) -> str:
        """The time of the last row; where the series differ in it, the latest."""
        return self.clock.label(self.rows - 1, int(self.clock.offsets.argmax()))

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.target)

    @cached_property
    def first_observed(self) -> np.ndarray:
        """[series]: the first row with a value, or `rows` where there is none."""
        return _first_row(self, _is_observed)

    @cached_property
    def first_negative(self) -> np.ndarray:
        return _first_row(self, _is_negative)

    @property
    def earlier_ceilings(self) -> np.ndarray:
        """[series]: those that were met in rows which it no longer holds."""
        return np.full(self.series, np.inf)

    @cached_property
    def first_fractional(self) -> np.ndarray:
        """[series]: the first row whose value is no whole number. Up to it, the series looks like a count."""
        return _first_row(self, _is_fractional)

    @cached_property
    def filled(self) -> np.ndarray:
        """The target with each gap holding the last value before it. For inputs, never for scores."""
        return forward_fill(self.target)

    def last_values(self, origins: np.ndarray) -> np.ndarray:
        """[origin, series]: `filled[origins - 1]`, without a second table as large as the target."""
        values = self.target[origins - 1]
        gappy = np.flatnonzero((np.isnan(values) & (self.first_observed < origins[:, None])).any(axis=0))
        back = _FIRST_LOOK_BACK
        while len(gappy):  # most gaps are short, so the search widens only for the series that need it
            first = max(0, int(origins.min()) - back)
            rows = self.target[first : origins.max()]
            for block in series_blocks(len(rows), len(gappy)):
                values[:, gappy[block]] = forward_fill(rows[:, gappy[block]])[origins - 1 - first]
            gappy = gappy[np.isnan(values[origins.argmin(), gappy]) & (self.first_observed[gappy] < first)]
            back *= 8
        return values

    def head(self, rows: int) -> "Panel":
        """The panel as it stood after its first `rows` rows."""
        return replace(
            self,
            target=self.target[:rows],
            past={name: values[:rows] for name, values in self.past.items()},
            future={name: values[:rows] for name, values in self.future.items()},
        )

    def tail(self) -> "Panel":
        """Its last rows, which are enough to place newer data, without what is known of the steps after them."""
        first = max(0, self.rows - _LAST_ROWS)
        return replace(
            self,
            target=self.target[first:],
            clock=replace(self.clock, offsets=self.clock.offsets + first),
            past={name: values[first:] for name, values in self.past.items()},
            future={name: values[first : self.rows] for name, values in self.future.items()},
            examples={},
            launches=None,
            early=None,
        )

    def of_series(self, chosen: slice | np.ndarray) -> "Panel":
        """Some of its series, with what a model reads of them, but without the graph."""

        def own(values: np.ndarray) -> np.ndarray:
            return values if values.shape[-1] == 1 else np.ascontiguousarray(values[..., chosen])

        roles: dict[str, Any] = {
            role: {name: own(values) for name, values in getattr(self, role).items()}
            for role in ("past", "future", "static")
        }
        ids, holidays = (tuple(own(np.array(texts, object))) for texts in (self.ids, self.holidays or [""]))
        clock = replace(self.clock, offsets=own(self.clock.offsets))
        holidays = holidays if self.holidays else ()
        return Panel(
            own(self.target), ids, clock, holidays=holidays, categories=self.categories, bounds=self.bounds, **roles
        )

    def actuals(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """[origin, step, series], NaN beyond the data."""
        rows = origins[:, None] + np.arange(horizon)
        values = self.target[np.minimum(rows, self.rows - 1)]
        values[rows >= self.rows] = np.nan
        return values

    def parts(self) -> tuple[Columns, dict[str, Any]]:
        """The whole panel as named arrays and JSON values; `from_parts` is the inverse."""
        arrays = {"target": self.target, "offsets": self.clock.offsets, "coordinates": self.coordinates}
        facts: dict[str, Any] = {
            "ids": self.ids,
            "id_columns": self.id_columns,
            "clock": {key: getattr(self.clock, key) for key in ("start", "freq", "timezone", "first", "interval")},
            "hierarchy": self.hierarchy,
            "holidays": self.holidays,
            "launches": self.launches.to_json() if self.launches else None,
            "categories": self.categories.levels,
            "bounds": self.bounds,
            "about": {
                "target_name": self.target_name,
                "notes": [to_stored(note) for note in self.notes],
                "warnings": [to_stored(warning) for warning in self.warnings],
                "source_columns": self.source_columns,
            },
        }
        for role in _ROLES:
            facts[role] = list(getattr(self, role))
            arrays |= {f"{role}.{index}": values for index, values in enumerate(getattr(self, role).values())}
        if self.early is not None:
            early, facts["early"] = self.early.to_stored()
            arrays |= {f"early.{name}": values for name, values in early.items()}
        if self.graph is not None:
            facts["edge_weight"] = self.graph.meaning
            arrays |= {f"graph.{key}": getattr(self.graph, key) for key in ("source", "target", "weight")}
        return {name: values for name, values in arrays.items() if values is not None}, facts

    @staticmethod
    def from_parts(arrays: Columns, facts: dict[str, Any]) -> "Panel":
        graph = None
        if "graph.source" in arrays:
            weight = arrays.get("graph.weight")
            graph = Graph(arrays["graph.source"], arrays["graph.target"], weight, facts["edge_weight"])
        roles: dict[str, Any] = {
            role: {name: arrays[f"{role}.{index}"] for index, name in enumerate(facts[role])} for role in _ROLES
        }
        return Panel(
            target=arrays["target"],
            ids=tuple(facts["ids"]),
            clock=Clock(offsets=arrays["offsets"], **facts["clock"]),
            graph=graph,
            coordinates=arrays.get("coordinates"),
            id_columns=facts["id_columns"],
            target_name=facts["about"]["target_name"],
            notes=tuple(map(as_message, facts["about"]["notes"])),
            warnings=tuple(map(as_message, facts["about"]["warnings"])),
            hierarchy=facts["hierarchy"],
            holidays=tuple(facts["holidays"]),
            launches=Launches.from_json(facts["launches"]) if facts["launches"] else None,
            source_columns=facts["about"]["source_columns"],
            categories=Categories({column: tuple(levels) for column, levels in facts["categories"].items()}),
            bounds=tuple(facts["bounds"]) if isinstance(facts["bounds"], list | tuple) else facts["bounds"],
            early=EarlyRows.from_stored(with_prefix(arrays, "early."), facts["early"]) if "early" in facts else None,
            **roles,
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file it came from."""
        arrays, facts = self.parts()
        del facts["about"]
        if self.hierarchy:  # the order of its columns counts
            facts["levels"] = list(self.hierarchy)
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        for name, values in sorted(arrays.items()):
            digest.update(f"{name}{values.shape}{values.dtype}".encode())
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:16]


_ROLES = ("past", "future", "static", "examples")


@per_panel
def _first_row(panel: Panel, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return by_blocks(lambda values: first_true(test(values)), panel.target)


def _is_observed(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values)


def _is_negative(values: np.ndarray) -> np.ndarray:
    return values < 0


def _is_fractional(values: np.ndarray) -> np.ndarray:
    return values > np.floor(values)


class Source(Group, ABC):
    """A data set's recipe: a frozen dataclass whose fields are the keys of its file in conf/data."""

    @abstractmethod
    def load(self) -> Panel: ...


def with_prefix(arrays: Columns, prefix: str) -> Columns:
    """Those whose names start with `prefix`, named without it."""
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


def first_true(flags: np.ndarray) -> np.ndarray:
    """[time, series] -> [series]: the first true row, or the number of rows."""
    if not len(flags):
        return np.zeros(flags.shape[1], np.int64)
    found = flags.any(axis=0)
    return np.where(found, flags.argmax(axis=0) if found.any() else 0, len(flags))  # argmax is slow down columns


def accumulate_rows(values: np.ndarray) -> np.ndarray:
    """Sum down each column, in place. On a wide table np.cumsum is slow, as it reads against the memory's order."""
    if values.shape[1] < 500:
        return np.cumsum(values, axis=0, out=values)
    for above, row in pairwise(values):
        row += above
    return values


def running_sums(values: np.ndarray) -> np.ndarray:
    """[time, series] -> [time + 1, series]: the sum of the rows before each."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    sums[1:] = values
    return accumulate_rows(sums)


def forward_fill(values: np.ndarray) -> np.ndarray:
    """Carry the last value down each column of [time, series]. NaN stays before the first."""
    missing = np.isnan(values)
    if not (missing[1:] & ~missing[:-1]).any():  # no gap follows a value
        return values
    gappy = np.flatnonzero(missing[1:].any(axis=1)) + 1
    if len(gappy) * 200 < values.size:  # a row at a time is faster where they are few or wide
        filled = values.copy()
        for row in gappy:
            np.copyto(filled[row], filled[row - 1], where=missing[row])
        return filled
    latest = np.where(missing, 0, np.arange(len(values), dtype=np.int32)[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=0), axis=0)


def stated_range(bounds: StatedBounds) -> tuple[float, float]:
    """The lowest and the highest value, infinite where none is stated."""
    low, high = (None, None) if isinstance(bounds, str) else bounds
    return -np.inf if low is None else low, np.inf if high is None else high
