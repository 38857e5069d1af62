"""A sparse graph over a panel's series, its placebos and its diffusion weights."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forecastlab.errors import Unsuitable
from forecastlab.messages.data import EdgeWeightsAmbiguous, EdgeWithoutLength, NoCoordinates

Edges = Literal["real", "none", "reversed", "shuffled"]
Affinity = Literal["unit", "coordinate", "road"]


@dataclass(frozen=True, eq=False)
class Graph:
    """Directed edges between series' positions, without self-loops. An undirected edge is stored both ways."""

    source: np.ndarray  # [edge]
    target: np.ndarray  # [edge]
    weight: np.ndarray | None = None  # [edge], positive
    meaning: Literal["distance", "affinity"] | None = None  # of the weight; None where nobody said

    def __len__(self) -> int:
        return len(self.source)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For a model's state."""
        return {"graph.source": self.source, "graph.target": self.target, "graph.affinity": self.affinity("road")}

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Graph":
        return Graph(arrays["graph.source"], arrays["graph.target"], arrays["graph.affinity"], "affinity")

    def affinity(self, kind: Affinity, coordinates: np.ndarray | None = None) -> np.ndarray:
        """[edge]: 1, 1 / straight-line distance, or what the edges' own weights say."""
        if kind == "unit":
            return np.ones(len(self))
        if kind == "coordinate":
            if coordinates is None:
                raise Unsuitable(NoCoordinates())
            distance = np.linalg.norm(coordinates[self.source] - coordinates[self.target], axis=1)
            if not (distance > 0).all():
                raise Unsuitable(EdgeWithoutLength())
            return 1 / distance
        if self.weight is None:
            return np.ones(len(self))
        if self.meaning is None:
            raise Unsuitable(EdgeWeightsAmbiguous())
        return 1 / self.weight if self.meaning == "distance" else self.weight

    def transitions(self, affinity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's share of what leaves its source (forward), and of what enters its target (reverse)."""
        leaving, entering = np.bincount(self.source, affinity), np.bincount(self.target, affinity)
        return affinity / leaving[self.source], affinity / entering[self.target]

    def rewired(self, edges: Edges, affinity: np.ndarray, seed: int) -> "Graph":
        """The real edges or a placebo, weighted by the real edges' affinities."""
        real = Graph(self.source, self.target, affinity, "affinity")
        if edges == "none":
            return Graph(self.source[:0], self.target[:0], affinity[:0], "affinity")
        if edges == "reversed":
            return replace(real, source=self.target, target=self.source)
        return replace(real, target=self._swapped_targets(seed)) if edges == "shuffled" else real

    @property
    def symmetric(self) -> bool:
        forward, back = np.lexsort((self.target, self.source)), np.lexsort((self.source, self.target))
        return (
            np.array_equal(self.source[forward], self.target[back])
            and np.array_equal(self.target[forward], self.source[back])
            and (self.weight is None or np.allclose(self.weight[forward], self.weight[back]))
        )

    def _swapped_targets(self, seed: int) -> np.ndarray:
        """Swap the targets of random pairs of edges: every degree stays, and no loop or double edge appears."""
        source, target = self.source.tolist(), self.target.tolist()
        present = set(zip(source, target, strict=True))
        pairs = np.random.default_rng(seed).integers(max(len(self), 1), size=(10 * len(self), 2))
        for a, b in zip(pairs[:, 0].tolist(), pairs[:, 1].tolist(), strict=True):
            new = {(source[a], target[b]), (source[b], target[a])}
            if source[a] != target[b] and source[b] != target[a] and present.isdisjoint(new):
                present -= {(source[a], target[a]), (source[b], target[b])}
                present |= new
                target[a], target[b] = target[b], target[a]
        return np.array(target, np.int64)


def changed_weights(graph: Graph, affinity: np.ndarray) -> tuple[int, int]:
    """How many forward and reverse weights differ from those of unit affinities, once normalised."""
    unit = graph.transitions(np.ones(len(graph)))
    forward, reverse = (int((abs(a - b) > 1e-6).sum()) for a, b in zip(graph.transitions(affinity), unit, strict=True))
    return forward, reverse
