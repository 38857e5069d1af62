"""How a search went: its trials, joined with their runs."""

import math
from collections.abc import Sequence

from forecastlab.runs.decisions import Ranking, ScoredTrial
from forecastlab.runs.study_record import Trial


def scored_trials(ranking: Ranking, trials: Sequence[Trial]) -> list[ScoredTrial]:
    """Empty where the search was on another task."""
    runs = {run.name: run for candidate in ranking.ranked for run in candidate.runs}
    if not any(trial.run in runs for trial in trials):
        return []
    scored = []
    for number, trial in enumerate(trials, 1):
        score = runs[trial.run].score("validation", ranking.metric) if trial.run in runs else None
        scored.append(ScoredTrial(number, trial, math.nan if score is None else score))
    return scored
