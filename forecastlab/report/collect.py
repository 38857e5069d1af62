"""Read study folders: which runs count, under which names, and why the others do not."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from forecastlab.errors import UserError
from forecastlab.report import naming
from forecastlab.report.contest import Candidate, Ranking
from forecastlab.runs.files import Damaged, NewerFormat
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store

_READ_KEYS = ("status", "model", "data", "seed", "task", "task_key", "settings", "deterministic", "finished_at")


class LeftOut(NamedTuple):
    model: str
    task: str
    seed: int | None
    status: str  # failed, skipped, superseded, damaged or newer format
    reason: str
    run: str


@dataclass(frozen=True, eq=False)
class Collection:
    contests: list[Ranking]  # the task last asked for comes first
    left_out: list[LeftOut]
    request: dict[str, Any]  # the latest of the folders'

    @property
    def headline(self) -> Ranking:
        return self.contests[0]


def check_folders(folders: list[Path]) -> None:
    for folder in folders:
        if not Store(folder).run_folders():
            raise UserError(f"{folder} holds no run.", "Name a study's folder: the `out` of its runs.")


def collect(folders: list[Path]) -> Collection:
    check_folders(folders)
    stores = [Store(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    runs, left_out = _read(stores)
    request = max((store.request() for store in stores), key=lambda asked: asked.get("asked_at", ""))
    # A run that was asked for again is as new as that request.
    asked = set(request.get("runs", ()))
    runs.sort(key=lambda run: (run.folder.name in asked, run.result["finished_at"]), reverse=True)
    by_task: dict[str, list[Run]] = {key: [] for key in reversed(request.get("tasks", ()))}
    for run in runs:
        by_task.setdefault(run.result["task_key"], []).append(run)
    tasks = [members for members in by_task.values() if members]

    sources = [naming.source(members[0]) for members in tasks]
    varied = naming.varying([_shared_values(members) for members in tasks], sources)
    names = naming.distinct(list(map(naming.name, sources, varied)), lambda at: tasks[at][0].result["task_key"][:6])
    homes: dict[tuple[str, str], list[naming.Values]] = defaultdict(list)
    for members, source, values in zip(tasks, sources, varied, strict=True):
        for model in {run.result["model"] for run in members}:
            homes[source, model].append(values)

    contests = []
    for members, source, values, name in zip(tasks, sources, varied, names, strict=True):
        across = {
            model: naming.varying([values, *rows], [0] * (len(rows) + 1))[0]
            for (home, model), rows in homes.items()
            if home == source
        }
        settings = _settings(members, across, name, left_out)
        contests.append(Ranking(name, source, values, settings, settings[0].runs[0] if settings else members[0]))
    return Collection(contests, left_out, request)


def _read(stores: list[Store]) -> tuple[list[Run], list[LeftOut]]:
    runs, left_out, errors = [], [], []
    for store in stores:
        for folder in store.run_folders():
            try:
                run = Run.open(folder)
                if absent := [key for key in _READ_KEYS if key not in run.result]:
                    raise Damaged(folder / "result.json", f"it has no {absent[0]}")
                run.check_whole()
                runs.append(run)
            except (Damaged, NewerFormat) as error:
                errors.append(error)
                status = "damaged" if isinstance(error, Damaged) else "newer format"
                left_out.append(LeftOut(folder.name, "", None, status, str(error), str(folder)))
    if not runs:
        raise errors[0]
    return runs, left_out


def _shared_values(runs: list[Run]) -> naming.Values:
    """The data and task keys on which all runs of a task agree."""
    rows = list(map(naming.task_values, runs))
    differing = naming.varying(rows, [0] * len(rows))[0]
    return {key: value for key, value in rows[0].items() if key not in differing}


def _settings(runs: list[Run], across: dict[str, naming.Values], task: str, left_out: list[LeftOut]) -> list[Candidate]:
    """Group one task's runs, given newest first. `across` holds, by model, the keys that vary between its tasks."""
    models = [run.result["model"] for run in runs]
    groups: dict[str, tuple[str, naming.Values, list[Run]]] = {}
    for run, model, values in zip(
        runs, models, naming.varying(list(map(naming.own_values, runs)), models), strict=True
    ):
        key = naming.canonical([model, {key: naming.canonical(value) for key, value in values.items()}])
        groups.setdefault(key, (model, values, []))[2].append(run)
    found = list(groups.values())
    names = [naming.name(model, values | across[model]) for model, values, _ in found]
    names = naming.distinct(names, lambda at: found[at][2][0].folder.name[-6:])

    settings = []
    for name, (_, values, members) in zip(names, found, strict=True):
        newest: dict[int | None, Run] = {}
        for run in members:
            seed = None if run.result["deterministic"] else run.result["seed"]
            if newest.setdefault(seed, run) is not run:
                reason = f"{newest[seed].folder.name} is newer."
                left_out.append(LeftOut(name, task, seed, "superseded", reason, str(run.folder)))
            elif not run.finished:
                left_out.append(LeftOut(name, task, seed, run.result["status"], run.result["error"], str(run.folder)))
        if finished := sorted((run for run in newest.values() if run.finished), key=lambda run: run.result["seed"]):
            settings.append(Candidate(name, values, finished))
    return settings
