"""A graph's two diffusion matrices, on the device."""

import numpy as np
from tinygrad import Tensor

from forecastlab.data.graph import Graph
from forecastlab.kernels.sparse import CsrMatrices, neighbour_sums
from forecastlab.nn.layers import constant


class Diffuser:
    """An edge from u to v adds u's value to v's forward sum, and v's value to u's reverse sum."""

    def __init__(self, graph: Graph, nodes: int) -> None:
        weight = np.concatenate(graph.transitions(graph.affinity("road")))
        first_row = np.repeat([0, nodes], len(graph))  # of the forward matrix, then of the reverse one
        receiver = np.concatenate([graph.target, graph.source])
        sender = np.concatenate([graph.source, graph.target])
        self.matrices = _compress(first_row + receiver, sender, weight, 2 * nodes)
        self.transposed = _compress(first_row + sender, receiver, weight, 2 * nodes)

    def __call__(self, x: Tensor) -> Tensor:
        """[node, ...] -> [forward and reverse, node, ...]."""
        return neighbour_sums(x.flatten(1), self.matrices, self.transposed).reshape(2, *x.shape)


def _compress(row: np.ndarray, column: np.ndarray, weight: np.ndarray, rows: int) -> CsrMatrices:
    order = np.lexsort((column, row))
    start = np.searchsorted(row[order], np.arange(rows + 1))
    # One entry that no row reads keeps the tensors of a graph without edges from being empty.
    return CsrMatrices(constant(start), constant(np.append(column[order], 0)), constant(np.append(weight[order], 0.0)))
