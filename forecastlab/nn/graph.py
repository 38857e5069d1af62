"""Sums over a graph's neighbours, along its edges and against them."""

import numpy as np
from tinygrad import Tensor

from forecastlab.data.graphs.graph import Graph
from forecastlab.errors import UserError
from forecastlab.kernels.graphs.sparse import CsrMatrices, WithTransposes, neighbour_sums
from forecastlab.kernels.launching.memory import constant


class Diffuser:
    """An edge from u to v adds u's value to v's forward sum, and v's value to u's reverse sum.

    In an undirected graph the two sums are equal, and the first matrix may stand for both.
    """

    def __init__(self, graph: Graph, nodes: int) -> None:
        weight = np.concatenate(graph.transitions(graph.affinity("road")))
        first_row = np.repeat([0, nodes], len(graph))  # of the forward matrix, then of the reverse one
        receiver = np.concatenate([graph.target, graph.source])
        sender = np.concatenate([graph.source, graph.target])
        self.matrices = _with_transposes(first_row, receiver, sender, weight, 2 * nodes)
        self.undirected = graph.symmetric

    def __call__(self, x: Tensor) -> Tensor:
        """[node, ...] -> [forward and reverse, node, ...]."""
        return neighbour_sums(x.reshape(1, x.shape[0], -1), self.matrices).reshape(2, *x.shape)


class GraphDiffusion:
    """Joins each series' features with weighted sums over its neighbours, up to `hops` edges away (Li et al., 2018).

    It takes [example, series, ..., feature]. The sums run along and against the edges, so it gives 1 + 2 * hops
    times as many features. It has no weights, and its cost grows with the number of edges.
    """

    def __init__(self, graph: Graph | None, series: int, hops: int = 1) -> None:
        if graph is None:
            raise UserError("GraphDiffusion needs a graph, and the data has none.", "Set data.edges.")
        self.series, self.hops = series, hops
        forward, reverse = graph.transitions(graph.affinity("road"))
        ways = ((graph.target, graph.source, forward), (graph.source, graph.target, reverse))
        self._ways = [_with_transposes(0, receiver, sender, weight, series) for receiver, sender, weight in ways]

    def __call__(self, x: Tensor) -> Tensor:
        """[example, series, ..., feature] -> [example, series, ..., (1 + 2 hops) feature].

        x comes first, then each hop along the edges, then each hop against them.
        """
        if x.ndim < 3 or x.shape[1] != self.series:
            raise UserError(
                f"GraphDiffusion was given a tensor of shape {x.shape}.",
                f"It must be [example, {self.series} series, ..., feature]; set all_series = True in the model.",
            )
        parts = [x]
        for matrix in self._ways:
            spread = x.float().flatten(2)
            for _ in range(self.hops):
                spread = neighbour_sums(spread, matrix).squeeze(0)
                parts.append(spread.reshape(x.shape))
        return Tensor.cat(*parts, dim=-1)


def _with_transposes(
    first_row: np.ndarray | int, receiver: np.ndarray, sender: np.ndarray, weight: np.ndarray, rows: int
) -> WithTransposes:
    """`first_row` is that of each entry's matrix, and `rows` those of all matrices."""
    own, transposed = first_row + receiver, first_row + sender
    return WithTransposes(
        _compress(own, sender, weight, rows),
        _compress(transposed, receiver, weight, rows),
        _compress(np.append(own, rows + transposed), np.append(sender, receiver), np.tile(weight, 2), 2 * rows),
    )


def _compress(row: np.ndarray, column: np.ndarray, weight: np.ndarray, rows: int) -> CsrMatrices:
    order = np.lexsort((column, row))
    start = np.searchsorted(row[order], np.arange(rows + 1))
    # One entry that no row reads keeps the tensors of a graph without edges from being empty.
    return CsrMatrices(constant(start), constant(np.append(column[order], 0)), constant(np.append(weight[order], 0.0)))
