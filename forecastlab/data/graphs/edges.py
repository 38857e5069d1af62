"""From edges between ids to a checked Graph."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from forecastlab.data.graphs.graph import Graph
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names, some
from forecastlab.messages.data import EdgesDropped, IsolatedSeries

Meaning = Literal["distance", "affinity"] | None


def join_edges(
    ids: Sequence[str],
    source: Sequence[str] | np.ndarray,
    target: Sequence[str] | np.ndarray,
    weight: np.ndarray | None,
    meaning: Meaning,
    directed: bool = True,
    drop_unknown: bool = False,
) -> tuple[Graph, list[Message]]:
    """The graph, with its edges in order, and notes on what was dropped or left unconnected."""
    names = np.array([source, target], dtype=object).reshape(2, -1)
    ends = pd.Index(ids, dtype=object).get_indexer(names.ravel()).reshape(2, -1)
    unknown = (ends < 0).any(axis=0)
    if unknown.any() and not drop_unknown:
        raise UserError(
            f"The graph has edges to ids that are no series of the data: {some(dict.fromkeys(names[ends < 0]))}.",
            "Mend the ids, or set data.unknown_nodes=drop to leave those edges out.",
        )
    values = np.ones(ends.shape[1]) if weight is None else weight
    loop = (ends[0] == ends[1]) & ~unknown
    unrelated = (values == 0) & (meaning == "affinity") & ~loop & ~unknown
    keep = ~(unknown | loop | unrelated)
    invalid = keep & ~((values > 0) & np.isfinite(values))
    if invalid.any():
        edge = invalid.argmax()
        raise UserError(
            f"The edge {names[0, edge]} -> {names[1, edge]} has "
            + ("no weight." if np.isnan(values[edge]) else f"{meaning or 'weight'} {values[edge]:g}."),
            "Give it a positive weight, or remove it. With data.edge_weight=affinity, 0 stands for no edge.",
        )
    ends, values = ends[:, keep], values[keep]
    if not directed:
        ends, values = np.hstack([ends, ends[::-1]]), np.tile(values, 2)
    _, first, same = np.unique(ends[0] * len(ids) + ends[1], return_index=True, return_inverse=True)
    conflicting = values != values[first][same]
    if conflicting.any():
        edge = conflicting.argmax()
        raise UserError(
            f"The edge {ids[ends[0, edge]]} -> {ids[ends[1, edge]]} has two weights: "
            f"{values[first[same[edge]]]:g} and {values[edge]:g}.",
            "List it once." if directed else "List it once, or set data.directed=true if each way has its own weight.",
        )
    graph = Graph(ends[0, first], ends[1, first], None if weight is None else values[first], meaning)

    notes: list[Message] = []
    repeated = len(values) - len(first) if directed else 0
    if repeated or not keep.all():
        notes.append(EdgesDropped(int(loop.sum()), int(unknown.sum()), int(unrelated.sum()), repeated))
    isolated = np.setdiff1d(np.arange(len(ids)), ends)
    if len(isolated):
        notes.append(IsolatedSeries(Names.of(ids[index] for index in isolated)))
    return graph, notes
