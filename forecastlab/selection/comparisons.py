"""Test every pair of one task's candidates on the test period."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.screening.bounds import bounds_at
from forecastlab.evaluation import bootstrap
from forecastlab.evaluation.paired import Pairing, SeedLosses, compare, holm, ratio_bound, verdict
from forecastlab.messages.studies import MetricUndefined
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Comparisons, PairedComparison, Ranking
from forecastlab.runs.run import Run
from forecastlab.selection.zero_forecast import metric_favours_zero

_NO_LOSS = 0.0005  # a baseline must lead by this share of the error to count as ahead; less rounds to 0.0%


def compare_candidates(ranking: Ranking) -> Comparisons:
    pairing = _pairing(ranking)
    losses = {candidate: _losses(ranking, candidate, pairing) for candidate in ranking.tested}
    intervals = {candidate: bootstrap.interval(own, pairing) for candidate, own in losses.items()}
    pairs = []
    for a, b in combinations(ranking.tested, 2):
        difference = compare(losses[a], losses[b], pairing, _same_draws(a, b))
        p, bound = difference.p, ratio_bound(losses[a], losses[b], pairing)
        obstacle = (pairing.obstacle or MetricUndefined()) if math.isnan(p) else None
        headline = a is ranking.winner and b is ranking.best_baseline
        pairs.append(PairedComparison(a, b, difference, p, verdict(difference.value, p), obstacle, headline, bound))

    # "Is any model as good as the leader?" is a question of its own, which the many other pairs must not blunt.
    with_leader = [pair for pair in pairs if ranking.leader in (pair.a, pair.b)]
    others = [pair for pair in pairs if ranking.leader not in (pair.a, pair.b)]
    compared = {(pair.a, pair.b): pair for pair in pairs}  # in the order of the ranking
    compared |= {(pair.a, pair.b): pair for pair in adjusted(with_leader) + adjusted(others)}
    zero = metric_favours_zero(ranking)
    return Comparisons(pairing, intervals, compared, ranking.leader, _baselines_ahead(ranking), [zero] if zero else [])


def compare_on(ranking: Ranking, metric: str) -> Comparisons:
    """On a metric that does not rank."""
    return compare_candidates(replace(ranking, metric=metric))


def adjusted(family: list[PairedComparison]) -> list[PairedComparison]:
    """The same pairs, with p-values and verdicts that allow for their number."""
    found = []
    for pair, by_holm in zip(family, holm(np.array([pair.difference.p for pair in family])), strict=True):
        # Validation fixed the headline before any test score was seen, so it needs no adjustment. The ratio's bound
        # gets none either: it already assumes the worst, and more candidates must not excuse a hopeless one.
        p = pair.difference.p if pair.headline else float(np.fmin(by_holm, pair.ratio_bound))
        found.append(pair._replace(p_adjusted=p, verdict=verdict(pair.difference.value, p)))
    return found


def _baselines_ahead(ranking: Ranking) -> list[Candidate]:
    if not (winner := ranking.winner):
        return []
    ahead = [each for each in ranking.tested if each.baseline and each.gain_over(winner, ranking.metric) > _NO_LOSS]
    return sorted(ahead, key=lambda each: each.score("test", ranking.metric))


def _pairing(ranking: Ranking) -> Pairing:
    if not ranking.tested:
        return Pairing("origin", np.arange(0))
    run, origins = ranking.tested[0].runs[0], ranking.task.origins(ranking.panel, "test")
    overlap = np.searchsorted(origins, origins + ranking.task.horizon) - np.arange(len(origins))
    by_origin, by_series = run.losses("test", "origin"), run.losses("test", "series")
    rows = origins[:, None] + np.arange(ranking.task.horizon)
    return Pairing.of(by_origin["cells"], by_series["cells"], int(overlap.max()), rows)


def _losses(ranking: Ranking, candidate: Candidate, pairing: Pairing) -> SeedLosses:
    sums = [run.losses("test", pairing.axis) for run in candidate.runs]
    losses = SeedLosses.of(ranking.metric, pairing, sums)
    losses = replace(losses, validation=candidate.score("validation", ranking.metric))
    if pairing.axis == "origin":
        return losses
    return losses.with_common_errors((_test_errors(ranking, run) for run in candidate.runs), sums[0])


def _test_errors(ranking: Ranking, run: Run) -> np.ndarray:
    """[origin, step, series]: forecast minus actual value, NaN where nothing is scored."""
    panel, task = ranking.panel, run.task
    origins, forecast = task.origins(panel, "test"), Forecast(run.backtest("test").mean)
    if task.clip:
        forecast = bounds_at(panel, task, origins).clip(forecast)
    return forecast.mean - task.actuals(panel, "test", origins)


def _same_draws(a: Candidate, b: Candidate) -> bool:
    """Networks of one class and size start from the same values at the same seed."""
    return (a.seeds, a.kind, a.first.parameters) == (b.seeds, b.kind, b.first.parameters)
