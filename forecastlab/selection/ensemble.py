"""Which of a sweep's runs are blended."""

from collections import Counter

from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run

Members = dict[str, list[Run]]  # by name, a run for each seed


def choose_members(runs: list[Run]) -> list[Members]:
    """The members of an ensemble for each task that has two candidates or more."""
    by_task: dict[tuple[str, tuple[float, ...]], dict[str, list[Run]]] = {}
    for run in runs:
        if run.finished and run.looks_ahead and (run.ranked or _blended_untested(run)):
            by_settings = by_task.setdefault((run.task_key, run.task.quantiles), {})
            by_settings.setdefault(digest(run.settings), []).append(run)
    return [_named(list(by_settings.values())) for by_settings in by_task.values() if len(by_settings) > 1]


def _blended_untested(run: Run) -> bool:
    """Where the data is too short to choose a model, a rolling study takes the mean of all but the baselines."""
    return run.task.rolling and not run.task.backtested and not run.baseline


def _named(candidates: list[list[Run]]) -> Members:
    """By their model; a second of one model is `model_2`."""
    members, seen = {}, Counter[str]()
    for seeds in candidates:
        model = seeds[0].model
        seen[model] += 1
        members[model if seen[model] == 1 else f"{model}_{seen[model]}"] = seeds
    return members
