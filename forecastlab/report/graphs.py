"""What a study says of its graph: whether the edges help, and whether their weights could."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecastlab.data.graph import changed_weights
from forecastlab.report import naming
from forecastlab.report.comparisons import Comparisons, PairedComparison
from forecastlab.report.contest import Candidate, Ranking, gain
from forecastlab.report.words import change, listed, metric_name
from forecastlab.support.targets import BUILT_IN

_KEY = "model.edges"
_ANSWERS = {"helps": "helps", "hurts": "does not help", "not shown to help": "is not shown to help"}
_PLACEBOS = {"none": "no edges", "reversed": "reversed edges", "shuffled": "shuffled edges"}


@dataclass(frozen=True, eq=False)
class GraphValue:
    """One network on the real edges, against itself on each placebo."""

    network: str
    placebos: dict[str, PairedComparison]
    obstacle: str | None
    notes: list[str]

    @property
    def answer(self) -> str:
        verdicts = {pair.verdict for pair in self.placebos.values()}
        return "helps" if verdicts == {"better"} else "hurts" if "worse" in verdicts else "not shown to help"

    @property
    def title(self) -> str:
        if self.obstacle:
            return "Cannot tell whether the graph helps"
        return f"The graph {_ANSWERS[self.answer]}"

    def sentence(self, metric: str) -> str:
        changes = listed(
            f"{change(gain(pair.a, pair.b, metric))} than with {_PLACEBOS[edges]}"
            for edges, pair in self.placebos.items()
        )
        facts = f"on the real edges, the test {metric_name(metric)} of {self.network} is {changes}"
        if self.obstacle:
            return f"{self.title} ({self.obstacle}): {facts}."
        if self.answer == "helps":
            return f"{self.title}: {facts}, by more than chance explains."
        by_verdict = defaultdict(list)
        for edges, pair in self.placebos.items():
            by_verdict[pair.verdict].append(_PLACEBOS[edges])
        if self.answer == "hurts":
            return f"{self.title}: {facts}; it loses to {listed(by_verdict['worse'])} by more than chance."
        doubt = f"the difference from {listed(by_verdict['cannot tell'])}" if by_verdict["better"] else "that"
        return f"{self.title}: {facts}, and chance could explain {doubt}."


def graph_values(contest: Ranking, comparisons: Comparisons) -> list[GraphValue]:
    networks: dict[str, dict[str, Candidate]] = defaultdict(dict)
    for setting in contest.tested:
        if _KEY in setting.varied:
            others = {key: value for key, value in setting.varied.items() if key != _KEY}
            networks[naming.name(setting.model, others)][setting.varied[_KEY]] = setting
    found = []
    for network, by_edges in networks.items():
        if not (real := by_edges.get("real")):
            continue
        notes = []
        if reason := _why_not_reversed(contest, real):
            by_edges.pop("reversed", None)
            notes.append(f"Reversed edges are left out as a placebo, because {reason}.")
        if placebos := {edges: comparisons.between(real, by_edges[edges]) for edges in _PLACEBOS if edges in by_edges}:
            first = next(iter(placebos.values()))
            if missing := [_PLACEBOS[edges] for edges in ("none", "shuffled") if edges not in placebos]:
                notes.append(f"There is no finished run with {listed(missing)}, so this answer is incomplete.")
            found.append(GraphValue(network, placebos, comparisons.obstacle(first), notes))
    return found


def _why_not_reversed(contest: Ranking, network: Candidate) -> str | None:
    graph = contest.panel.graph
    if graph is not None and graph.symmetric:
        return "the graph is symmetric"
    return f"{network.model} diffuses both ways" if network.kind in BUILT_IN else None


def graph_value_table(contest: Ranking, found: list[GraphValue]) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": value.network, "task": contest.name, "placebo": edges, "metric": contest.metric}
        | dict(zip(("difference", "ci_low", "ci_high"), pair.difference, strict=False))
        | {"p_adjusted": pair.p_adjusted, "verdict": pair.verdict, "graph": value.answer}
        for value in found
        for edges, pair in value.placebos.items()
    )


def identifiability(contest: Ranking) -> pd.DataFrame:
    """Normalising cancels an affinity wherever a node has one edge: how many weights differ from unit ones?"""
    weighted = {s.model: s.values["model.affinity"] for s in contest.entries if "model.affinity" in s.values}
    weighted = {model: kind for model, kind in sorted(weighted.items()) if kind in ("coordinate", "road")}
    if not weighted or (graph := contest.panel.graph) is None:
        return pd.DataFrame()
    rows = []
    for model, kind in weighted.items():
        forward, reverse = changed_weights(graph, graph.affinity(kind, contest.panel.coordinates))
        rows.append(
            {"model": model, "task": contest.name, "affinity": kind, "edges": len(graph)}
            | {"changed_forward": forward, "changed_reverse": reverse}
            | {"nodes_without_outgoing": contest.panel.series - len(np.unique(graph.source))}
            | {"nodes_without_incoming": contest.panel.series - len(np.unique(graph.target))}
        )
    return pd.DataFrame(rows)
