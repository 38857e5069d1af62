"""Does the graph help? Each network on the real edges is compared with itself on placebos."""

from collections import defaultdict
from typing import Literal

from forecastlab.messages.base import Message
from forecastlab.messages.studies import DiffusesBothWays, GraphSymmetric
from forecastlab.runs import naming
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Comparisons, GraphValue, PairedComparison, Ranking
from forecastlab.selection.comparisons import adjusted
from forecastlab.support.targets import BUILT_IN

_KEY = "model.edges"
_PLACEBOS = ("none", "reversed", "shuffled")


def decide_graph_values(ranking: Ranking, comparisons: Comparisons) -> list[GraphValue]:
    networks: dict[str, dict[str, Candidate]] = defaultdict(dict)
    for candidate in ranking.tested:
        if _KEY in candidate.varied:
            others = {key: value for key, value in candidate.varied.items() if key != _KEY}
            networks[naming.name(candidate.model, others)][candidate.varied[_KEY]] = candidate
    found = []
    for network, by_edges in networks.items():
        if not (real := by_edges.get("real")):
            continue
        if why_not_reversed := _why_not_reversed(ranking, real):
            by_edges.pop("reversed", None)
        placebos = {edges: comparisons.between(real, by_edges[edges]) for edges in _PLACEBOS if edges in by_edges}
        # The placebos are a family of their own, so the answer does not depend on which model leads the study.
        placebos = dict(zip(placebos, adjusted(list(placebos.values())), strict=True))
        if placebos:
            obstacle = next((pair.obstacle for pair in placebos.values() if pair.obstacle), None)
            missing = [edges for edges in ("none", "shuffled") if edges not in placebos]
            found.append(GraphValue(network, placebos, _answer(placebos), obstacle, why_not_reversed, missing))
    return found


def _answer(placebos: dict[str, PairedComparison]) -> Literal["helps", "hurts", "not shown to help"]:
    verdicts = {pair.verdict for pair in placebos.values()}
    if verdicts == {"better"}:
        return "helps"
    return "hurts" if "worse" in verdicts else "not shown to help"


def _why_not_reversed(ranking: Ranking, network: Candidate) -> Message | None:
    """A symmetric graph is its own reverse. Where a network diffuses both ways, reversing only swaps its weights."""
    graph = ranking.panel.graph
    if graph is not None and graph.symmetric:
        return GraphSymmetric()
    return DiffusesBothWays(network.model) if network.kind in BUILT_IN else None
