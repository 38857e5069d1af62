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
    # The blend's many other members already average out a network's luck. Against up to three seeds, one seed left the
    # quantile loss unchanged on average over 12 public and 16 synthetic tasks, and raised it by 0.5% at worst. On
    # hourly power prices it raised it by 1.3%, so shorter steps keep their seeds.
    if panel.clock.seconds >= DAY:
        return OneSeedAtLongSteps()
    rivals = [run for run in runs if run.task_key == first_seed.task_key and run.looks_ahead]
    best, leader = min((run.score("validation") or float("inf"), run.model) for run in [first_seed, *rivals])
    return ClearlyLosing(leader, score / best - 1) if score > (1 + _FAR_BEHIND) * best else None
