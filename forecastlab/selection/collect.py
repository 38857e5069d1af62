"""Sort a study's runs into a ranking for each task: which count, under which names, and why the others do not."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from forecastlab.errors import UserError
from forecastlab.messages.base import Reason
from forecastlab.messages.studies import CommandUnfinished, OtherCode, Superseded
from forecastlab.runs import naming
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.study_record import LeftOut, StudyRecord
from forecastlab.selection.ranking import rank
from forecastlab.support.code import Code, conflicts, users_code_conflicts


@dataclass(frozen=True, eq=False)
class RankedStudy:
    rankings: list[Ranking]  # the record's headline first
    left_out: list[LeftOut]
    record: StudyRecord
    finished_tasks: frozenset[str]  # the keys of those that a finished command has decided

    @property
    def headline(self) -> Ranking:
        return self.rankings[0]

    @property
    def finished(self) -> list[Ranking]:
        return [ranking for ranking in self.rankings if ranking.sample.task_key in self.finished_tasks]

    @property
    def delivered(self) -> Candidate | None:
        return self.headline.winner if self.headline in self.finished else None


def collect(stores: Sequence[Store], record: StudyRecord | None = None, by_record_alone: bool = False) -> RankedStudy:
    """The stores' runs as their last finished commands left them. `record` stands in for the latest of their records.

    With `by_record_alone`, a run counts as long as its record can be read, whatever its other parts.
    """
    runs, left_out, records = [], [], []
    for store in stores:
        records.append(record or store.record() or StudyRecord())
        own, unread = store.runs(by_record_alone)
        standing, unfinished = _as_decided(store, own, records[-1])
        runs += standing
        left_out += unread + unfinished
    if not runs:
        raise UserError(left_out[0].reason.cause, left_out[0].reason.remedy)
    latest = max(records, key=lambda each: each.finished_at)
    finished = frozenset(winner.task for each in records for winner in each.winners)
    return RankedStudy(_rankings(_by_task(runs, latest), left_out), left_out, latest, finished)


def _as_decided(store: Store, runs: list[Run], record: StudyRecord) -> tuple[list[Run], list[LeftOut]]:
    """A task's runs that are later than its winner's choice must not change that choice."""
    chosen_at = {winner.task: winner.chosen_at for winner in record.winners}
    later = [run for run in runs if run.finished_at > chosen_at.get(run.task_key, run.finished_at)]
    readable, later_names = {run.name for run in runs}, {run.name for run in later}
    standing = {run.name: run for run in runs if run.name not in later_names}
    for winner in record.winners:
        with suppress(UserError):  # its runs are gone or damaged, and the ranking does without them
            standing |= {run.name: run for run in store.runs_of(winner) if run.name in readable}
    left_out = [
        _left_out(run, run.model, "", "unfinished" if run.finished else run.status, run.reason or CommandUnfinished())
        for run in later
    ]
    return list(standing.values()), left_out


def _rankings(tasks: list[list[Run]], left_out: list[LeftOut]) -> list[Ranking]:
    sources = [naming.source(members[0]) for members in tasks]
    varied = naming.varying([_shared_values(members) for members in tasks], sources)
    ends = _differing_ends(tasks, sources)
    stems = [f"{source} to {end}" if end else source for source, end in zip(sources, ends, strict=True)]
    names = naming.distinct(list(map(naming.name, stems, varied)), lambda at: tasks[at][0].task_key[:6])
    tasks_of_model: dict[tuple[str, str], list[naming.Values]] = defaultdict(list)
    for members, source, values in zip(tasks, sources, varied, strict=True):
        for model in {run.model for run in members}:
            tasks_of_model[source, model].append(values)

    rankings = []
    for members, source, end, values, name in zip(tasks, sources, ends, varied, names, strict=True):
        varied_between_tasks = {
            model: naming.varying([values, *rows], [0] * (len(rows) + 1))[0]
            for (their_source, model), rows in tasks_of_model.items()
            if their_source == source
        }
        entries = _candidates(_without_stale_blends(members, name, left_out), varied_between_tasks, name, left_out)
        rankings.append(rank(name, source, end, values, entries, entries[0].runs[0] if entries else members[0]))
    return rankings


def _by_task(runs: list[Run], record: StudyRecord) -> list[list[Run]]:
    """The runs of each task, newest first. A run that was asked for again is as new as that command."""
    keys = [*reversed(record.tasks), *(winner.task for winner in record.winners)]
    by_key: dict[str, list[Run]] = {key: [] for key in keys}
    for run in sorted(
        runs, key=lambda run: (max(record.asked_at.get(run.name, ""), run.finished_at), run.finished_at), reverse=True
    ):
        by_key.setdefault(run.task_key, []).append(run)
    return [members for members in by_key.values() if members]


def _differing_ends(tasks: list[list[Run]], sources: list[str]) -> list[str]:
    """The time of each task's last row, or "" where all tasks on its source end alike."""
    ends = [{"end": runs[0].data_end} if runs[0].data_end else {} for runs in tasks]
    return [values.get("end", "") for values in naming.varying(ends, sources)]


def _shared_values(runs: list[Run]) -> naming.Values:
    """The data and task keys on which all runs of a task agree."""
    rows = list(map(naming.task_values, runs))
    differing = naming.varying(rows, [0] * len(rows))[0]
    return {key: value for key, value in rows[0].items() if key not in differing}


def _without_stale_blends(runs: list[Run], task: str, left_out: list[LeftOut]) -> list[Run]:
    """An ensemble averages models, so it goes once a newer run shows that the user's code has changed."""
    current: list[Run] = []
    for run in runs:
        if run.kind == "ensemble" and any(users_code_conflicts(run.code, newer.code) for newer in current):
            left_out.append(_left_out(run, run.model, task, "other code", OtherCode()))
        else:
            current.append(run)
    return current


def _candidates(
    runs: list[Run], varied_between_tasks: dict[str, naming.Values], task: str, left_out: list[LeftOut]
) -> list[Candidate]:
    """Group one task's runs, given newest first. `varied_between_tasks` holds keys by model."""
    models = [run.model for run in runs]
    varied = naming.varying(list(map(naming.own_values, runs)), models)
    groups: dict[str, tuple[str, naming.Values, list[Run]]] = {}
    for run, model, values in zip(runs, models, varied, strict=True):
        # A study's own ensemble has no seed, and is not one more seed of model=ensemble.
        settings = {key: naming.canonical(value) for key, value in values.items()}
        key = naming.canonical([model, run.deterministic, settings])
        groups.setdefault(key, (model, values, []))[2].append(run)
    found = list(groups.values())
    names = [naming.name(model, values | varied_between_tasks[model]) for model, values, _ in found]
    names = naming.distinct(names, lambda at: found[at][2][0].name[-6:])

    candidates = []
    for name, (_, values, members) in zip(names, found, strict=True):
        if finished := _seeds_that_count(members, name, task, left_out):
            candidates.append(Candidate(name, values, finished))
    return candidates


def _seeds_that_count(runs: list[Run], name: str, task: str, left_out: list[LeftOut]) -> list[Run]:
    """Of one setting's runs, given newest first: the newest of each seed, if it finished with the newest code."""
    newest: dict[int | None, Run] = {}
    counting: list[Run] = []
    code: Code = {}
    for run in runs:
        if (newer := newest.setdefault(run.effective_seed, run)) is not run:
            left_out.append(_left_out(run, name, task, "superseded", Superseded(newer.name)))
        elif conflicts(code, run.code):
            left_out.append(_left_out(run, name, task, "other code", OtherCode()))
        else:
            code |= run.code
            if run.finished:
                counting.append(run)
            elif run.reason:
                left_out.append(_left_out(run, name, task, run.status, run.reason))
    return sorted(counting, key=lambda run: run.seed)


def _left_out(run: Run, model: str, task: str, status: Any, reason: Reason) -> LeftOut:
    return LeftOut(model, task, run.effective_seed, status, reason, str(run.folder or run.name))
