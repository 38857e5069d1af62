"""A run to make: its data, its task and its model, and all that follows from them before any fitting."""

import math
import platform
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from forecastlab.core.transfer import check_unseen, initial_weights, weights_hash
from forecastlab.data.outlook.future import outlook_warnings
from forecastlab.data.panel import Panel, Source
from forecastlab.data.screening.guard import screening_warnings
from forecastlab.data.screening.last_period import is_left_out
from forecastlab.data.screening.leaks import target_leak
from forecastlab.data.task import RANKING_METRICS, Task
from forecastlab.data.task_settings import TaskSettings
from forecastlab.messages.base import Message
from forecastlab.messages.models import TrainingCutShort
from forecastlab.models.base import Context, Cost, InitialWeights, Model, State, build_model
from forecastlab.runs.identity import digest, run_name, task_key
from forecastlab.runs.outputs import MemoryOutputs
from forecastlab.runs.run import Run
from forecastlab.runs.store import MemoryStore, Store
from forecastlab.runs.study_record import now
from forecastlab.support.code import OURS, Code, our_hash, script_hash, users_code
from forecastlab.support.cores import blas_threads_for
from forecastlab.support.garbage import searching_less_often
from forecastlab.support.imported import Target
from forecastlab.support.provenance import processor, users_commit
from forecastlab.support.settings import (
    GROUPS,
    DeviceSettings,
    JobSettings,
    OptimizerSettings,
    Settings,
    StudySettings,
    TrainerSettings,
    build,
    plain_values,
    schedule_target,
)
from forecastlab.support.targets import build_target, users_targets, with_stable_names

_SECONDS_A_RUN, _SECONDS_A_VALUE, _SECONDS_A_SCORED_CELL, _SECONDS_A_DELIVERED_CELL = 0.3, 1e-7, 4e-7, 5e-6
_MANY_VALUES = 2_000_000


@dataclass(frozen=True)
class Options:
    """What a command says beside the data, the task and the models."""

    job: JobSettings = field(default_factory=JobSettings)
    study: StudySettings = field(default_factory=StudySettings)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    device: DeviceSettings = field(default_factory=DeviceSettings)
    data: Settings = field(default_factory=lambda: {"_target_": "table", "name": "table"})  # how it was read
    command: str = ""
    sweep: str | None = None  # the named study
    started: float = field(default_factory=time.time)

    @staticmethod
    def of(config: Settings, command: str = "", sweep: str | None = None, started: float | None = None) -> "Options":
        context = Context.of(config)
        job = build(JobSettings, {key: value for key, value in config.items() if key not in GROUPS}, "")
        study, data = build(StudySettings, config.get("study", {}), "study"), with_stable_names(config["data"])
        trainer = context.trainer
        if trainer.init_from:  # the run's config must find it from any folder
            trainer = replace(trainer, init_from=str(Path(trainer.init_from).expanduser().absolute()))
        return Options(
            job, study, trainer, context.optimizer, context.device, data, command, sweep, started or time.time()
        )


def check(config: Settings) -> None:
    """Raise UserError for a key or value that is not allowed, without reading any data."""
    data_source(config["data"])
    task, options, model = build(TaskSettings, config["task"], "task"), Options.of(config), build_model(config)
    device = options.device
    for key, target in _own_targets(task, options, model):
        target.imported(key)
    if model.traits.trained and options.trainer.init_from:
        initial_weights(options.trainer.init_from)
    if device.name not in ("cpu", "auto") or model.traits.on_device:
        with searching_less_often():
            from forecastlab.kernels.runtime.device import find_device

        find_device(device)


def _own_targets(task: TaskSettings, options: Options, model: Model) -> list[tuple[str, Target]]:
    """The user's metrics, optimizer and schedule, each with its key."""
    found = [("task.metrics", each) for each in task.further_metrics if each.path not in RANKING_METRICS]
    if model.traits.trained:
        training = {
            "optimizer": options.optimizer.target,
            "trainer.schedule": schedule_target(options.trainer.schedule),
        }
        found += [(key, target) for key, target in training.items() if target]
    return found


def data_source(values: Settings) -> Source:
    return build_target(Source, values, "data")  # type: ignore[type-abstract]


@dataclass(frozen=True, eq=False)
class RunSpec:
    panel: Panel
    task_settings: TaskSettings
    model_settings: Settings  # as a file of conf/model
    options: Options = field(default_factory=Options)
    store: Store = field(default_factory=MemoryStore)
    number: int = 0  # its place in the command
    varied: tuple[str, ...] = ()  # the key=value settings that set it apart from the command's other runs
    deadline: float = math.inf  # as `time.time()` counts
    seconds_needed: float = 0.0  # it does not start with less left

    @staticmethod
    def of(config: Settings, panel: Panel, store: Store | None = None, options: Options | None = None) -> "RunSpec":
        """From a whole config, such as a run's config.yaml."""
        task, model = build(TaskSettings, config["task"], "task"), with_stable_names(config["model"])
        return RunSpec(panel, task, model, options or Options.of(config), store or MemoryStore())

    def with_job(self, **changes: int | bool) -> "RunSpec":
        """With other top-level keys, such as `seed` or `refit`."""
        return replace(self, options=replace(self.options, job=replace(self.options.job, **changes)))  # type: ignore[arg-type]

    # What follows from the settings

    @cached_property
    def model(self) -> Model:
        return build_model({"model": self.model_settings})

    @property
    def model_name(self) -> str:
        return str(self.model_settings.get("name") or type(self.model).__name__)

    @property
    def label(self) -> str:
        hidden = ("model", "seed") if self.model.traits.deterministic else ("model",)
        return " ".join([self.model_name, *(line for line in self.varied if line.split("=")[0] not in hidden)])

    @property
    def is_network(self) -> bool:
        return self.model.traits.trained or self.model.traits.on_device

    @property
    def study(self) -> StudySettings:
        return self.options.study

    @property
    def context(self) -> Context:
        options = self.options
        return Context(
            options.job.seed,
            options.trainer,
            options.optimizer,
            options.device,
            initial=self.initial,
            deadline=self.deadline,
        )

    @cached_property
    def initial(self) -> InitialWeights | None:
        folder = self.options.trainer.init_from
        return initial_weights(folder) if folder and self.model.traits.trained else None

    @property
    def needs_much_memory(self) -> bool:
        """Then workers do not stay for the study's tables and pictures."""
        return self.panel.target.size > _MANY_VALUES or self.task.is_large(self.panel)

    def blas_threads(self) -> AbstractContextManager[None]:
        return blas_threads_for(self.panel.target.size, self.options.device)

    @cached_property
    def task(self) -> Task:
        task, _ = self._resolved
        if self.task_settings.lookback is None:
            lookback = self.initial.task.lookback if self.initial else self.model.lookback(self.panel, task)
            task = replace(task, lookback=lookback)
        if self.panel.future and (task.rolling or self.study.select or self.model.traits.needs_covariate_effects):
            task = replace(task, covariate_effects=True)
        return task

    @cached_property
    def _resolved(self) -> tuple[Task, list[Message]]:
        return self.task_settings.resolve(self.panel)

    @cached_property
    def warnings(self) -> list[Message]:
        """What is doubtful about the data and its splits, whatever the model."""
        warnings = [*self.panel.warnings, *self._resolved[1], *outlook_warnings(self.panel, self.task)]
        if self.task.guard:
            warnings += screening_warnings(self.panel, self.task.season, self.task.horizon)
        if leak := target_leak(self.panel, self.task):
            warnings.append(leak)
        return warnings

    def check_suitable(self) -> None:
        """Raise Unsuitable, or another UserError, where the run should not start."""
        self.model.check(self.panel, self.task)
        if self.initial:
            check_unseen(str(self.options.trainer.init_from), self.panel, self.task)
        if self.study.select:
            self.model.check_worthwhile(self.panel, self.task)
        values_per_cell = 1 + len(self.task.quantiles) if self.model.traits.own_quantiles else 1
        self.task.check_size(self.panel, values_per_cell)

    @cached_property
    def obstacle(self) -> Exception | None:
        """What `check_suitable` raises. The run meets it again, and records it."""
        try:
            self.check_suitable()
        except Exception as error:
            return error
        return None

    @cached_property
    def cost(self) -> Cost:
        """The model's own, and that of scoring and storing what it gives."""
        own, cells = Cost(*self.model.cost(self.panel, self.task)), self.task.horizon * self.panel.series
        stored = _SECONDS_A_VALUE * self.panel.target.size + _SECONDS_A_DELIVERED_CELL * cells
        return Cost(own.fit + stored + _SECONDS_A_RUN, own.origin + _SECONDS_A_SCORED_CELL * cells, own.warning)

    @property
    def seconds(self) -> float:
        """Roughly what the run takes. It also forecasts from the data's end."""
        origins = len(self.task.backtest_origins(self.panel)) + 1
        return self.cost.fit * (1 + self.task.folds) + self.cost.origin * origins

    # Identity

    @cached_property
    def effective(self) -> Settings:
        """The settings that can change the result, but for the data's."""
        task, options = plain_values(self.task_settings), self.options
        del task["cumulative"], task["paths"]
        groups = {"model": self.model_settings, "task": task}
        if self.model.traits.trained:
            groups |= {"trainer": asdict(options.trainer), "optimizer": options.optimizer.to_stored()}
        if self.model.traits.on_device:
            groups["device"] = {"name": options.device.name, "fused": options.device.fused}
        return groups

    @cached_property
    def identity(self) -> str:
        """Without the user's modules, which are all known only after the run. The store checks those."""
        model = self.model_settings | self.model.file_hashes()
        settings = self.effective | {"model": model, "task": asdict(self.task)}
        if self.initial:
            settings["trainer"] = settings["trainer"] | {"init_from": weights_hash(self.initial)}
        return digest([settings, self._seed, self.panel.fingerprint, self._fixed_code()])

    @property
    def name(self) -> str:
        return run_name(self.model_name, self._seed, self.identity)

    @property
    def task_key(self) -> str:
        return task_key(self.panel.fingerprint, self.task)

    def code(self) -> Code:
        """Ours and, where the run uses any of the user's, all their modules that are loaded by now."""
        packages = self._users_packages()
        return self._fixed_code() | (users_code(packages) if packages else {})

    def reuses(self, earlier: Run) -> bool:
        """Whether that finished run of its name will do."""
        cut_short = any(isinstance(warning, TrainingCutShort) for warning in earlier.warnings)
        return not self.options.job.force and not (cut_short and self.study.time_limit is None)

    @property
    def _seed(self) -> int | None:
        return None if self.model.traits.deterministic else self.options.job.seed

    def _fixed_code(self) -> Code:
        code = {OURS: our_hash(self.options.started)}
        if "__main__" in self._users_packages():
            code["__main__"] = script_hash(self.options.started)
        return code

    def _users_packages(self) -> set[str]:
        names = list(users_targets(self.model_settings))
        if names:
            names += [base.__module__ for base in type(self.model).__mro__ if issubclass(base, Model)]
        names += [target.path for _, target in _own_targets(self.task_settings, self.options, self.model)]
        return {name.replace(":", ".").partition(".")[0] for name in names} - {"tinygrad"}  # its version is pinned

    # What is recorded

    def config(self) -> Settings:
        """All its settings, as `RunSpec.of` reads them."""
        options = self.options
        groups = {"task": self.task_settings} | {name: getattr(options, name) for name in _OPTION_GROUPS}
        config = plain_values(options.job) | {"data": options.data, "model": self.model_settings}
        return config | {name: plain_values(group) for name, group in groups.items()}

    def config_used(self, state: State | None = None) -> Settings:
        """For config.yaml: with what the data, and the fit that left this state, made of the keys that were null.

        The ends of the splits stay as asked, since setting them ends a rolling backtest. result.json has their rows.
        """
        used: dict[str, Mapping[str, object]] = {
            "task": {key: getattr(self.task, key) for key in ("lookback", "horizon", "season", "stride", "guard")},
            "study": {"time_limit": None},  # it is the whole comparison's, and in study.json
        }
        if is_left_out(self.panel) and "last_period" in self.options.data:
            used["data"] = {"last_period": "partial"}
        if state is not None:
            used["model"] = self.model.filled_in(state)
        if state is not None and self.model.traits.trained and isinstance(recipe := state.facts.get("recipe"), dict):
            used["trainer"] = {key: value for key, value in recipe.items() if key != "lr"}
            used["optimizer"] = {"lr": recipe.get("lr")}
        config = self.config()
        return config | {group: config[group] | dict(values) for group, values in used.items()}

    def blank_run(self) -> Run:
        """A run with all that is known without a result."""
        traits, code = self.model.traits, self.code()
        return Run(
            name=self.name,
            outputs=MemoryOutputs(self.config_used(), self.panel),
            model=self.model_name,
            data=str(self.options.data.get("name") or "data"),
            seed=self.options.job.seed,
            identity=self.identity,
            code=code,
            git=users_commit((name for name in code if name != OURS), self.options.started),
            processor=processor(),
            fingerprint=self.panel.fingerprint,
            task=self.task,
            task_key=self.task_key,
            settings=self.effective | {"data": self.options.data},
            baseline=traits.baseline,
            deterministic=traits.deterministic,
            pretrained=traits.pretrained,
            looks_ahead=traits.looks_ahead,
            versions=_versions(),
            command=self.options.command,
            protocol=self.study.protocol or "",
            data_end=self.panel.last_label,
            data_warnings=tuple(self.warnings),
            finished_at=now(),
        )


_OPTION_GROUPS = ("trainer", "optimizer", "device", "study")


@cache
def _versions() -> dict[str, str]:
    packages = ("forecastlab", "tinygrad", "numpy", "pandas", "hydra-core")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
