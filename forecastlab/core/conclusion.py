"""What follows a study's runs: blend them, refit the winner, make its tables, and record it as what is delivered."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from forecastlab.core.blend import blend, blend_refits, runs_to_refit
from forecastlab.core.covariates import covariate_gains
from forecastlab.core.delivery import Extras, deliver
from forecastlab.core.executor import Executor
from forecastlab.core.progress import Progress
from forecastlab.core.run import refit_earlier_run
from forecastlab.core.schedule import Schedule
from forecastlab.core.spec import RunSpec
from forecastlab.data.caching import release_derived
from forecastlab.errors import UserError, reason_of
from forecastlab.features.inputs import inputs_of
from forecastlab.messages.base import Message, Names
from forecastlab.messages.studies import ComparisonStands, EnsembleFailed, NoTimeToRefit
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.files import Damaged
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.study_record import StudyRecord, Trial, now
from forecastlab.selection.collect import collect
from forecastlab.selection.delivered import winner_of
from forecastlab.selection.ensemble import Members, choose_members
from forecastlab.support.logs import muted

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Study:
    """What one command made in one store."""

    store: Store
    runs: dict[RunSpec, Run]  # with the ensembles
    record: StudyRecord | None = None  # None where no run finished
    winner: Candidate | None = None
    failures: list[Message] = field(default_factory=list)  # of an ensemble, a refit or the winner's tables
    trials: Sequence[Trial] = ()  # of a search

    @property
    def failed(self) -> bool:
        refused = any(trial.refusal for trial in self.trials)
        return refused or bool(self.failures) or any(run.status == "failed" for run in self.runs.values())


def conclude(runs: dict[RunSpec, Run], schedule: Schedule, trials: Sequence[Trial] = ()) -> Study:
    """`runs` are those of one store. Until its last line, the store still delivers what it did before."""
    study = Study(next(iter(runs)).store, dict(runs), trials=trials)
    if not any(run.finished for run in runs.values()):
        return study
    selecting = any(spec.study.select for spec in runs)
    ensembles = _blend_each_task(study) if selecting else {}
    record, winner = _decided(study)
    if winner:
        members = ensembles.get(winner.first.name)
        if selecting and winner.first.task.backtested and winner.first.has_forecast:
            _refit_winner(study, winner, members, schedule)
        if any(spec.needs_much_memory for spec in runs):
            schedule.executor.close()
        explain = selecting and (schedule.limit is None or schedule.limit.has_time_to_refit(winner.first))
        with _noting_failure(study):
            _deliver_winner(study, winner, members, explain)
    for failure in study.failures:
        log.warning("WARNING: %s", failure)
    return _finished(study, record, winner)


def conclude_single(spec: RunSpec, run: Run) -> Study:
    """The run gets its tables, whether or not it is the best of its store."""
    study = Study(spec.store, {spec: deliver(spec.store, run, spec.panel, Extras.of_task(spec.task_settings))})
    record, winner = _decided(study)
    study = _finished(study, replace(record, single=True), winner)
    if study.record and (delivered := study.record.winners[0]).task != run.task_key:
        log.info(ComparisonStands(delivered.name or "the best model"))
    return study


def _decided(study: Study) -> tuple[StudyRecord, Candidate | None]:
    """The record that names the winner of each of its tasks among all the store's runs, and the headline's winner."""
    options, runs = next(iter(study.runs)).options, study.runs.values()
    tasks, names = tuple(dict.fromkeys(run.task_key for run in runs)), tuple(run.name for run in runs)
    asked = StudyRecord(options.command, options.sweep, options.study, tasks, names, tuple(study.trials))
    chosen_at = max(now(), *(run.finished_at for run in runs))  # a worker's clock may be ahead of ours
    asked = replace(asked, asked_at=_asked_earlier(study.store) | dict.fromkeys(names, chosen_at))
    rankings = [each for each in collect([study.store], asked).rankings if each.sample.task_key in tasks]
    winners = []
    for ranking in rankings:
        failed = [run.model for run in runs if run.status == "failed" and run.task_key == ranking.sample.task_key]
        winners.append(winner_of(ranking, chosen_at, tuple(dict.fromkeys(failed))))
    return replace(asked, winners=tuple(winners)), rankings[0].winner


def _asked_earlier(store: Store) -> dict[str, str]:
    try:
        return (store.record() or StudyRecord()).asked_at
    except Damaged:  # it is about to be replaced
        return {}


def _finished(study: Study, record: StudyRecord, winner: Candidate | None) -> Study:
    """The record is written with the winner's runs as they are by now."""
    store, (headline, *others) = study.store, record.winners
    if winner:
        winner = Candidate(winner.name, {}, list(map(store.latest, winner.runs)))
        headline = replace(headline, refitted=tuple(run.name for run in winner.runs if run.refit))
    record = store.finish(replace(record, winners=(headline, *others), finished_at=now()))
    runs = {spec: store.latest(run) if run.finished else run for spec, run in study.runs.items()}
    return replace(study, runs=runs, record=record, winner=winner)


@contextmanager
def _noting_failure(study: Study) -> Iterator[None]:
    """The other runs still get their report."""
    try:
        with muted():
            yield
    except UserError as error:
        study.failures.append(reason_of(error))


def _blend_each_task(study: Study) -> dict[str, Members]:
    """Add an ensemble to each task that has two candidates or more. Returns their members, by the ensemble's name."""
    spec_of, ensembles = {run: spec for spec, run in study.runs.items()}, {}
    for members in choose_members(list(spec_of)):
        like = spec_of[next(iter(members.values()))[0]]
        release_derived(like.panel)
        with muted():
            spec, run = blend(members, like)
        if run.reason:
            study.failures.append(EnsembleFailed(run.reason.cause, run.reason.remedy))
            continue
        study.runs[spec], ensembles[run.name] = run, members
        log.info("ensemble: %s", " ".join(map(str, run.notes)))
    return ensembles


def _refit_winner(study: Study, winner: Candidate, members: Members | None, schedule: Schedule) -> None:
    """An ensemble blends its members' refits."""
    runs = runs_to_refit(members, winner.first) if members else winner.runs
    due = sorted((run for run in runs if run.has_forecast and not run.refit), key=lambda run: run.seed)
    spec_of = {run.name: spec for spec, run in study.runs.items()}
    refits = []
    for run in due:
        if spec := spec_of.get(run.name):
            spec = spec.with_job(refit=True, force=False)
            refits.append(schedule.limit.bound_refit(spec, run) if schedule.limit else spec)
        else:
            with _noting_failure(study):
                refit_earlier_run(study.store, run)
    made = _run_refits(refits, schedule.executor) if refits else []

    study.failures.extend(run.reason for run in made if run.reason)
    if late := tuple(dict.fromkeys(run.model for run in made if run.finished and not run.refit)):
        log.info(NoTimeToRefit(Names(late, len(late))))
    if members and all(run.finished for run in made):
        with _noting_failure(study):
            blend_refits(spec_of[winner.first.name], winner.first, members)


def _run_refits(specs: list[RunSpec], executor: Executor) -> list[Run]:
    with closing(Progress(specs, "refits")) as progress:
        return (executor.for_refits() if len(specs) > 1 else Executor()).run(specs, progress)


def _deliver_winner(study: Study, winner: Candidate, members: Members | None, explain: bool) -> None:
    extras = Extras(*map(max, zip(*(Extras.of_task(spec.task_settings) for spec in study.runs), strict=True)))
    panel = winner.first.panel()
    explain = explain and winner.first.task.backtested and bool(inputs_of(panel))
    for run in winner.runs:
        gains = partial(covariate_gains, run, panel, members) if explain and run is winner.first else None
        deliver(study.store, run, panel, extras, gains)
