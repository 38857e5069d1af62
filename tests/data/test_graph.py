from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.datasets.transit import Transit
from forecastlab.data.graphs.edges import join_edges
from forecastlab.data.graphs.graph import Graph
from forecastlab.errors import Unsuitable, UserError

NODE = st.integers(0, 7)
GRAPHS = st.dictionaries(st.tuples(NODE, NODE).filter(lambda e: e[0] != e[1]), st.floats(0.1, 99), min_size=1).map(
    lambda edges: Graph(*np.array(list(edges)).T, np.array(list(edges.values())), "distance")
)


def pairs(graph):
    return list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))


@given(GRAPHS)
def test_transitions_equal_the_normalised_dense_matrix(graph):
    dense = np.zeros((8, 8))
    dense[graph.source, graph.target] = 1 / graph.weight
    forward, reverse = graph.transitions(graph.affinity("road"))
    np.testing.assert_allclose(forward, [dense[a, b] / dense[a].sum() for a, b in pairs(graph)])
    np.testing.assert_allclose(reverse, [dense[a, b] / dense[:, b].sum() for a, b in pairs(graph)])


@given(GRAPHS, st.integers(0, 99))
def test_shuffling_keeps_every_degree_and_adds_no_loop_or_double_edge(graph, seed):
    shuffled = graph.rewired("shuffled", graph.weight, seed)
    assert (Counter(shuffled.source), Counter(shuffled.target)) == (Counter(graph.source), Counter(graph.target))
    assert len({(a, b) for a, b in pairs(shuffled) if a != b}) == len(graph)


def test_placebos_differ_from_the_real_edges():
    graph = Transit().load().graph
    none, back, shuffled = (graph.rewired(edges, graph.weight, 0) for edges in ("none", "reversed", "shuffled"))
    assert (len(none), pairs(back)) == (0, [(b, a) for a, b in pairs(graph)])
    assert len(set(pairs(shuffled)) & set(pairs(graph))) < len(graph) / 4
    assert pairs(shuffled) == pairs(graph.rewired("shuffled", graph.weight, 0))


def test_symmetry_counts_the_weights():
    ends = np.array([0, 1]), np.array([1, 0])
    assert [Graph(*ends, np.array([1.0, back])).symmetric for back in (1, 2)] == [True, False]


def test_coordinate_affinities_need_distinct_places():
    graph = Graph(np.array([0]), np.array([1]))
    assert graph.affinity("coordinate", np.array([[0.0, 0], [3, 4]])) == [0.2]
    for coordinates in (None, np.zeros((2, 2)), np.array([[0, 0], [np.nan, 1]])):
        with pytest.raises(Unsuitable, match=r"data\.nodes"):
            graph.affinity("coordinate", coordinates)


def test_an_edge_may_repeat_but_not_with_another_weight():
    assert len(join_edges(["a", "b"], ["a", "a"], ["b", "b"], np.array([1.0, 1]), None)[0]) == 1
    with pytest.raises(UserError, match="two weights"):
        join_edges(["a", "b"], ["a", "b"], ["b", "a"], np.array([1.0, 2]), None, directed=False)


def test_transit_is_seeded_counts_that_say_they_are_synthetic():
    panel = Transit().load()
    assert panel.fingerprint == Transit().load().fingerprint != Transit(seed=1).load().fingerprint
    assert (panel.target == np.abs(panel.target).round()).all()
    assert "Synthetic" in str(panel.notes[0])


@pytest.mark.parametrize(("propagation", "low", "high"), [(1, 0.4, 1), (0, -0.05, 0.05)])
def test_transit_surges_travel_downstream_only_with_propagation(propagation, low, high):
    panel = Transit(propagation=propagation).load()
    weeks = panel.target.reshape(-1, 168, panel.series)
    surprise = (weeks - weeks.mean(axis=0)).reshape(-1, panel.series)
    upstream, downstream = surprise[:-1, panel.graph.source], surprise[1:, panel.graph.target]
    assert low < np.corrcoef(upstream.ravel(), downstream.ravel())[0, 1] < high
