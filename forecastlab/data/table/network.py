"""A graph from an edge list or an adjacency matrix, and its nodes' coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.edges import Meaning, join_edges
from forecastlab.data.graph import Graph
from forecastlab.data.summary import some
from forecastlab.data.table.ids import read_ids
from forecastlab.data.table.keys import Keys
from forecastlab.data.table.kinds import folded, kind, words
from forecastlab.data.table.numbers import read_numbers
from forecastlab.data.table.sheet import Sheet
from forecastlab.errors import UserError

_ENDS = ({"source", "src", "from", "origin", "start"}, {"target", "dst", "dest", "to", "destination", "end"})
_WEIGHTS = {"weight", "distance", "affinity", "dist", "cost", "length", "similarity"}
_EARTH_METRES = 6_371_000

EdgeList = tuple[np.ndarray, np.ndarray, np.ndarray | None, str]  # sources, targets, weights, and how they were read


def read_graph(sheet: Sheet, ids: Sequence[str], listed: Sequence[str], keys: Keys) -> tuple[Graph, list[str]]:
    """`listed` holds the ids in the data file's order."""
    keys = replace(keys, missing=None)
    cells = _cells(sheet)
    matrix = None if keys.edge_layout == "list" or keys.edge_columns else _matrix(cells, sheet, ids, listed, keys)
    if matrix is None and (keys.edge_layout == "matrix" or (_all_numbers(cells) and len(cells.columns) > 4)):
        raise UserError(
            f"{sheet.source} has {len(cells):,} rows and {len(cells.columns):,} columns, and the data {len(ids):,} series.",
            "A matrix needs a row and a column for each series, or the same ids along both sides. "
            "For an edge list, set data.edge_columns.",
        )
    meaning: Meaning = keys.edge_weight
    if matrix is not None:
        source, target, weight, how = matrix
    else:
        source, target, weight, how, said = _list(cells, sheet, ids, keys)
        meaning = meaning or said
    graph, notes = join_edges(ids, source, target, weight, meaning, keys.directed, keys.unknown_nodes == "drop")
    weights = "none" if weight is None else meaning or "of unstated meaning"
    return graph, [f"Edges: {sheet.source} is {how}; weights: {weights}.", *sheet.notes, *notes]


def read_coordinates(sheet: Sheet, ids: Sequence[str], keys: Keys) -> tuple[np.ndarray, list[str]]:
    """[series, 2], planar: degrees become metres around their centre."""
    sheet = sheet.without_empty_rows()
    east, north = sheet.called("lon", "lng", "long", "longitude"), sheet.called("lat", "latitude")
    degrees = bool(east and north)
    axes = [*east[:1], *north[:1]] if degrees else sheet.called("x", "easting")[:1] + sheet.called("y", "northing")[:1]
    others = [column for column in range(len(sheet.names)) if column not in axes]
    if len(axes) < 2 or not others or not len(sheet):
        raise UserError(
            f"{sheet.source} has no coordinates; its columns are {sheet.listing()}.",
            "Give data.nodes a row for each series: its id, and columns called lon and lat, or x and y.",
        )
    named = [c for c in others if sheet.names[c]] or others
    nodes = read_ids(sheet, [max(named, key=lambda column: len(set(ids).intersection(sheet.factors(column)[1])))])
    for row in np.flatnonzero(nodes.codes != np.arange(len(sheet)))[:1]:
        raise UserError(f"The node {nodes.ids[nodes.codes[row]]} is repeated in {sheet.where(row)}.", "List it once.")
    place = pd.Index(nodes.ids).get_indexer(ids)
    points = np.where(place[:, None] >= 0, read_numbers(sheet, axes, replace(keys, missing=None))[0][place], np.nan)
    absent = np.isnan(points).any(axis=1)
    if absent.all():
        raise UserError(f"{sheet.source} places none of the series ({some(ids)}).", "Give data.nodes the data's ids.")
    if degrees and np.nanmax(abs(points[:, 1])) <= 90:
        turned = (points[:, 0] - points[~absent][0, 0] + 180) % 360 - 180
        points = np.radians([turned * np.cos(np.radians(np.nanmean(points[:, 1]))), points[:, 1]]).T * _EARTH_METRES
    note = f"No coordinates in {sheet.source}: {some(np.array(ids)[absent])}."
    return np.ascontiguousarray(points), [note] * bool(absent.any())


def _cells(sheet: Sheet) -> Sheet:
    """All of the table as text, its names too: only the data's ids can tell whether the first row is an edge."""
    columns, lines = [sheet.text(column) for column in range(len(sheet.names))], sheet.lines
    if any(sheet.names):
        columns = [
            pa.chunked_array([pa.array([name], pa.large_string()), *column.chunks])
            for name, column in zip(sheet.names, columns, strict=True)
        ]
        lines = lines.insert(0, sheet.header_line or -1)
    cells = replace(sheet, names=[""] * len(columns), columns=columns, lines=lines).without_empty_rows()
    columns = [values for column, values in enumerate(cells.columns) if cells.factors(column)[1] != [""]]
    if not len(cells) or not columns:
        raise UserError(f"{sheet.source} has no edges.", "Check data.edges.")
    decimal = "." if sheet.header_line is None else None
    return replace(cells, names=[""] * len(columns), columns=columns, decimal=decimal)


def _all_numbers(cells: Sheet) -> bool:
    return all(kind(cell) in ("number", "blank") for cell in cells.row(0) + cells.row(-1))


def _matrix(cells: Sheet, sheet: Sheet, ids: Sequence[str], listed: Sequence[str], keys: Keys) -> EdgeList | None:
    rows, columns = len(cells), len(cells.columns)
    if abs(rows - columns) > 1:
        return None
    top, side, known = cells.row(0), [cells.cell(row, 0) for row in range(rows)], set(ids)

    def labels(names: list[str]) -> bool:
        return len(set(names)) == len(names) and len(known.intersection(names)) > len(names) / 2

    # A DataFrame's default labels 0, 1, 2 are none.
    counted = sheet.header_line is None and top == [str(column) for column in range(columns)]
    if (
        rows == columns
        and sorted(top[1:]) == sorted(side[1:])
        and len(set(top[1:])) == rows - 1 > 1
        and (labels(top[1:]) or rows != len(ids))
    ):
        sources, targets, corner = side[1:], top[1:], (1, 1)
    elif rows == columns + 1 and labels(top):
        sources, targets, corner = top, top, (1, 0)
    elif columns == rows + 1 and labels(side) and cells.kind(1) == "number":
        sources, targets, corner = side, side, (0, 1)
    elif rows - counted == columns == len(ids) and _all_numbers(cells):
        sources, targets, corner = list(listed), list(listed), (int(counted), 0)
    else:
        return None
    body = cells.take(slice(corner[0], None))
    if any(body.kind(column) == "text" for column in range(corner[1], columns)):
        return None
    if (
        corner != (1, 1)
        and columns <= 3
        and not keys.edge_layout
        and known.issuperset(body.factors(0)[1] + body.factors(1)[1])
    ):
        raise UserError(
            f"{sheet.source} may be a list of edges or an adjacency matrix.",
            "Set data.edge_layout=list or data.edge_layout=matrix.",
        )
    weights = read_numbers(body, range(corner[1], columns), keys, endless=True)[0]
    source, target = np.nonzero((weights != 0) & ~np.isnan(weights) & (weights != np.inf))
    how = "a labelled matrix, joined by id"
    if corner[1] == 0 and not (corner[0] and labels(top)):
        how = f"an unlabelled matrix, which follows the order of the data's columns or series ({some(listed, 3)})"
    found = weights[source, target]
    return (
        np.array(sources, object)[source],
        np.array(targets, object)[target],
        None if (found == 1).all() else found,
        how,
    )


def _list(
    cells: Sheet, sheet: Sheet, ids: Sequence[str], keys: Keys
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, str, Meaning]:
    known, top = set(ids), cells.row(0)
    an_edge = sum(cell in known for cell in top) >= 2 or (
        not any(map(_end_named, top)) and any(cell in known or kind(cell) == "number" for cell in top)
    )
    if not an_edge or (sheet.header_line is None and any(sheet.names)):
        cells = replace(cells, names=top).take(slice(1, None))
    cells = cells.without_footer()
    if not len(cells) or len(cells.columns) < 2:
        raise UserError(
            f"{sheet.source} has no edges.", "Give data.edges a row for each: the two ids and, if you like, a weight."
        )
    columns = cells.find(keys.edge_columns, "data.edge_columns") or _edge_columns(cells, known)
    ends = [read_ids(cells, [column]) for column in columns[:2]]
    source, target = (np.array(end.ids, object)[end.codes] for end in ends)
    weight = read_numbers(cells, columns[2:], keys)[0][:, 0] if len(columns) > 2 else None
    meanings: dict[str, Meaning] = {"distance": "distance", "affinity": "affinity"}
    said = meanings.get(folded(cells.names[columns[-1]]))
    how = f"a list from {cells.name(columns[0])} to {cells.name(columns[1])}"
    return source, target, weight, how + "".join(f", weighted by {cells.name(column)}" for column in columns[2:]), said


def _end_named(name: str) -> bool:
    return not (_ENDS[0] | _ENDS[1]).isdisjoint(words(name))


def _edge_columns(cells: Sheet, known: set[str]) -> list[int]:
    every = range(len(cells.names))
    share = {column: np.mean([text in known for text in cells.factors(column)[1]]) for column in every}
    named = [[column for column in every if end & set(words(cells.names[column]))] for end in _ENDS]
    weights = [column for column in every if _WEIGHTS & set(words(cells.names[column]))]
    if all(named) and named[0] != named[1]:
        ends = [max(columns, key=share.__getitem__) for columns in named]
    else:
        rest = [column for column in every if column not in weights and (cells.names[column] or not any(cells.names))]
        ends = [column for column in rest if share[column] > 0.5][:2]
        ends = ends if len(ends) == 2 else rest[:2]
    numbers = [
        c for c in every if c not in ends and cells.kind(c) == "number" and (cells.names[c] or not any(cells.names))
    ]
    weights = [column for column in weights if column not in ends] or numbers
    if len(set(ends)) < 2 or len(weights) > 1:
        raise UserError(
            f"It is unclear which of the columns {cells.listing()} of {cells.source} are the ends and the weight.",
            "Set data.edge_columns=[FROM,TO,WEIGHT], or [FROM,TO] for no weights.",
        )
    return ends + weights
