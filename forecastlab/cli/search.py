"""A search: a sweeper such as Optuna's proposes trials, and they run as the jobs of one study."""

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig

from forecastlab.cli.arguments import parse
from forecastlab.cli.config import explained
from forecastlab.cli.driver import CommandResult, Sweep, resumable
from forecastlab.cli.planning import Planner
from forecastlab.cli.request import Command, Request, job_config
from forecastlab.cli.study_folder import study_folder
from forecastlab.errors import UserError
from forecastlab.execution.hydra_values import literal
from forecastlab.execution.jobs import Job, Outcome
from forecastlab.runs import naming
from forecastlab.runs.store import Trial
from forecastlab.workflows.plan import load_panel

log = logging.getLogger(__name__)
_TRIAL_LAUNCHER = "hydra_plugins.forecastlab_plugins.TrialLauncher"


def search(command: Command, config: DictConfig, context: HydraContext) -> CommandResult:
    """`config` is the one that Hydra composed for the whole sweep."""
    searched = [override for override in command.overrides() if override.is_sweep_override()]
    _check_keys(config.hydra, searched)
    request = replace(Request.of(command), shared=config)
    trials, settings = _Trials(command, request, context), request.configs[0].settings
    if settings["study"].get("time_limit"):
        raise UserError("study.time_limit is not for a search.", "Set hydra.sweeper.n_trials instead.")
    load_panel(settings, trials.planner.asked_at)  # a file that cannot be read should stop the search, not each trial
    sweeper = _chosen_sweeper(config, context, trials)
    with resumable(trials.sweep):
        try:
            sweeper.sweep([str(override.input_line) for override in searched])
        except (ValueError, NotImplementedError) as error:
            if isinstance(error, UserError) or trials.trials:
                raise
            raise UserError(f"The search cannot start: {error}", "Check the ranges and hydra.sweeper.") from None
        return trials.conclude()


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
    def __init__(self, command: Command, request: Request, context: HydraContext) -> None:
        self.command, self.planner = command, Planner(request)
        self.folder = study_folder(request.configs[0].settings, request.sweep)
        self.sweep = Sweep(request, context.callbacks)
        self.fixed = [str(each.input_line) for each in command.overrides() if not each.is_sweep_override()]
        self.trials: list[Trial] = []
        self.outcomes: dict[str, Outcome] = {}  # by run

    def run(self, batch: Sequence[Sequence[str]]) -> list[JobReturn]:
        """A trial without a score returns infinity, which spares the others and steers the search away from it."""
        first, jobs = len(self.trials), {}
        for arguments in batch:
            values = {each.key_or_group: each.value() for each in map(parse, arguments)}
            try:
                job = self._plan(arguments)
            except UserError as error:
                self.trials.append(Trial(values, refusal=" ".join(str(error).splitlines())))
                continue
            self.trials.append(Trial(values, job.name))
            if job.name not in self.outcomes:
                jobs[job.name] = job
        self._check_comparable([*self.sweep.jobs, *jobs.values()])
        if jobs:
            outcomes = self.sweep.run(list(jobs.values()), self.trials, shown=False)
            self.outcomes |= {outcome.job.name: outcome for outcome in outcomes}
        self.folder.mkdir(parents=True, exist_ok=True)  # a sweeper may write there even if no trial ran
        returns = []
        for number, arguments in enumerate(batch, first + 1):
            returned = JobReturn(overrides=arguments, status=JobStatus.COMPLETED)
            returned.return_value = self._report(number, self.trials[number - 1])
            returns.append(returned)
        return returns

    def conclude(self) -> CommandResult:
        if not self.outcomes:
            raise UserError("No trial could start.", str(self.trials[0].refusal) if self.trials else "Ask for some.")
        self.sweep.record(self.trials)
        result = self.sweep.conclude(list(self.outcomes.values()))
        return result._replace(refused=sum(trial.refusal is not None for trial in self.trials))

    def _plan(self, arguments: Sequence[str]) -> Job:
        config, _ = job_config(self.command, [*self.fixed, *arguments], arguments, len(self.trials))
        return self.planner.plan([config])[0]

    def _check_comparable(self, jobs: list[Job]) -> None:
        if len({(job.out, job.task_key) for job in jobs}) > 1:
            raise UserError(
                "The trials differ in their task or their folder, so their scores cannot be compared.",
                "Search only the keys of the model, the trainer and the optimizer, and task.lookback.",
            )
        if jobs and not jobs[0].plan().task.backtested:
            raise UserError("The data is too short for a validation score to search on.", "Lower task.horizon.")

    def _report(self, number: int, trial: Trial) -> float:
        """Prints its line, and returns its score."""
        outcome = self.outcomes[trial.run] if trial.run else None
        score = outcome.score if outcome else math.nan
        if outcome and outcome.run and math.isfinite(score):
            result = f"validation {outcome.run.task.metric} {score:.6g}"
        else:
            result = f"{outcome.status}: {outcome.reason or 'no score'}" if outcome else f"refused: {trial.refusal}"
        log.info("%s: %s", naming.name(f"Trial {number},", trial.values), result.splitlines()[0])
        return score if math.isfinite(score) else math.inf
