"""Test every pair of one task's candidates on the test period."""

import math
from itertools import combinations

import numpy as np

from forecastlab.evaluation import bootstrap
from forecastlab.evaluation.paired import Pairing, SeedLosses, compare, holm, verdict
from forecastlab.messages.studies import MetricUndefined
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Comparisons, PairedComparison, Ranking


def compare_candidates(ranking: Ranking) -> Comparisons:
    pairing = _pairing(ranking)
    losses = {
        candidate: SeedLosses.of(ranking.metric, pairing, [run.losses("test", pairing.axis) for run in candidate.runs])
        for candidate in ranking.tested
    }
    intervals = {candidate: bootstrap.interval(own, pairing) for candidate, own in losses.items()}
    pairs = list(combinations(ranking.tested, 2))
    differences = [compare(losses[a], losses[b], pairing, _same_draws(a, b)) for a, b in pairs]
    adjusted = holm(np.array([difference.p for difference in differences]))
    compared = {}
    for (a, b), difference, p_adjusted in zip(pairs, differences, adjusted, strict=True):
        # Validation fixed the headline before any test score was seen, so it needs no adjustment.
        headline = a is ranking.winner and b is ranking.best_baseline
        p = difference.p if headline else float(p_adjusted)
        obstacle = (pairing.obstacle or MetricUndefined()) if math.isnan(p) else None
        compared[a, b] = PairedComparison(a, b, difference, p, verdict(difference.value, p), obstacle, headline)
    return Comparisons(pairing, intervals, compared, ranking.leader)


def _pairing(ranking: Ranking) -> Pairing:
    if not ranking.tested:
        return Pairing("origin", np.arange(0))
    run, origins = ranking.tested[0].runs[0], ranking.task.origins(ranking.panel, "test")
    overlap = np.searchsorted(origins, origins + ranking.task.horizon) - np.arange(len(origins))
    return Pairing.of(run.losses("test", "origin")["cells"], run.losses("test", "series")["cells"], int(overlap.max()))


def _same_draws(a: Candidate, b: Candidate) -> bool:
    """Networks of one class and size start from the same values at the same seed."""
    return (a.seeds, a.kind, a.record.parameters) == (b.seeds, b.kind, b.record.parameters)
