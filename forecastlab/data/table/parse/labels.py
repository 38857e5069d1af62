"""Columns that say something of a whole series: its place in data.hierarchy, and whose holidays it keeps."""

import numpy as np
import pandas as pd

from forecastlab.data.special_days.holidays import region_code
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.errors import UserError


def read_labels(sheet: Sheet, column: int, groups: np.ndarray, ids: list[str], key: str, is_id: bool) -> list[str]:
    """[group], "" where none is given. One row of each group is enough. `groups` [row] indexes `ids`.

    Spellings that differ only in letter case are one label, the commonest, unless they tell series apart.
    """
    codes, texts = sheet.factors(column)
    if not is_id:
        spelling = pd.Series(np.bincount(codes)).groupby([text.casefold() for text in texts]).transform("idxmax")
        codes = spelling.to_numpy()[codes]
    given = np.flatnonzero(np.array([text != "" for text in texts])[codes])
    first = np.full(len(ids), -1)
    first[groups[given[::-1]]] = given[::-1]
    if len(differing := given[codes[given] != codes[first[groups[given]]]]):
        row, name = int(differing[0]), sheet.name(column)
        earlier = int(first[groups[row]])
        raise UserError(
            f"Series {ids[groups[row]]} has two values of {name}, which {key} names: {texts[codes[earlier]]} in "
            f"{sheet.line(earlier)} and {texts[codes[row]]} in {sheet.where(row)}.",
            f"Give each series one {name}, or add {name} to data.id if these are two series.",
        )
    return [texts[codes[row]] if row >= 0 else "" for row in first]


def refuse_blanks(labels: list[str], ids: list[str], column: str, key: str, source: str) -> None:
    if "" in labels:
        raise UserError(
            f"Series {ids[labels.index('')]} has no {column} in {source}, and {key} names that column.",
            f"Give its {column} on at least one of its rows.",
        )


def region_codes(labels: list[str], ids: list[str], column: str) -> tuple[str, ...]:
    """[series], or one for all."""
    codes = {
        label: region_code(label, f"The {column} of series {ids[labels.index(label)]}, {label},")
        for label in dict.fromkeys(labels)
    }
    regions = tuple(codes[label] for label in labels)
    return regions if len(set(regions)) > 1 else regions[:1]
