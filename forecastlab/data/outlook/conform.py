"""Lay newer data out as a saved model knows it: the same series, columns, graph and phase."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from forecastlab.data.categories import Categories
from forecastlab.data.launches import Labels, Launches
from forecastlab.data.limits import MAX_ROWS
from forecastlab.data.panel import Columns, Panel, first_true
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names
from forecastlab.messages.data import SeasonPhaseAssumed, UnseenLevels


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelTail(Panel):
    """The last rows of a panel, which remember what the rows before them showed of the series' bounds."""

    signed: np.ndarray  # [series]: was negative in an earlier row, so its forecast is not clipped at zero
    ceilings: np.ndarray | float = np.inf  # [series]

    @staticmethod
    def of(panel: Panel, signed: np.ndarray, ceilings: np.ndarray | float = np.inf) -> "PanelTail":
        return PanelTail(
            **{field.name: getattr(panel, field.name) for field in fields(Panel)}, signed=signed, ceilings=ceilings
        )

    @property
    def earlier_ceilings(self) -> np.ndarray:
        return np.broadcast_to(self.ceilings, self.series)

    @cached_property
    def first_negative(self) -> np.ndarray:
        return np.where(self.signed, -1, first_true(self.target < 0))


def conform(newer: Panel, schema: Panel, old_start: bool = False) -> tuple[Panel, Panel]:
    """The schema's series in its order, empty where `newer` lacks them; and the series that only `newer` has.

    `schema` holds the last rows of the model's data. `old_start` says that `newer` was dated by the old data.start.
    """
    place = pd.Index(newer.ids).get_indexer(schema.ids)  # [schema's series], -1 where absent
    new = np.setdiff1d(np.arange(newer.series), place)
    warnings = list(newer.warnings)
    clock = _clock(newer, schema, place, old_start, warnings)
    past, future = (_covariates(role, newer, schema, place, warnings) for role in ("past", "future"))
    known = replace(
        schema,
        target=_series(newer.target, place),
        clock=_clock_of(clock, place),
        past=past,
        future=future,
        notes=newer.notes,
        warnings=tuple(warnings),
        hierarchy=_known_hierarchy(newer, schema, place),
        launches=_launches(newer, schema),
        bounds=newer.bounds,
        early=newer.early,
    )
    past, future = (_covariates(role, newer, schema, new, []) for role in ("past", "future"))
    return known, Panel(
        newer.target[:, new],
        tuple(newer.ids[index] for index in new),
        _clock_of(clock, new),
        past,
        future,
        _static({name: values[new] for name, values in newer.static.items()}, newer.categories, schema, len(new)),
        id_columns=_labels_of(newer.id_columns, new),
        hierarchy=_labels_of(newer.hierarchy or {}, new),
        holidays=newer.of_series(new).holidays if schema.holidays and len(new) else (),
        categories=schema.categories,
        bounds=newer.bounds,
    )


def side_by_side(known: Panel, new: Panel) -> Panel:
    """Both parts that `conform` gives, without past covariates."""
    parts = (known, new)
    offsets = np.concatenate([np.broadcast_to(part.clock.offsets, part.series) for part in parts])
    future = dict(known.future)
    for name in future if new.series else ():
        # A column that all series share stays one column.
        if future[name].shape[1] > 1 or not np.array_equal(future[name], new.future[name], equal_nan=True):
            future[name] = np.hstack([_series(part.future[name], np.arange(part.series)) for part in parts])
    regions = [np.broadcast_to(part.holidays or known.holidays[:1], part.series) for part in parts if known.holidays]
    return PanelTail(
        np.hstack([known.target, new.target]),
        known.ids + new.ids,
        replace(known.clock, offsets=offsets if np.ptp(offsets) else offsets[:1]),
        future=future,
        static={name: np.concatenate([values, new.static[name]]) for name, values in known.static.items()},
        id_columns=_joined(known.id_columns, new.id_columns, new.ids),
        target_name=known.target_name,
        hierarchy=None if known.hierarchy is None else _joined(known.hierarchy, new.hierarchy or {}, new.ids),
        holidays=tuple(region for of_part in regions for region in of_part.tolist()),
        launches=known.launches,
        source_columns=known.source_columns,
        categories=known.categories,
        bounds=known.bounds,
        signed=np.pad(known.first_negative < known.rows, (0, new.series)),
    )


def with_launch_series(panel: Panel) -> Panel:
    """With its launches as series that have no value, and without covariates in time."""
    if not (launches := panel.launches):
        return panel
    clock = replace(panel.clock, offsets=panel.clock.offsets.max(keepdims=True))
    blank = np.full((panel.rows, len(launches.ids)), np.nan)
    labels: dict[str, Any] = {"id_columns": launches.id_columns, "hierarchy": launches.hierarchy}
    new = Panel(blank, launches.ids, clock, static=launches.static, categories=panel.categories, **labels)
    return side_by_side(replace(panel, future={}, launches=None), new)


def _labels_of(labels: Labels, chosen: np.ndarray) -> Labels:
    return {name: [texts[index] for index in chosen] for name, texts in labels.items()}


def _joined(first: Labels, second: Labels, ids: tuple[str, ...]) -> Labels:
    return {name: texts + second.get(name, list(ids)) for name, texts in first.items()}


def _known_hierarchy(newer: Panel, schema: Panel, place: np.ndarray) -> Labels | None:
    """As the newer data has it. A series that it lacks keeps its old place, so the backtest's totals stay whole."""
    if newer.hierarchy is None:
        return None
    labels = {}
    for name, texts in newer.hierarchy.items():
        old = (schema.hierarchy or {}).get(name, [""] * schema.series)
        labels[name] = [texts[index] if index >= 0 else label for index, label in zip(place, old, strict=True)]
    return labels


def _launches(newer: Panel, schema: Panel) -> Launches | None:
    """A series that the model knows is none, even where only the future file has it."""
    given = newer.launches
    if not given or not len(kept := np.flatnonzero(~pd.Index(given.ids).isin(schema.ids))):
        return None
    static = {name: values[kept] for name, values in given.static.items()}
    static = _static(static, newer.categories, schema, len(kept))
    id_columns, hierarchy = _labels_of(given.id_columns, kept), _labels_of(given.hierarchy, kept)
    future = {name: values[:, kept] for name, values in given.future.items()}
    return Launches(tuple(given.ids[at] for at in kept), given.first_step[kept], static, id_columns, hierarchy, future)


def _static(given: Columns, categories: Categories, schema: Panel, series: int) -> Columns:
    """`given`, which has those `categories`, under the schema's names. An absent level is 0, an absent column NaN."""
    categorical = categories.columns_of(filter(categories.is_indicator, given))
    return {
        name: given.get(name, np.full(series, 0.0 if schema.categories.column_of(name) in categorical else np.nan))
        for name in schema.static
    }


def _series(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The columns at `place` of values [time, series or 1], and NaN where it is -1."""
    return np.where(place >= 0, values[:, place % values.shape[1]], np.nan)


def _clock_of(clock: Clock, place: np.ndarray) -> Clock:
    return clock if len(clock.offsets) == 1 else replace(clock, offsets=clock.offsets[place])


def _clock(newer: Panel, schema: Panel, place: np.ndarray, old_start: bool, warnings: list[Message]) -> Clock:
    """The newer rows, counted in the model's own steps."""
    _check_frequency(newer, schema.clock)
    shift = _steps_between(schema.clock, newer.clock)
    offsets = newer.clock.offsets + shift
    if schema.clock.retail and replace(schema.clock, offsets=offsets).label(newer.rows - 1) != newer.clock.label(
        newer.rows - 1
    ):
        raise UserError(
            f"The newer data's periods, up to {newer.last_label}, have left the model's calendar, {schema.clock.freq}.",
            "Fit again on the newer data.",
        )
    # Rows without a time column always start at step 0, wherever the file was cut.
    numbered = old_start or not (shift or newer.clock.dated)
    if numbered and np.ptp(offsets) == np.ptp(schema.clock.offsets) == 0:
        implied = schema.clock.offsets[0] - _rows_that_repeat(newer, schema, place)  # the step of the first row
        if len(implied) == 1:
            offsets = implied
        elif offsets[0] not in implied:
            if old_start:
                raise UserError(
                    "The newer rows have no dates, and do not include the last rows of the run's data.",
                    "Set data.start to the moment of their first row.",
                )
            warnings.append(SeasonPhaseAssumed())
    return replace(schema.clock, offsets=offsets)


def _check_frequency(newer: Panel, trained: Clock) -> None:
    rows = np.flatnonzero(newer.observed.any(axis=1))
    apart = np.gcd.reduce(np.diff(rows)) if len(rows) > 3 else 1  # above 1: a coarser file, read with the old data.freq
    if apart > 1 or not _same_step(newer.clock, trained):
        raise UserError(
            f"The newer data has {f'values {apart} steps apart' if apart > 1 else _step_name(newer.clock)}, "
            f"and the model was fitted on {_step_name(trained)}.",
            "Give data at the model's frequency"
            + (f", or set data.freq={trained.freq} if it was misjudged." if trained.freq else "."),
        )


def _same_step(one: Clock, other: Clock) -> bool:
    if one.retail or other.retail:  # a short file fits several rules for the year's end, so only the dates tell
        return bool(one.retail and other.retail)
    if one.freq and other.freq:
        return to_offset(one.freq).freqstr == to_offset(other.freq).freqstr and one.dated == other.dated
    return not one.freq and not other.freq and one.interval == other.interval


def _step_name(clock: Clock) -> str:
    if not clock.freq:
        return f"undated steps of {clock.interval}"
    return f"frequency {clock.freq if clock.retail else to_offset(clock.freq).freqstr}" + (
        "" if clock.dated else " without dates"
    )


def _steps_between(trained: Clock, newer: Clock) -> int:
    """The model's step at which the newer data's step 0 falls."""
    if not trained.dated:
        steps, off_grid = divmod(newer.first - trained.first, trained.interval)
    elif bool(trained.timezone) != bool(newer.timezone):
        raise UserError(
            "Only one of the newer data and the model's data has a timezone.",
            f"Set data.timezone={trained.timezone}." if trained.timezone else "Give local times without offsets.",
        )
    else:
        about = int((newer.dates(0, 1)[0] - trained.dates(0, 1)[0]).total_seconds() / trained.seconds)
        if abs(about) > MAX_ROWS:
            raise UserError(
                f"The newer data starts at {newer.label(0)}, over {MAX_ROWS:,} steps from the model's.",
                "Check the dates in data.path.",
            )
        slack = abs(about) // 10 + 5  # months and business days differ in length
        places, found = trained.locate(newer.dates(0, 1), about - slack, about + slack)
        steps, off_grid = int(places[0]), not found[0]
    if off_grid:
        raise UserError(
            f"The newer data's times, such as {newer.label(0)}, fall between the model's, such as {trained.label(0)}.",
            "Give data on the same steps as the run's in data.path.",
        )
    return steps


def _rows_that_repeat(newer: Panel, schema: Panel, place: np.ndarray) -> np.ndarray:
    """The rows of `newer` from which it repeats the schema's rows."""
    shared = np.flatnonzero(place >= 0)[:16]
    target, rows = newer.target[:, place[shared]], np.arange(newer.rows - schema.rows + 1)
    for row, values in enumerate(schema.target[:, shared]):
        rows = rows[np.isclose(target[rows + row], values, atol=0, equal_nan=True).all(axis=1)]
    return rows


def _covariates(role: str, newer: Panel, schema: Panel, place: np.ndarray, warnings: list[Message]) -> Columns:
    given: Columns = getattr(newer, role)
    trained: Columns = getattr(schema, role)
    columns = {}
    for name, old in trained.items():
        column = schema.categories.column_of(name)
        of_column = [given[other] for other in newer.categories.names_of(column) if other in given]
        if name in given:
            values = given[name]
        elif of_column and schema.categories.is_indicator(name) and column in newer.categories.levels:
            values = of_column[0] * 0  # a level that does not occur in the newer data
        elif of_column:
            raise UserError(
                f"The column {column} holds numbers in one of the newer data and the model's, and text in the other.",
                "Write its values as in the run's data.",
            )
        else:
            raise UserError(
                f"The newer data lacks the column {column}, which the model reads.", f"Add it, as one of data.{role}."
            )
        columns[name] = values if values.shape[1] == old.shape[1] == 1 else _series(values, place)
    categorical = schema.categories.columns_of(filter(schema.categories.is_indicator, trained))
    if unseen := [name for name in given if name not in trained and newer.categories.column_of(name) in categorical]:
        warnings.append(UnseenLevels(Names.of(unseen)))
    return columns
