"""What a study says of its graph: whether the edges help, and whether their weights could."""

from collections import defaultdict

import numpy as np
import pandas as pd

from forecastlab.data.graphs.graph import changed_weights
from forecastlab.report.wording.words import change, listed, metric_name
from forecastlab.runs.decisions import GraphValue, Ranking

_ANSWERS = {"helps": "helps", "hurts": "does not help", "not shown to help": "is not shown to help"}
_PLACEBOS = {"none": "no edges", "reversed": "reversed edges", "shuffled": "shuffled edges"}


def graph_title(value: GraphValue) -> str:
    if value.obstacle:
        return "Cannot tell whether the graph helps"
    return f"The graph {_ANSWERS[value.answer]}"


def graph_sentences(values: list[GraphValue], metric: str) -> list[str]:
    """A sentence for each network, then each note on the placebos once."""
    notes = []
    for value in values:
        if value.why_not_reversed:
            notes.append(str(value.why_not_reversed))
        if value.missing:
            missing = listed(_PLACEBOS[edges] for edges in value.missing)
            notes.append(f"There is no finished run with {missing}, so this answer is incomplete.")
    return [*(_sentence(value, metric) for value in values), *dict.fromkeys(notes)]


def _sentence(value: GraphValue, metric: str) -> str:
    changes = listed(
        f"{change(pair.a.gain_over(pair.b, metric))} than with {_PLACEBOS[edges]}"
        for edges, pair in value.placebos.items()
    )
    title = graph_title(value)
    facts = f"on the real edges, the test {metric_name(metric)} of {value.network} is {changes}"
    if value.obstacle:
        return f"{title} ({value.obstacle}): {facts}."
    if value.answer == "helps":
        return f"{title}: {facts}, by more than chance explains."
    by_verdict = defaultdict(list)
    for edges, pair in value.placebos.items():
        by_verdict[pair.verdict].append(_PLACEBOS[edges])
    if value.answer == "hurts":
        return f"{title}: {facts}; it loses to {listed(by_verdict['worse'])} by more than chance."
    undecided = f"the difference from {listed(by_verdict['cannot tell'])}" if by_verdict["better"] else "that"
    return f"{title}: {facts}, and chance could explain {undecided}."


def graph_value_table(ranking: Ranking, found: list[GraphValue]) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": value.network, "task": ranking.name, "placebo": edges, "metric": ranking.metric}
        | dict(zip(("difference", "ci_low", "ci_high"), pair.difference, strict=False))
        | {"p_adjusted": pair.p_adjusted, "verdict": pair.verdict, "graph": value.answer}
        for value in found
        for edges, pair in value.placebos.items()
    )


def identifiability(ranking: Ranking) -> pd.DataFrame:
    """Normalising cancels an affinity wherever a node has one edge: how many weights differ from unit ones?"""
    weighted = {
        each.model: each.values["model.affinity"] for each in ranking.candidates if "model.affinity" in each.values
    }
    weighted = {model: kind for model, kind in sorted(weighted.items()) if kind in ("coordinate", "road")}
    if not weighted or (graph := ranking.panel.graph) is None:
        return pd.DataFrame()
    rows = []
    for model, kind in weighted.items():
        forward, reverse = changed_weights(graph, graph.affinity(kind, ranking.panel.coordinates))
        rows.append(
            {"model": model, "task": ranking.name, "affinity": kind, "edges": len(graph)}
            | {"changed_forward": forward, "changed_reverse": reverse}
            | {"nodes_without_outgoing": ranking.panel.series - len(np.unique(graph.source))}
            | {"nodes_without_incoming": ranking.panel.series - len(np.unique(graph.target))}
        )
    return pd.DataFrame(rows)
