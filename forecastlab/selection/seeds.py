"""Whether a candidate deserves more seeds, by the validation scores so far."""

from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import DAY
from forecastlab.messages.base import Reason
from forecastlab.messages.studies import ClearlyLosing, OneSeedAtLongSteps, OneSeedOnManySeries
from forecastlab.runs.run import Run

_FAR_BEHIND = 0.05  # of the leader's error; seeds of one network differ by a percent or two


def why_no_more_seeds(first_seed: Run, runs: list[Run], panel: Panel) -> Reason | None:
    """Only in a rolling comparison. A fixed split keeps every seed, so that its scores can be reproduced."""
    if first_seed.task.is_large(panel):
        return OneSeedOnManySeries()
    score = first_seed.score("validation")
    if not first_seed.task.rolling or score is None:
        return None
    if panel.clock.seconds >= DAY:  # the blend's many other members already average out a network's luck
        return OneSeedAtLongSteps()
    rivals = [run for run in runs if run.task_key == first_seed.task_key and run.looks_ahead]
    best, leader = min((run.score("validation") or float("inf"), run.model) for run in [first_seed, *rivals])
    return ClearlyLosing(leader, score / best - 1) if score > (1 + _FAR_BEHIND) * best else None
