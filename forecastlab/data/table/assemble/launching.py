"""Find the launches among the ids that only the future file has."""

import numpy as np
import pandas as pd

from forecastlab.data.launches import Labels, Launches
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.table.assemble.future_file import FutureRows
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.parse.covariates import Covariate
from forecastlab.data.table.parse.labels import read_labels, refuse_blanks

Roles = dict[str, dict[int, Covariate]]  # by role, and by their column in the data
_MOST_STEPS = 5_000_000  # of all launches together; a date far beyond any horizon must not fill the memory


def read_launches(future: FutureRows, panel: Panel, covariates: Roles, settings: TableSettings) -> Launches:
    """Their static values and their place in the hierarchy come from their own rows, where the file has the columns."""
    rows = future.launch_rows
    sheet, (groups, own) = future.sheet.take(rows), pd.factorize(future.ids.codes[rows], sort=True)
    ids = [future.ids.ids[code] for code in own]
    parts = {
        name: [texts[code] for code in own]
        for name, texts in zip(panel.id_columns, future.ids.parts.values(), strict=True)
    }

    values: Columns = {}
    for covariate in covariates["static"].values():
        table = np.full((len(ids), len(covariate.names)), np.nan)
        if columns := sheet.called(covariate.name):
            table = covariate.by_group(sheet, columns[0], settings, groups, ids)
        values |= dict(zip(covariate.names, table.T.copy(), strict=True))

    hierarchy = {}
    for name, known in (panel.hierarchy or {}).items():
        labels = [""] * len(ids)
        if columns := sheet.called(name):
            labels = read_labels(sheet, columns[0], groups, ids, "data.hierarchy", name in parts)
        spelling = {label.casefold(): label for label in known} | {label: label for label in known}
        labels = [spelling.get(label) or spelling.get(label.casefold(), label) for label in labels]
        hierarchy[name] = _implied(labels, parts, known, panel.id_columns)
        refuse_blanks(hierarchy[name], ids, name, "data.hierarchy", sheet.source)
    first_step = pd.Series(future.launch_steps).groupby(groups).min().to_numpy()
    return Launches(tuple(ids), first_step, values, parts, hierarchy, read_launch_values(future, covariates, settings))


def read_launch_values(future: FutureRows, covariates: Roles, settings: TableSettings) -> Columns:
    """The known-future columns that the file has, each [step, launch]. Rows for one step are averaged."""
    sheet, groups = (
        future.sheet.take(future.launch_rows),
        pd.factorize(future.ids.codes[future.launch_rows], sort=True)[0],
    )
    near = future.launch_steps < _MOST_STEPS // (groups.max() + 1)
    values: Columns = {}
    for covariate in covariates["future"].values():
        if (columns := sheet.called(covariate.name)) and near.any():
            given = pd.DataFrame(covariate.read(sheet, columns[0], settings)[near])
            by_cell = given.groupby([future.launch_steps[near], groups[near]]).mean()
            table = np.full((len(covariate.names), future.launch_steps[near].max() + 1, groups.max() + 1), np.nan)
            table[:, *map(by_cell.index.get_level_values, (0, 1))] = by_cell.to_numpy().T
            values |= dict(zip(covariate.names, table, strict=True))
    return values


def _implied(labels: list[str], parts: Labels, known: list[str], known_parts: Labels) -> list[str]:
    """With blanks filled from a part of the id that settles the label, as a shop does its region."""
    for name, texts in known_parts.items():
        pairs = set(zip(texts, known, strict=True))
        if len(label_of := dict(pairs)) == len(pairs):
            labels = [label or label_of.get(part, "") for label, part in zip(labels, parts[name], strict=True)]
    return labels
