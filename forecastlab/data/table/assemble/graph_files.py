"""A graph from an edge list or an adjacency matrix, and its nodes' coordinates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.graphs.edges import Meaning, join_edges
from forecastlab.data.graphs.graph import Graph
from forecastlab.data.table.detect.kinds import folded, kind, words
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.ids import read_ids
from forecastlab.data.table.parse.numbers import read_numbers
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names, some
from forecastlab.messages.data import EdgeListRead, EdgeMatrixRead, SeriesWithoutCoordinates

_ENDS = ({"source", "src", "from", "origin", "start"}, {"target", "dst", "dest", "to", "destination", "end"})
_WEIGHTS = {"weight", "distance", "affinity", "dist", "cost", "length", "similarity"}
_EARTH_METRES = 6_371_000


@dataclass(frozen=True, eq=False)
class EdgeList:
    source: np.ndarray  # [edge]: ids
    target: np.ndarray  # [edge]: ids
    weight: np.ndarray | None  # [edge]
    meaning: Meaning
    note: Message  # how the file was read


def read_graph(
    sheet: Sheet, ids: Sequence[str], listed: Sequence[str], settings: TableSettings
) -> tuple[Graph, list[Message]]:
    """`listed` holds the ids in the data file's order."""
    settings = replace(settings, missing=None)
    cells = _cells_with_header(sheet)
    edges = None
    if settings.edge_layout != "list" and not settings.edge_columns:
        edges = _read_matrix(cells, sheet, ids, listed, settings)
    if edges is None:
        wide = len(cells.columns) > 4 and all(kind(cell) in ("number", "blank") for cell in cells.row(-1)[1:])
        if settings.edge_layout == "matrix" or (wide and not settings.edge_columns and not _has_edge_header(cells)):
            raise UserError(
                f"{sheet.source} has {len(cells):,} rows and {len(cells.columns):,} columns, "
                f"and the data {len(ids):,} series.",
                "A matrix needs a row and a column for each series, or the same ids along both sides. "
                "For an edge list, set data.edge_columns.",
            )
        edges = _read_list(cells, sheet, ids, settings)
    drop_unknown = settings.unknown_nodes == "drop"
    graph, notes = join_edges(
        ids, edges.source, edges.target, edges.weight, edges.meaning, settings.directed, drop_unknown
    )
    return graph, [edges.note, *sheet.notes, *notes]


def read_coordinates(sheet: Sheet, ids: Sequence[str], settings: TableSettings) -> tuple[np.ndarray, list[Message]]:
    """[series, 2], planar: degrees become metres around their centre."""
    sheet = sheet.without_empty_rows()
    east, north = sheet.called("lon", "lng", "long", "longitude"), sheet.called("lat", "latitude")
    degrees = bool(east and north)
    if not degrees:
        east, north = sheet.called("x", "easting"), sheet.called("y", "northing")
    axes = east[:1] + north[:1]
    others = [column for column in range(len(sheet.names)) if column not in axes]
    if len(axes) < 2 or not others or not len(sheet):
        raise UserError(
            f"{sheet.source} has no coordinates; its columns are {sheet.listing()}.",
            "Give data.nodes a row for each series: its id, and columns called lon and lat, or x and y.",
        )
    named = [c for c in others if sheet.names[c]] or others
    nodes = read_ids(sheet, [max(named, key=lambda column: len(set(ids).intersection(sheet.factors(column)[1])))])
    repeated = nodes.codes != np.arange(len(sheet))
    if repeated.any():
        row = int(repeated.argmax())
        raise UserError(f"The node {nodes.ids[nodes.codes[row]]} is repeated in {sheet.where(row)}.", "List it once.")
    place = pd.Index(nodes.ids).get_indexer(_match_case(list(ids), nodes.ids))
    points = np.where(place[:, None] >= 0, read_numbers(sheet, axes, replace(settings, missing=None))[0][place], np.nan)
    absent = np.isnan(points).any(axis=1)
    if absent.all():
        raise UserError(f"{sheet.source} places none of the series ({some(ids)}).", "Give data.nodes the data's ids.")
    if degrees and np.nanmax(abs(points[:, 1])) <= 90:
        turned = (points[:, 0] - points[~absent][0, 0] + 180) % 360 - 180
        points = np.radians([turned * np.cos(np.radians(np.nanmean(points[:, 1]))), points[:, 1]]).T * _EARTH_METRES
    notes: list[Message] = []
    if absent.any():
        notes.append(SeriesWithoutCoordinates(sheet.source, Names.of(np.array(ids)[absent])))
    return np.ascontiguousarray(points), notes


def _cells_with_header(sheet: Sheet) -> Sheet:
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


def _read_matrix(
    cells: Sheet, sheet: Sheet, ids: Sequence[str], listed: Sequence[str], settings: TableSettings
) -> EdgeList | None:
    """None where the cells are no adjacency matrix."""
    rows, width = len(cells), len(cells.columns)
    if rows > width + 1:
        return None
    known = set(ids)
    top = _match_case(cells.row(0), ids)
    side = _match_case([cells.cell(row, 0) for row in range(rows)], ids)
    unlabelled = rows == width == len(ids) and _all_numbers(cells)
    body = cells.take(slice(1, None))
    columns = list(range(width))

    def are_labels(names: list[str]) -> bool:
        return len(set(names)) == len(names) > 1 and len(known.intersection(names)) > len(names) / 2

    def row_labels(column: int) -> list[str] | None:
        """That column's cells, if the top row holds the same labels."""
        names = _match_case([body.cell(row, column) for row in range(rows - 1)], ids)
        others = top[:column] + top[column + 1 :]
        square = set(others) >= set(names) >= known.intersection(others) and len(others) <= len(names) + 2
        return names if square and top[column] not in known and len(set(names)) == len(names) > 1 else None

    if not (unlabelled and top[0]) and (names := row_labels(0) or row_labels(width - 1)):
        place = {name: column for column, name in enumerate(top)}
        return _matrix_edges(body, [place[name] for name in names], names, settings, labelled=True)
    # pandas writes 0, 1, 2 and so on above a matrix without labels.
    numbered = rows - 1 == width == len(ids) and top == list(map(str, columns)) and set(top) != known
    labelled = True
    if rows == width + 1 and are_labels(top) and not numbered:
        names = top
    elif width == rows + 1 and are_labels(side):
        names, body, columns = side, cells, columns[1:]
    elif unlabelled:
        names, body, labelled = list(listed), cells, False
    elif numbered:
        names, labelled = list(listed), False
    else:
        return None
    if any(body.kind(column) == "text" for column in columns):
        return None
    if width <= 3 and not settings.edge_layout:
        possible_ends = [text for column in range(min(width, 2)) for text in body.factors(column)[1]]
        if known.issuperset(possible_ends):
            raise UserError(
                f"{sheet.source} may be a list of edges or an adjacency matrix.",
                "Set data.edge_layout=list or data.edge_layout=matrix.",
            )
    return _matrix_edges(body, columns, names, settings, labelled)


def _matrix_edges(
    body: Sheet, columns: list[int], names: list[str], settings: TableSettings, labelled: bool
) -> EdgeList:
    """A row is an edge's source. Zero, an empty cell and infinity are no edge."""
    matrix = read_numbers(body, columns, settings, allow_infinite=True)[0]
    source, target = np.nonzero((matrix != 0) & ~np.isnan(matrix) & (matrix != np.inf))
    weight = matrix[source, target]
    weighted = bool((weight != 1).any())
    note = EdgeMatrixRead(body.source, None if labelled else Names.of(names, 3), weighted, settings.edge_weight)
    ids = np.array(names, object)
    return EdgeList(ids[source], ids[target], weight if weighted else None, settings.edge_weight, note)


def _match_case(names: list[str], ids: Sequence[str]) -> list[str]:
    """A name in another letter case stands for the one id that it matches."""
    counts = Counter(name.casefold() for name in ids)
    spelling = {name.casefold(): name for name in ids if counts[name.casefold()] == 1}
    return [spelling.get(name.casefold(), name) for name in names]


def _read_list(cells: Sheet, sheet: Sheet, ids: Sequence[str], settings: TableSettings) -> EdgeList:
    known, top = set(ids), cells.row(0)
    matches = sum(cell in known for cell in _match_case(top, ids))
    an_edge = matches >= 2 or (not _has_edge_header(cells) and (matches or any(kind(cell) == "number" for cell in top)))
    if not an_edge or (sheet.header_line is None and any(sheet.names)):
        cells = replace(cells, names=top).take(slice(1, None))
    if not len(cells) or len(cells.columns) < 2:
        raise UserError(
            f"{sheet.source} has no edges.", "Give data.edges a row for each: the two ids and, if you like, a weight."
        )
    columns = cells.find(settings.edge_columns, "data.edge_columns") or _edge_columns(cells, known)
    ends = [read_ids(cells, [column]) for column in columns[:2]]
    source, target = (np.array(_match_case(end.ids, ids), object)[end.codes] for end in ends)
    weight, weight_column = None, None
    if len(columns) > 2:
        weight = read_numbers(cells, [columns[2]], settings)[0][:, 0]
        weight_column = cells.name(columns[2])
    meaning_by_name: dict[str, Meaning] = {"distance": "distance", "affinity": "affinity"}
    meaning = settings.edge_weight or meaning_by_name.get(folded(cells.names[columns[-1]]))
    note = EdgeListRead(sheet.source, cells.name(columns[0]), cells.name(columns[1]), weight_column, meaning)
    return EdgeList(source, target, weight, meaning, note)


def _has_edge_header(cells: Sheet) -> bool:
    return not (_ENDS[0] | _ENDS[1]).isdisjoint(words(" ".join(cells.row(0))))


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
        if len(ends) < 2:
            ends = rest[:2]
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
