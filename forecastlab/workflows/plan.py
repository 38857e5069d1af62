"""One job's settings, checked and joined with its data: all that is known before any fitting."""

import json
import platform
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, lru_cache
from importlib.metadata import version

from forecastlab.data.outlook.future import outlook_warnings
from forecastlab.data.panel import Panel, Source
from forecastlab.data.screening.guard import wild_value_warning
from forecastlab.data.screening.leaks import target_leak
from forecastlab.data.task import Task
from forecastlab.data.task_settings import TaskSettings
from forecastlab.messages.base import Message
from forecastlab.messages.models import TrainingCutShort
from forecastlab.models.base import Context, Cost, Model, State, build_model
from forecastlab.runs.identity import digest, folder_name, task_key
from forecastlab.runs.record import RunRecord
from forecastlab.runs.run import Run
from forecastlab.support.code_digest import class_digest, code_digest
from forecastlab.support.settings import JobSettings, Settings, StudySettings, build
from forecastlab.support.targets import build_target, with_stable_names

_SECONDS_A_RUN, _SECONDS_A_VALUE, _SECONDS_A_SCORED_CELL, _SECONDS_A_DELIVERED_CELL = 0.3, 1e-7, 4e-7, 5e-6


def check(settings: Settings) -> None:
    """Raise UserError for a key or value that is not allowed, without reading any data."""
    data_source(settings["data"])
    build(TaskSettings, settings["task"], "task")
    build(StudySettings, settings.get("study", {}), "study")
    _job(settings)
    model, context = build_model(settings), Context.of(settings)
    if context.device.name not in ("cpu", "auto") or model.traits.on_device:
        from forecastlab.kernels.runtime.device import find_device

        find_device(context.device)


def load_panel(settings: Settings, asked_at: str) -> Panel:
    """The jobs of one request, which have one `asked_at`, share the reading of their data."""
    return _load(json.dumps(settings["data"]), asked_at)


@lru_cache(maxsize=1)
def _load(data: str, asked_at: str) -> Panel:
    return data_source(json.loads(data)).load()


_wild_values = lru_cache(maxsize=1)(wild_value_warning)  # the same for every job of a study


def data_source(values: Settings) -> Source:
    return build_target(Source, values, "data")  # type: ignore[type-abstract]


def _job(settings: Settings) -> JobSettings:
    groups = ("data", "task", "model", "trainer", "optimizer", "device", "study")
    return build(JobSettings, {key: value for key, value in settings.items() if key not in groups}, "")


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    job: JobSettings
    study: StudySettings
    model: Model
    context: Context
    panel: Panel
    task: Task
    split_warnings: tuple[Message, ...]

    @staticmethod
    def of(settings: Settings, panel: Panel) -> "Plan":
        settings = with_stable_names(settings)
        model, wanted = build_model(settings), build(TaskSettings, settings["task"], "task")
        task, warnings = wanted.resolve(panel)
        if wanted.lookback is None:
            task = replace(task, lookback=model.lookback(panel, task))
        study = build(StudySettings, settings.get("study", {}), "study")
        if panel.future and (task.rolling or study.select or model.traits.needs_covariate_effects):
            task = replace(task, covariate_effects=True)
        return Plan(settings, _job(settings), study, model, Context.of(settings), panel, task, tuple(warnings))

    def check_suitable(self) -> None:
        """Raise Unsuitable, or another UserError, where the run should not start."""
        self.model.check(self.panel, self.task)
        if self.study.select:
            self.model.check_worthwhile(self.panel, self.task)
        values_per_cell = 1 + len(self.task.quantiles) if self.model.traits.own_quantiles else 1
        self.task.check_size(self.panel, values_per_cell)

    @property
    def cost(self) -> Cost:
        """The model's own, and that of scoring and storing what it gives."""
        own, cells = Cost(*self.model.cost(self.panel, self.task)), self.task.horizon * self.panel.series
        stored = _SECONDS_A_VALUE * self.panel.target.size + _SECONDS_A_DELIVERED_CELL * cells
        return Cost(own.fit + stored + _SECONDS_A_RUN, own.origin + _SECONDS_A_SCORED_CELL * cells, own.warning)

    @property
    def seconds(self) -> float:
        """Roughly what the run takes. It also forecasts from the data's end."""
        fit, origin, _ = self.cost
        return fit * (1 + self.task.folds) + origin * (len(self.task.backtest_origins(self.panel)) + 1)

    def reuses(self, earlier: Run) -> bool:
        """Whether that finished run of its name will do."""
        cut_short = any(isinstance(warning, TrainingCutShort) for warning in earlier.record.warnings)
        return not self.job.force and not (cut_short and self.study.time_limit is None)

    @cached_property
    def warnings(self) -> list[Message]:
        """What is doubtful about the data and its splits, whatever the model."""
        warnings = [*self.panel.warnings, *self.split_warnings, *outlook_warnings(self.panel, self.task)]
        if self.task.guard and (wild := _wild_values(self.panel, self.task.season)):
            warnings.append(wild)
        if leak := target_leak(self.panel, self.task):
            warnings.append(leak)
        return warnings

    @property
    def model_name(self) -> str:
        return str(self.settings["model"].get("name") or type(self.model).__name__)

    @property
    def seed(self) -> int | None:
        return None if self.model.traits.deterministic else self.job.seed

    @cached_property
    def effective(self) -> Settings:
        """The settings that can change the result, but for the data's."""
        task = {key: value for key, value in self.settings["task"].items() if key not in ("cumulative", "paths")}
        groups = {"model": self.settings["model"], "task": task}
        if self.model.traits.trained:
            groups |= {"trainer": asdict(self.context.trainer), "optimizer": asdict(self.context.optimizer)}
        if self.model.traits.on_device:
            groups["device"] = {"name": self.context.device.name, "fused": self.context.device.fused}
        return groups

    @cached_property
    def identity(self) -> str:
        model = {key: value for key, value in self.effective["model"].items() if key not in self.model.file_hashes()}
        settings = self.effective | {"model": model, "task": asdict(self.task)}
        code = [code_digest("forecastlab.workflows.experiment"), class_digest(type(self.model))]
        return digest([settings, self.model.file_hashes(), self.seed, self.panel.fingerprint, code])

    @property
    def name(self) -> str:
        return folder_name(self.model_name, self.seed, self.identity)

    @property
    def task_key(self) -> str:
        return task_key(self.panel.fingerprint, self.task)

    def settings_used(self, state: State | None = None) -> Settings:
        """For config.yaml: with what the data, and the fit that left this state, made of the keys that were null.

        The ends of the splits stay as asked, since setting them ends a rolling backtest. result.json has their rows.
        """
        used: Settings = {
            "task": {key: getattr(self.task, key) for key in ("lookback", "horizon", "season", "stride", "guard")}
        }
        if state is not None:
            used["model"] = self.model.filled_in(state)
        if state is not None and self.model.traits.trained and isinstance(recipe := state.facts.get("recipe"), dict):
            used["trainer"] = {key: value for key, value in recipe.items() if key != "lr"}
            used["optimizer"] = {"lr": recipe.get("lr")}
        used["study"] = {"time_limit": None}  # it is the whole comparison's, and in study.json
        return self.settings | {group: self.settings.get(group, {}) | values for group, values in used.items()}

    def record(self, command: str = "") -> RunRecord:
        """What is known of the run before it starts."""
        return RunRecord(
            model=self.model_name,
            data=str(self.settings["data"].get("name") or "data"),
            seed=self.job.seed,
            identity=self.identity,
            fingerprint=self.panel.fingerprint,
            task=self.task,
            task_key=self.task_key,
            settings=self.effective | {"data": self.settings["data"]},
            baseline=self.model.traits.baseline,
            deterministic=self.model.traits.deterministic,
            pretrained=self.model.traits.pretrained,
            looks_ahead=self.model.traits.looks_ahead,
            versions=_versions(),
            command=command,
            protocol=self.study.protocol or "",
            data_end=self.panel.last_label,
            data_warnings=tuple(self.warnings),
        )


@cache
def _versions() -> dict[str, str]:
    packages = ("forecastlab", "tinygrad", "numpy", "pandas", "hydra-core")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
