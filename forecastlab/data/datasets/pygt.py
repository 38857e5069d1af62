"""The JSON files of PyTorch Geometric Temporal."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from forecastlab.data.graphs.edges import Meaning, join_edges
from forecastlab.data.limits import checked_file
from forecastlab.data.panel import Panel, Source
from forecastlab.data.time.clock import stated_clock
from forecastlab.errors import UserError


@dataclass(frozen=True)
class Pygt(Source):
    """Either form: `nodes` and `links`, as for Montevideo, or `FX`, `node_ids` and `edges`, as for chickenpox."""

    path: str | None = None
    start: str | None = None
    freq: str | None = None
    edge_weight: Meaning = None
    directed: bool = True
    unknown_nodes: Literal["error", "drop"] = "error"

    def load(self) -> Panel:
        path = checked_file(self.path, "data.path")
        try:
            ids, target, ends, weight, coordinates = _parts(path)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{path} is not a PyTorch Geometric Temporal file ({type(error).__name__}: {error}).",
                "Set data.path to JSON with nodes and links, or with FX and edges; for a table, use data=table.",
            ) from None
        graph, notes = join_edges(
            ids, ends[:, 0], ends[:, 1], weight, self.edge_weight, self.directed, self.unknown_nodes == "drop"
        )
        clock = stated_clock(self.start, self.freq)
        return Panel(target, ids, clock, graph=graph, coordinates=coordinates, notes=tuple(notes))


def _parts(path: Path) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Ids, the target [time, series], the edges' ids [edge, 2], their weights, and coordinates."""
    content: dict[str, Any] = json.loads(path.read_bytes())
    coordinates = None
    if "nodes" in content:
        nodes, links = content["nodes"], content["links"]
        ids = tuple(str(node["id"] if "id" in node else node["bus_stop"]) for node in nodes)
        target = np.array([node["y"] for node in nodes], np.float64).T.copy()
        ends = [(link["source"], link["target"]) for link in links]
        weights = [link.get("weight") for link in links] if any("weight" in link for link in links) else None
        if all("lon" in node for node in nodes):
            coordinates = np.array([(node["lon"], node["lat"]) for node in nodes], np.float64)
    else:
        target = np.array(content["FX"], np.float64)
        names = {position: name for name, position in content.get("node_ids", {}).items()}
        ids = tuple(names.get(position, str(position)) for position in range(target.shape[1]))
        ends = [(names.get(source, source), names.get(to, to)) for source, to in content["edges"]]
        weights = content.get("weights")
    if target.ndim != 2 or len(set(ids)) < len(ids) or np.isinf(target).any() or np.isnan(target).all():
        raise ValueError("each node needs an id of its own and one finite number a step")
    weight = None if weights is None else np.array(weights, np.float64).reshape(len(ends))
    return ids, target, np.array(ends, str).reshape(-1, 2), weight, coordinates
