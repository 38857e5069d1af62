"""Read study folders into a ranking for each task: which runs count, under which names, and why the others do not."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from forecastlab.errors import UserError, reason_of
from forecastlab.messages.studies import Superseded
from forecastlab.runs import naming
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import LeftOut, Ranking
from forecastlab.runs.files import Damaged, NewerFormat
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store, StudyRecord
from forecastlab.selection.ranking import rank


@dataclass(frozen=True, eq=False)
class RankedStudy:
    rankings: list[Ranking]  # the task last asked for comes first
    left_out: list[LeftOut]
    request: StudyRecord  # the latest of the folders'

    @property
    def headline(self) -> Ranking:
        return self.rankings[0]


def check_folders(folders: list[Path]) -> None:
    for folder in folders:
        if not Store(folder).run_folders():
            raise UserError(f"{folder} holds no run.", "Name a study's folder: the `out` of its runs.")


def collect(folders: list[Path], by_record_alone: bool = False) -> RankedStudy:
    """With `by_record_alone`, a run counts as long as its result.json can be read, whatever its other files."""
    check_folders(folders)
    stores = [Store(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    runs, left_out = _read(stores, by_record_alone)
    request = max((store.request() for store in stores), key=lambda asked: asked.asked_at)
    tasks = _by_task(runs, request)

    sources = [naming.source(members[0]) for members in tasks]
    varied = naming.varying([_shared_values(members) for members in tasks], sources)
    ends = _differing_ends(tasks, sources)
    stems = [f"{source} to {end}" if end else source for source, end in zip(sources, ends, strict=True)]
    names = naming.distinct(list(map(naming.name, stems, varied)), lambda at: tasks[at][0].record.task_key[:6])
    tasks_of_model: dict[tuple[str, str], list[naming.Values]] = defaultdict(list)
    for members, source, values in zip(tasks, sources, varied, strict=True):
        for model in {run.record.model for run in members}:
            tasks_of_model[source, model].append(values)

    rankings = []
    for members, source, end, values, name in zip(tasks, sources, ends, varied, names, strict=True):
        varied_between_tasks = {
            model: naming.varying([values, *rows], [0] * (len(rows) + 1))[0]
            for (their_source, model), rows in tasks_of_model.items()
            if their_source == source
        }
        entries = _candidates(members, varied_between_tasks, name, left_out)
        rankings.append(rank(name, source, end, values, entries, entries[0].runs[0] if entries else members[0]))
    return RankedStudy(rankings, left_out, request)


def _read(stores: list[Store], by_record_alone: bool) -> tuple[list[Run], list[LeftOut]]:
    runs, left_out = [], []
    errors: list[UserError] = []
    for folder in (folder for store in stores for folder in store.run_folders()):
        try:
            if not (folder / "result.json").exists():
                raise Damaged(folder / "result.json", "there is no such file")
            run = Run.open(folder)
            if not by_record_alone:
                run.check_whole()
            runs.append(run)
        except Damaged as error:
            errors.append(error)
            left_out.append(LeftOut(folder.name, "", None, "damaged", reason_of(error), str(folder)))
        except NewerFormat as error:
            errors.append(error)
            left_out.append(LeftOut(folder.name, "", None, "newer format", reason_of(error), str(folder)))
    if not runs:
        raise errors[0]
    return runs, left_out


def _by_task(runs: list[Run], request: StudyRecord) -> list[list[Run]]:
    """The runs of each task, newest first. A run that was asked for again is as new as that request."""
    asked = set(request.runs)
    by_key: dict[str, list[Run]] = {key: [] for key in reversed(request.tasks)}
    for run in sorted(runs, key=lambda run: (run.folder.name in asked, run.record.finished_at), reverse=True):
        by_key.setdefault(run.record.task_key, []).append(run)
    return [members for members in by_key.values() if members]


def _differing_ends(tasks: list[list[Run]], sources: list[str]) -> list[str]:
    """The time of each task's last row, or "" where all tasks on its source end alike."""
    files = Counter(
        source
        for source, _ in {(source, runs[0].record.fingerprint) for source, runs in zip(sources, tasks, strict=True)}
    )
    ends = []
    for (run, *_), source in zip(tasks, sources, strict=True):
        in_the_data = not run.record.data_end and files[source] > 1 and run.has_data  # as in format 1
        ends.append({"end": run.panel().last_label if in_the_data else run.record.data_end})
    differing = naming.varying([end if end["end"] else {} for end in ends], sources)
    return [values.get("end", "") for values in differing]


def _shared_values(runs: list[Run]) -> naming.Values:
    """The data and task keys on which all runs of a task agree."""
    rows = list(map(naming.task_values, runs))
    differing = naming.varying(rows, [0] * len(rows))[0]
    return {key: value for key, value in rows[0].items() if key not in differing}


def _candidates(
    runs: list[Run], varied_between_tasks: dict[str, naming.Values], task: str, left_out: list[LeftOut]
) -> list[Candidate]:
    """Group one task's runs, given newest first. `varied_between_tasks` holds keys by model."""
    models = [run.record.model for run in runs]
    varied = naming.varying(list(map(naming.own_values, runs)), models)
    groups: dict[str, tuple[str, naming.Values, list[Run]]] = {}
    for run, model, values in zip(runs, models, varied, strict=True):
        # A study's own ensemble has no seed, and is not one more seed of model=ensemble.
        settings = {key: naming.canonical(value) for key, value in values.items()}
        key = naming.canonical([model, run.record.deterministic, settings])
        groups.setdefault(key, (model, values, []))[2].append(run)
    found = list(groups.values())
    names = [naming.name(model, values | varied_between_tasks[model]) for model, values, _ in found]
    names = naming.distinct(names, lambda at: found[at][2][0].folder.name[-6:])

    candidates = []
    for name, (_, values, members) in zip(names, found, strict=True):
        newest: dict[int | None, Run] = {}
        for run in members:
            record, seed = run.record, run.record.effective_seed
            if newest.setdefault(seed, run) is not run:
                newer = Superseded(newest[seed].folder.name)
                left_out.append(LeftOut(name, task, seed, "superseded", newer, str(run.folder)))
            elif record.status != "finished" and record.reason:
                left_out.append(LeftOut(name, task, seed, record.status, record.reason, str(run.folder)))
        if finished := sorted((run for run in newest.values() if run.finished), key=lambda run: run.record.seed):
            candidates.append(Candidate(name, values, finished))
    return candidates
