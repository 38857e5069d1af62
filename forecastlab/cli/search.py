"""A search: a sweeper such as Optuna's proposes trials, and they run as the jobs of one study."""

import copy
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig

from forecastlab.cli.arguments import parse
from forecastlab.cli.command import Command
from forecastlab.cli.config import explained
from forecastlab.cli.driver import Specs, executor_for, publish_each, resumable
from forecastlab.core.compare import conclude_each
from forecastlab.core.conclusion import Study
from forecastlab.core.schedule import Schedule
from forecastlab.core.spec import RunSpec
from forecastlab.errors import UserError
from forecastlab.execution.hydra_values import literal
from forecastlab.execution.launching import Launching, validation_score
from forecastlab.runs import naming
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.run import Run
from forecastlab.runs.study_record import Trial
from forecastlab.workflows.publish import check_study_folder

log = logging.getLogger(__name__)
_TRIAL_LAUNCHER = "hydra_plugins.forecastlab_plugins.TrialLauncher"


def search(command: Command, config: DictConfig, context: HydraContext) -> list[Study]:
    """`config` is the one that Hydra composed for the whole sweep."""
    searched = [override for override in command.overrides() if override.is_sweep_override()]
    _check_keys(config.hydra, searched)
    jobs, maker = command.jobs(), Specs(command)
    if jobs[0].settings["study"].get("time_limit"):
        raise UserError("study.time_limit is not for a search.", "Set hydra.sweeper.n_trials instead.")
    check_study_folder(folder := maker.folder(jobs[0]))
    maker.panel(jobs[0])  # a file that cannot be read should stop the search, not each trial
    executor = executor_for(jobs, Launching(config, maker.compositions, context.callbacks))
    trials = _Trials(maker, Schedule(executor, shown=False), folder)
    sweeper = _chosen_sweeper(config, context, trials)
    with resumable(trials.specs), closing(executor):
        with trials.in_use:
            try:
                sweeper.sweep([str(override.input_line) for override in searched])
            except (ValueError, NotImplementedError) as error:
                if isinstance(error, UserError) or trials.trials:
                    raise
                raise UserError(f"The search cannot start: {error}", "Check the ranges and hydra.sweeper.") from None
            studies = trials.conclude()
        publish_each(studies, executor)
    return studies


def _chosen_sweeper(config: DictConfig, context: HydraContext, trials: "_Trials") -> Sweeper:
    """With a launcher that hands its batches to `trials`."""
    config = copy.deepcopy(config)
    config.hydra.launcher = {"_target_": _TRIAL_LAUNCHER}
    config.hydra.sweep.dir = literal(str(trials.folder))
    if "params" in config.hydra.sweeper:
        config.hydra.sweeper.params = None  # they are among the searched or the fixed keys
    with explained():
        sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=trials.run, config=config)
    logging.getLogger("optuna").setLevel(logging.WARNING)  # each trial has a line of ours
    return sweeper


def _check_keys(hydra: DictConfig, searched: list[Override]) -> None:
    choices = hydra.runtime.choices
    for key in (override.key_or_group for override in searched):
        if key.partition(".")[0] in ("seed", "data", "out", "jobs"):
            raise UserError(f"{key} is no setting of a model, and cannot be searched.", f"Give {key} one value.")
        if key == "model" and choices.get("sweep") == "tune":
            raise UserError("sweep=tune tunes one model.", "Give model one value in each command.")
    has_space = searched or hydra.sweeper.get("custom_search_space") or hydra.sweeper.get("search_space")
    if choices["hydra/sweeper"] == "optuna" and not has_space:
        raise UserError(
            f"There is nothing to search for model={choices.get('model')}.",
            'Give a key a range, as in "task.lookback=int(interval(12,96))".',
        )


class _Trials:
    def __init__(self, maker: Specs, schedule: Schedule, folder: Path) -> None:
        self.maker, self.schedule, self.folder = maker, schedule, folder
        self.fixed = [str(each.input_line) for each in maker.command.overrides() if not each.is_sweep_override()]
        self.in_use = ExitStack()  # holds the study's folder from the first batch on
        self.trials: list[Trial] = []
        self.specs: list[RunSpec] = []  # the distinct ones

    def run(self, batch: Sequence[Sequence[str]]) -> list[JobReturn]:
        """A trial without a score returns infinity, which spares the others and steers the search away from it."""
        if not self.trials:
            self.in_use.enter_context(FolderStore(self.folder).in_use())
        planned = [self._plan(arguments, len(self.trials) + at) for at, arguments in enumerate(batch)]
        known = {spec.name for spec in self.specs}
        new = {spec.name: spec for spec in planned if isinstance(spec, RunSpec) and spec.name not in known}
        self.specs += new.values()
        self._check_comparable()
        if new:
            self.schedule.run(list(new.values()))

        runs, returns = {spec.name: run for spec, run in self.schedule.runs.items()}, []
        for arguments, spec in zip(batch, planned, strict=True):
            values = {each.key_or_group: each.value() for each in map(parse, arguments)}
            run = runs[spec.name] if isinstance(spec, RunSpec) else None
            self.trials.append(Trial(values, run.name) if run else Trial(values, refusal=str(spec)))
            returns.append(JobReturn(overrides=arguments, status=JobStatus.COMPLETED))
            returns[-1].return_value = self._report(run)
        return returns

    def conclude(self) -> list[Study]:
        if not self.specs:
            raise UserError("No trial could start.", str(self.trials[0].refusal) if self.trials else "Ask for some.")
        return conclude_each(self.schedule, self.trials)

    def _plan(self, arguments: Sequence[str], number: int) -> RunSpec | str:
        """Or why it is refused."""
        try:
            job = self.maker.command.job([*self.fixed, *arguments], arguments, number)
            return self.schedule.plan(self.maker.of([job]))[0]
        except UserError as error:
            return " ".join(str(error).splitlines())

    def _check_comparable(self) -> None:
        if len({(spec.store, spec.task_key) for spec in self.specs}) > 1:
            raise UserError(
                "The trials differ in their task or their folder, so their scores cannot be compared.",
                "Search only the keys of the model, the trainer and the optimizer, and task.lookback.",
            )
        if self.specs and not self.specs[0].task.backtested:
            raise UserError("The data is too short for a validation score to search on.", "Lower task.horizon.")

    def _report(self, run: Run | None) -> float:
        """Prints the latest trial's line, and returns its score."""
        trial, score = self.trials[-1], validation_score(run) if run else math.nan
        if run and math.isfinite(score):
            result = f"validation {run.task.metric} {score:.6g}"
        else:
            result = f"{run.status}: {run.reason or 'no score'}" if run else f"refused: {trial.refusal}"
        log.info("%s: %s", naming.name(f"Trial {len(self.trials)},", trial.values), result.splitlines()[0])
        return score if math.isfinite(score) else math.inf
