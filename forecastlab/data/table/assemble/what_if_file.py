"""A what-if's rows may name whole groups of series, such as a region, in the place of ids."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.launches import Labels
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.errors import UserError


def with_a_row_for_each_series(sheet: Sheet, ids: Labels, groups: Labels) -> Sheet:
    """With all the id columns `ids`, where it has some of them, some of `groups`, or none. Each list is [series]."""
    labels = {name: texts for name, texts in (groups | ids).items() if sheet.called(name)}
    if all(name in labels for name in ids):
        return sheet
    rows = pd.DataFrame({"row": np.arange(len(sheet)), "all": 0})
    series = pd.DataFrame({"series": np.arange(len(next(iter(ids.values())))), "all": 0})
    for key, (name, texts) in enumerate(labels.items()):
        codes, given = sheet.factors(sheet.called(name)[0])
        rows[key], series[key] = pd.Index(given).str.casefold()[codes], pd.Index(texts).str.casefold()
    pairs = rows.merge(series, "left", on=["all", *range(len(labels))])
    if (unmatched := pairs["row"][pairs["series"].isna()]).size:
        row = int(unmatched.iloc[0])
        named = " and ".join(f"{name} {sheet.cell(row, sheet.called(name)[0])!r}" for name in labels)
        raise UserError(f"No series has {named}, as {sheet.where(row)} does.", "Write it as the data does.")

    sheet, chosen = sheet.take(pairs["row"].to_numpy()), pairs["series"].to_numpy(int)
    kept = [column for column in range(len(sheet.names)) if column not in sheet.called(*labels)]
    added = [pa.chunked_array([pa.array(texts).take(chosen)]) for texts in ids.values()]
    names = [*(sheet.names[column] for column in kept), *ids]
    return replace(sheet, names=names, columns=[*(sheet.columns[column] for column in kept), *added])
