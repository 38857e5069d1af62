import numpy as np
import pandas as pd
import pytest

from forecastlab.data.table import Table
from forecastlab.errors import Unsuitable, UserError

DATA = "ds,10,2,1,7\n2024-01-01,1,2,3,4\n2024-01-02,2,3,4,5\n"
EDGES = {("1", "2"): 1.5, ("2", "10"): 2500, ("10", "1"): 4}


def edges_of(panel):
    graph = panel.graph
    weights = [None] * len(graph) if graph.weight is None else graph.weight
    return {(panel.ids[a], panel.ids[b]): w for a, b, w in zip(graph.source, graph.target, weights, strict=True)}


@pytest.fixture
def graph(read, write):
    return lambda text, **keys: read(DATA, edges=write(text, "edges.csv"), **keys)


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\n1,2,1.5\n2,10,2500\n10,1,4\n",
        "1,2,1.5\n2,10,2500\n10,1,4\n",
        "# a road network\n1 2 1.5\n2 10 2500\n10 1 4\n",
        "Cost;To;From;Note\n1,5;2;1;new\n2.500;10;2;\n4;1;10;\n",
        ",a,b,km\n0,1,2,1.5\n1,2,10,2500\n2,10,1,4\n",
        ",1,2,10\n1,0,1.5,0\n2,0,0,2500\n10,4,0,0\n",
        "id,2,10,1\n1,1.5,,\n2,,2500,\n10,inf,,4\n",
        "1,2,7,10\n0,1.5,0,0\n0,0,0,2500\n0,0,0,0\n4,0,0,0\n",
        "0,0,4,0\n2500,0,0,0\n0,1.5,0,0\n0,0,0,0\n",
        "0,1,2,3\n0,0,4,0\n2500,0,0,0\n0,1.5,0,0\n0,0,0,0\n",
    ],
)
def test_every_form_gives_the_same_graph(graph, text):
    panel = graph(text)
    assert edges_of(panel) == EDGES
    assert "Kept with no edge: 1 series (7)." in map(str, panel.notes)


def test_an_unlabelled_matrix_says_which_order_it_follows(read, write):
    long = "unique_id,ds,y\n" + "".join(f"{name},{step},1\n" for name in "cab" for step in (1, 2))
    panel = read(long, edges=write("0,1,0\n0,0,0\n0,0,0\n", "edges.csv"))
    assert edges_of(panel) == {("c", "a"): None}
    assert any("unlabelled" in note and "c, a, b" in note for note in map(str, panel.notes))


def test_dataframes_of_edges(read):
    frame = pd.DataFrame({"ds": [1, 2], 10: 1.0, 2: 2.0, 1: 3.0})
    edges = pd.DataFrame([(int(a), int(b), w) for (a, b), w in EDGES.items()], columns=["source", "target", "weight"])
    matrix = edges.pivot(index="source", columns="target", values="weight")
    bare = pd.DataFrame(matrix.loc[[10, 2, 1], [10, 2, 1]].fillna(0).to_numpy())
    for given in (edges, matrix, bare):
        assert edges_of(Table().read_frame(frame, edges=given)) == EDGES


def test_loops_are_dropped_and_counted_and_edges_can_go_both_ways(graph):
    panel = graph("from,to\n1,1\n1,2\n", directed=False)
    assert set(edges_of(panel)) == {("1", "2"), ("2", "1")}
    assert any("self-loops (1)" in note for note in map(str, panel.notes))


def test_an_unknown_id_is_named_or_dropped(graph):
    text = "from,to\n1,2\n2,99\n"
    with pytest.raises(UserError, match=r"(?s)99.*data\.unknown_nodes=drop"):
        graph(text)
    assert list(edges_of(graph(text, unknown_nodes="drop"))) == [("1", "2")]


@pytest.mark.parametrize("distance", ["0", "-3", ""])
def test_a_distance_that_is_not_positive_names_its_edge(graph, distance):
    with pytest.raises(UserError, match="2 -> 10"):
        graph(f"from,to,km\n1,2,5\n2,10,{distance}\n", edge_weight="distance")


def test_weights_are_never_inverted_on_a_guess(graph):
    text = "from,to,cost\n1,2,4\n"
    with pytest.raises(Unsuitable, match=r"data\.edge_weight"):
        graph(text).graph.affinity("road")
    assert [graph(text, edge_weight=kind).graph.affinity("road")[0] for kind in ("distance", "affinity")] == [0.25, 4]


def test_what_is_unclear_names_its_key(graph, read, write):
    two_weights = "from,to,km,minutes\n1,2,5,9\n"
    with pytest.raises(UserError, match=r"data\.edge_columns"):
        graph(two_weights)
    assert edges_of(graph(two_weights, edge_columns=["from", "to", "minutes"])) == {("1", "2"): 9}
    data, both = "ds,0,1,2\n2024-01-01,1,2,3\n2024-01-02,1,2,3", write("0,1,1\n1,0,1\n1,2,2\n", "edges.csv")
    with pytest.raises(UserError, match=r"data\.edge_layout"):
        read(data, edges=both)
    assert [len(read(data, edges=both, edge_layout=layout).graph) for layout in ("list", "matrix")] == [3, 6]


@pytest.mark.parametrize("size", [3, 6])
def test_a_matrix_of_the_wrong_size_is_refused(graph, size):
    with pytest.raises(UserError, match=r"4 series|no series of the data"):
        graph(pd.DataFrame(np.eye(size)[::-1]).to_csv(index=False, header=False))


def test_coordinates_join_by_id_and_degrees_become_metres(read, write):
    panel = read(DATA, nodes=write("Lat,Lon,stop\n60,11,1\n60,10,10\n61,10,2\n", "nodes.csv"))
    east, north = (np.linalg.norm(panel.coordinates[0] - panel.coordinates[other]) for other in (2, 1))
    assert (east, north) == pytest.approx((55_597, 111_195), rel=0.02)  # great-circle distances
    assert "No coordinates in nodes.csv: 7." in map(str, panel.notes)
