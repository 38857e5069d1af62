"""Series that only add up the others, and would be counted twice."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.data.table.detect.column_roles import Roles
from forecastlab.data.table.detect.kinds import NAME_OF_A_SUM
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, joint_codes
from forecastlab.data.table.parse.records import Records, read_records
from forecastlab.messages.base import Names
from forecastlab.messages.data import SumsLeftOut


def without_sums(sheet: Sheet, roles: Roles, records: Records, settings: TableSettings) -> tuple[Sheet, Roles, Records]:
    """It takes both the name of a total and the values of one. A long table's is left out only for data.hierarchy."""
    if roles.layout == "long":
        rows = _rows_of_sums(sheet, roles, records) if settings.hierarchy is not None else np.zeros(0, int)
        if not len(rows):
            return sheet, roles, records
        left_out = [records.groups.ids[code] for code in np.unique(records.groups.codes[rows])]
        sheet.notes.append(SumsLeftOut(Names.of(left_out)))
        sheet = sheet.take(np.delete(np.arange(len(sheet)), rows))
        return sheet, roles, read_records(replace(sheet, notes=[], warnings=[]), roles, settings)
    sums = [] if settings.target else _columns_of_sums(records)
    if not sums:
        return sheet, roles, records
    sheet.notes.append(SumsLeftOut(Names.of(records.names[column] for column in sums)))
    kept = np.delete(np.arange(len(records.names)), sums)
    records = replace(
        records,
        values=records.values[:, kept],
        marked=records.marked[:, kept],
        names=[records.names[column] for column in kept],
        parts={name: [texts[column] for column in kept] for name, texts in records.parts.items()},
    )
    if roles.layout == "rows":
        return sheet.take(kept), roles, records
    return sheet, replace(roles, target=[roles.target[column] for column in kept]), records


def _columns_of_sums(records: Records) -> list[int]:
    """Each adds up all the others or, as a subtotal, those between it and the next total on one side."""
    named = [column for column, name in enumerate(records.names) if NAME_OF_A_SUM.search(name)]
    bounds = [-1, *named, len(records.names)]
    sums = []
    for before, column, after in zip(bounds, named, bounds[2:], strict=False):
        others = np.delete(np.arange(len(records.names)), named)
        for group in (others, np.arange(before + 1, column), np.arange(column + 1, after)):
            is_subtotal = len(group) < len(others)
            if len(group) < 2 or (is_subtotal and len(named) == 1):
                continue
            parts = records.values[:, group]
            if _add_up(records.values[:, column], np.nansum(parts, axis=1), np.isnan(parts).any(axis=1), len(group)):
                sums.append(column)
                break
    return sums


def _rows_of_sums(sheet: Sheet, roles: Roles, records: Records) -> np.ndarray:
    """Those with a total's name in an id column. Each adds up the rows that share its time and its other ids."""
    factors = [sheet.factors(column) for column in roles.id]
    named = [np.array([bool(NAME_OF_A_SUM.search(text)) for text in texts])[codes] for codes, texts in factors]
    if not any(flags.any() for flags in named):
        return np.zeros(0, int)
    values, is_sum = records.values[:, 0], np.zeros(len(sheet), bool)
    levels = joint_codes([flags.astype(np.int64) for flags in named])
    plain = ~np.any(named, axis=0)
    for level in np.unique(levels[~plain]):
        rows = np.flatnonzero(levels == level)
        shared = [codes for (codes, _), flags in zip(factors, named, strict=True) if not flags[rows[0]]]
        group = joint_codes([records.timestamps.codes, *shared])
        parts = pd.Series(values[plain]).groupby(group[plain]).agg(["sum", "count"]).reindex(group[rows]).fillna(0)
        counts = parts["count"].to_numpy()
        most = pd.Series(counts).groupby(records.groups.codes[rows]).transform("max").to_numpy()
        is_sum[rows] = _add_up(values[rows], parts["sum"].to_numpy(), counts < most, int(counts.max()))
    return np.flatnonzero(is_sum)


def _add_up(total: np.ndarray, summed: np.ndarray, incomplete: np.ndarray, count: int) -> bool:
    """In nearly all rows, up to the rounding of `count` parts. A row that lacks a part cannot disprove it."""
    given = total[~np.isnan(total)]
    digits = next((digits for digits in range(6) if np.allclose(given, given.round(digits), 0, 1e-9)), 6)
    rounding = np.minimum(0.5 * (count + 1) * 10.0**-digits, 0.02 * abs(total))
    agrees = abs(total - summed) <= rounding + 1e-6 * abs(total)
    telling = (agrees | ~incomplete) & ~np.isnan(total) & ((total != 0) | (summed != 0))
    return bool(telling.any() and agrees[telling].mean() >= 0.95)
