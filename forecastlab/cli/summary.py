"""The lines that say how a run, or the jobs of a sweep, came out."""

from collections.abc import Iterator

from tabulate import tabulate

from forecastlab.execution.jobs import Outcome
from forecastlab.messages.base import some
from forecastlab.report.wording.words import counted
from forecastlab.runs.delivered import ORDERED_FROM, file_name
from forecastlab.runs.run import Run

_SHOWN = ("mae", "rmse", "mase", "smape", "pinball", "coverage", "bias")


def of_run(run: Run) -> Iterator[str]:
    record = run.record
    seed = "" if record.deterministic else f", seed {record.seed}"
    size = f", {record.parameters:,} parameters" if record.parameters else ""
    yield f"\n{record.model}{seed}{size}, fitted in {record.fit_seconds:.1f} s"
    if splits := [split for split in ("validation", "test") if split in record.metrics]:
        metrics = list(dict.fromkeys([run.task.metric, *_SHOWN]))
        rows = [[split, run.score(split, "cells"), *(run.score(split, name) for name in metrics)] for split in splits]
        yield tabulate(rows, ["", "cells", *metrics], floatfmt=".6f", intfmt=",", missingval="-")
        if run.task.units != "raw":
            yield f"Scores are in {run.task.units} units."
    else:
        yield "No scores: not backtested."
    yield from _remarks(run)
    yield f"\nRun:      {run.folder}"
    if run.has_forecast:
        refitted = " (refitted on all rows)" if record.refit else ""
        yield f"Forecast: {run.folder / 'forecast.csv'}{refitted}"
    for name in map(file_name, ORDERED_FROM[1:]):
        if name in record.files:
            yield f"          {run.folder / name}"
    if (picture := run.folder / "forecast.png").exists():
        yield f"Picture:  {picture}"


def partly_applied(keys: list[str]) -> list[str]:
    return [f"{key} applies only to the {key.partition('.')[0]} choices that have it." for key in keys]


def skipped(outcomes: list[Outcome]) -> Iterator[str]:
    reasons = [(outcome.job.model, str(outcome.reason)) for outcome in outcomes if outcome.status == "skipped"]
    for model, reason in dict.fromkeys(reasons):
        yield f"Skipped {model}: {' '.join(reason.splitlines())}"


def remarks(outcomes: list[Outcome]) -> Iterator[str]:
    """Each note and warning once, with the models that it is about."""
    models: dict[str, dict[str, None]] = {}
    for job, run, _ in outcomes:
        if run and run.finished:
            for remark in _remarks(run):
                models.setdefault(remark, {})[job.model] = None
    for remark, names in models.items():
        yield f"{some(names)}: {remark}"


def failures(outcomes: list[Outcome]) -> str:
    lines = [
        f"  {outcome.job.label}: {' '.join(str(outcome.reason).splitlines()[:2])}"
        + ("" if outcome.fault else f" ({outcome.job.folder / 'log.txt'})")
        for outcome in outcomes
        if outcome.status == "failed"
    ]
    heading = f"Error: {len(lines):,} of {counted(len(outcomes), 'run')} failed. The same command tries them again."
    return "\n".join([heading, *lines]) if lines else ""


def _remarks(run: Run) -> list[str]:
    return [*map(str, run.record.notes), *(f"WARNING: {warning}" for warning in run.record.warnings)]
