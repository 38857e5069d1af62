"""The lines that say how a run, or the jobs of a sweep, came out."""

from collections.abc import Iterator

from tabulate import tabulate

from forecastlab.execution.jobs import Outcome
from forecastlab.messages.base import some
from forecastlab.runs.run import Run

_SHOWN = ("mae", "rmse", "mase", "smape", "pinball", "coverage")


def of_run(run: Run) -> Iterator[str]:
    result = run.result
    seed = "" if result["deterministic"] else f", seed {result['seed']}"
    size = f", {result['parameters']:,} parameters" if result["parameters"] else ""
    yield f"\n{result['model']}{seed}{size}, fitted in {result['fit_seconds']:.1f} s"
    if splits := [split for split in ("validation", "test") if split in result["metrics"]]:
        metrics = list(dict.fromkeys([run.task.metric, *_SHOWN]))
        rows = [[split, run.score(split, "cells"), *(run.score(split, name) for name in metrics)] for split in splits]
        yield tabulate(rows, ["", "cells", *metrics], floatfmt=".6f", intfmt=",", missingval="-")
        if run.task.units != "raw":
            yield f"Scores are in {run.task.units} units."
    else:
        yield "No scores: not backtested."
    yield from _remarks(run)
    yield f"\nRun:      {run.folder}"
    if (run.folder / "forecast.csv").exists():
        yield f"Forecast: {run.folder / 'forecast.csv'}" + " (refitted on all rows)" * result["refit"]
        yield f"Picture:  {run.folder / 'forecast.png'}"


def skipped(outcomes: list[Outcome]) -> Iterator[str]:
    reasons = [(outcome.job.model, outcome.cause) for outcome in outcomes if outcome.status == "skipped"]
    for model, reason in dict.fromkeys(reasons):
        yield f"Skipped {model}: {' '.join(reason.splitlines())}"


def remarks(outcomes: list[Outcome]) -> Iterator[str]:
    """Each note and warning once, with the models that it is about."""
    models: dict[str, dict[str, None]] = {}
    for job, run, _ in outcomes:
        for remark in _remarks(run) if run and run.finished else ():
            models.setdefault(remark, {})[job.model] = None
    for remark, names in models.items():
        yield f"{some(names)}: {remark}"


def failures(outcomes: list[Outcome]) -> str:
    lines = [
        f"  {outcome.job.label}: {' '.join(outcome.cause.splitlines()[:2])}"
        + ("" if outcome.error else f" ({outcome.job.folder / 'log.txt'})")
        for outcome in outcomes
        if outcome.status == "failed"
    ]
    heading = f"Error: {len(lines):,} of {runs(len(outcomes))} failed. The same command tries them again."
    return "\n".join([heading, *lines]) if lines else ""


def runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


def _remarks(run: Run) -> list[str]:
    return [*run.result["notes"], *(f"WARNING: {warning}" for warning in run.result["warnings"])]
