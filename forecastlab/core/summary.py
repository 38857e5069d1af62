"""The lines that say what a study's data is, and how its runs came out."""

from collections.abc import Iterable, Iterator

from forecastlab.core.spec import RunSpec
from forecastlab.data.summary import describe
from forecastlab.messages.base import counted, some
from forecastlab.runs.run import Run


def of_data(spec: RunSpec) -> str:
    return "\n".join([*describe(spec.panel, spec.task), *(f"WARNING: {line}" for line in spec.warnings)])


def skipped(runs: Iterable[Run]) -> Iterator[str]:
    reasons = [(run.model, str(run.reason)) for run in runs if run.status == "skipped"]
    for model, reason in dict.fromkeys(reasons):
        yield f"Skipped {model}: {' '.join(reason.splitlines())}"


def remarks(runs: Iterable[Run]) -> Iterator[str]:
    """Each note and warning once, with the models that it is about."""
    models: dict[str, dict[str, None]] = {}
    for run in (run for run in runs if run.finished):
        for remark in remarks_of(run):
            models.setdefault(remark, {})[run.model] = None
    for remark, names in models.items():
        yield f"{some(names)}: {remark}"


def remarks_of(run: Run) -> list[str]:
    return [*map(str, run.all_notes), *(f"WARNING: {warning}" for warning in run.warnings)]


def failures(runs: dict[RunSpec, Run]) -> str:
    lines = [
        f"  {spec.label}: {' '.join(str(run.reason).splitlines()[:2])}"
        + (f" ({run.folder / 'log.txt'})" if run.folder else "")
        for spec, run in runs.items()
        if run.status == "failed"
    ]
    heading = f"Error: {len(lines):,} of {counted(len(runs), 'run')} failed. The same command tries them again."
    return "\n".join([heading, *lines]) if lines else ""
