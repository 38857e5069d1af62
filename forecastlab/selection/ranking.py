"""Rank one task's candidates on validation, and choose the winner."""

from typing import Any

import numpy as np

from forecastlab.runs.candidate import Candidate, deviation
from forecastlab.runs.decisions import Ranking
from forecastlab.runs.naming import Values
from forecastlab.runs.run import Run

_DEFAULT_MODELS = ("ets", "seasonal_naive", "persistence")  # in order of preference, where nothing is backtested


def rank(name: str, source: str, end: str, varied: Values, entries: list[Candidate], sample: Run) -> Ranking:
    """`sample` is any run of the task."""
    metric = _metric(entries, sample.task.metric)

    def order(entry: Candidate) -> tuple[Any, ...]:
        """Of equal scores, the simpler model first.

        A rolling study's own ensemble leads whatever its score: it chooses among the others at every origin, with the
        latest errors too, which a choice made once on validation cannot. A model earns its place by its weight there.
        """
        score = entry.score("validation", metric)
        return (
            not entry.chooses_as_it_goes,
            score,
            not entry.baseline,
            entry.ensemble,
            entry.first.parameters,
            entry.name,
        )

    ranked = sorted((entry for entry in entries if np.isfinite(entry.score("validation", metric))), key=order)
    ranked = _ensemble_first_in_a_tie(ranked, metric)
    candidates = ranked + sorted((entry for entry in entries if entry not in ranked), key=lambda entry: entry.name)
    tested = [candidate for candidate in candidates if np.isfinite(candidate.score("test", metric))]
    winner = choose_winner(ranked if sample.task.backtested else sorted(candidates, key=_preference))
    best_baseline = next((candidate for candidate in ranked if candidate.baseline), None)
    leader = next((candidate for candidate in (winner, *ranked) if candidate in tested), None)
    return Ranking(name, source, end, varied, sample, metric, ranked, candidates, tested, winner, best_baseline, leader)


def _ensemble_first_in_a_tie(ranked: list[Candidate], metric: str) -> list[Candidate]:
    """A network that leads the study's ensemble by less than its own seeds' standard error has not earned its place."""
    if len(ranked) < 2 or len(ranked[0].seeds) < 2 or not (ranked[1].ensemble and ranked[1].first.deterministic):
        return ranked
    network, ensemble = ranked[:2]
    if network.first.refit and not ensemble.first.refit:  # a stored study keeps the winner that it delivered
        return ranked
    scores = network.scores("validation", metric)
    tied = ensemble.score("validation", metric) - scores.mean() < deviation(scores) / np.sqrt(len(scores))
    return [ensemble, network, *ranked[2:]] if tied else ranked


def choose_winner(best_first: list[Candidate]) -> Candidate | None:
    """The first that can forecast beyond the data."""
    return next((candidate for candidate in best_first if not candidate.external), None)


def _preference(candidate: Candidate) -> int:
    if candidate.chooses_as_it_goes:
        return -1
    if candidate.model in _DEFAULT_MODELS:
        return _DEFAULT_MODELS.index(candidate.model)
    return len(_DEFAULT_MODELS)


def _metric(entries: list[Candidate], asked: str) -> str:
    scored = [run for entry in entries for run in entry.runs if run.ranked]
    undefined = bool(scored) and all(run.score("validation", asked) is None for run in scored)
    return "mae" if undefined else asked
