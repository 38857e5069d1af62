"""The contract that every model obeys, from a baseline to a pretrained network."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import BACKTEST_SPLITS, Task
from forecastlab.errors import Unsuitable
from forecastlab.messages.base import Message, as_message
from forecastlab.messages.models import OutOfTime
from forecastlab.support.settings import (
    DeviceSettings,
    Group,
    LossName,
    OptimizerSettings,
    Settings,
    TrainerSettings,
    build,
    json_values,
)
from forecastlab.support.targets import BUILT_IN, build_target, stable_name, with_stable_names


@dataclass(frozen=True, eq=False)
class State:
    """All that a fit learnt: `arrays` are NumPy arrays by name, and `facts` are JSON values."""

    arrays: Columns = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def stored_notes(state: State) -> tuple[Message, ...]:
    """A fit leaves its notes in the fact `notes`: each as `to_stored` gives it or, from a user's model, a sentence."""
    return tuple(map(as_message, state.facts.get("notes", ())))


class InitialWeights(NamedTuple):
    """The fit that `trainer.init_from` names."""

    state: State
    task: Task
    gave_quantiles: bool

    @property
    def loss(self) -> LossName | None:
        return self.state.facts["recipe"].get("loss")


@dataclass(frozen=True)
class Context:
    """What a fit may need beside the data."""

    seed: int = 0
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    device: DeviceSettings = field(default_factory=DeviceSettings)
    chosen: State | None = None  # in a refit, the backtest's state: reuse what validation chose
    initial: InitialWeights | None = None
    checkpoint: Path | None = None  # where training keeps its last epoch, to resume after a kill
    jit: bool = True
    progress: bool = False  # show a bar while training
    deadline: float = math.inf  # as `time.time()` counts

    def check_time(self) -> None:
        """Raise Unsuitable once the deadline has passed. A long loop calls it in every round."""
        if time.time() > self.deadline:
            raise Unsuitable(OutOfTime())

    @staticmethod
    def of(settings: Settings) -> "Context":
        return Context(
            settings.get("seed") or 0,
            build(TrainerSettings, settings.get("trainer", {}), "trainer"),
            OptimizerSettings.of(settings.get("optimizer", {})),
            build(DeviceSettings, settings.get("device", {}), "device"),
        )


class Cost(NamedTuple):
    """Rough seconds on one core of a laptop. They order a study's jobs, and decide what fits into its time limit."""

    fit: float = 0.0
    origin: float = 0.0  # to forecast all series from one
    warning: Message | None = None  # what a user should hear before a very long run starts


class Forecaster(ABC):
    """A fitted model. `Model.load` must rebuild it from `state` alone."""

    state: State = State()
    parameters: int = 0  # trainable
    pretrained: bool = False  # as its model
    compile_seconds: float = 0.0
    curve: tuple[dict[str, float], ...] = ()  # by epoch: epoch, train_loss, validation (in the task's metric)
    unfitted: np.ndarray | None = None  # [series]: true where the fallback must forecast instead
    splits: tuple[str, ...] = ("train", *BACKTEST_SPLITS)  # those that it can forecast
    held_out: Forecast | None = None  # cross-fitted validation forecasts, where the fit itself used those rows
    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()

    @abstractmethod
    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        """Forecasts of every series from each origin, which ascend and lie within 1..panel.rows.

        They may read targets and past covariates before their origin only. The panel has the ids and covariates
        of the fitted one, but may hold other rows: take phases from `panel.clock.steps`, not from row numbers.
        A series with no observed value before an origin may get any value.
        """


@dataclass(frozen=True)
class Traits:
    """What a model needs, and what it gives."""

    # It needs:
    deterministic: bool = False  # no seed, so it runs once
    trained: bool = False  # the trainer and optimizer groups
    on_device: bool = False  # the device group
    per_series: bool = True  # training rows of each series; one without any gets the fallback
    adjusted: bool = True  # the effects of holidays and covariates taken out of its inputs, and put back
    needs_covariate_effects: bool = False  # the effects of known-future columns even in a single run, as it reads none

    # It gives:
    own_quantiles: bool = False  # otherwise they come from its past errors
    looks_ahead: bool = True  # forecasts beyond the data's end
    new_series: Literal["as it is", "fitted anew"] | None = None  # forecasts of series that are new at `predict`

    # It is:
    renewed: bool = False  # so cheap to fit that a rolling task fits it anew as a few long series grow
    baseline: bool = False  # the winner's lead is measured against the best of these
    pretrained: bool = False  # its weights were learnt elsewhere


class Model(Group, ABC):
    """A recipe: a frozen dataclass whose fields are the keys of its file in conf/model."""

    traits: ClassVar[Traits] = Traits()

    def __init_subclass__(cls) -> None:
        """A user's class states these two traits as plain attributes, as in `deterministic = False`."""
        stated = {name: getattr(cls, name) for name in ("deterministic", "own_quantiles") if hasattr(cls, name)}
        if stated:
            cls.traits = replace(cls.traits, **stated)

    def check(self, panel: Panel, task: Task) -> None:
        """Raise Unsuitable, quickly, where the data lacks something."""

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        """Raise Unsuitable where it could run but is no sensible candidate in a comparison of models."""

    def lookback(self, panel: Panel, task: Task) -> int:
        """The window to use where `task.lookback` is not set."""
        return task.lookback

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost()

    def filled_in(self, state: State) -> dict[str, Any]:
        """The values that a fit used for its settings that may be null, by key. A run records them."""
        return {}

    def file_hashes(self) -> dict[str, str]:
        """By key, a hash of the files that a setting names. It stands for their path in the run's identity."""
        return {}

    @abstractmethod
    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        """Learn from rows before `task.train_end`, and choose on the validation origins, if there are any.

        The panel ends before the test period.
        """

    @abstractmethod
    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        """The forecaster that `fit` returned. The panel has the fitted one's ids and graph, and maybe no rows."""


class Solved(Model):
    """Subclass it for a model without a training loop, and write `learn` and `predict`.

    Set the class attribute `deterministic = False` if it uses `context.seed`, and `own_quantiles = True` if it
    returns quantiles.
    """

    traits = Traits(deterministic=True)

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        """Fit on the training rows, and return a `State`.

        It may hold the facts `parameters`, a count, and `notes`, a list of sentences. Its array `unfitted` may
        mark the series that `seasonal_naive` should forecast instead.
        """
        return State()

    @abstractmethod
    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        """Forecast from each origin, reading only the rows before it."""

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        return self.load(self.learn(panel, task, context), panel, task, context)

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        return _SolvedForecaster(self, state, task)


class _SolvedForecaster(Forecaster):
    def __init__(self, model: Solved, state: State, task: Task) -> None:
        self.model, self.state, self.task = model, state, task
        self.parameters = state.facts.get("parameters", 0)
        self.notes = stored_notes(state)
        self.unfitted = state.arrays.get("unfitted")

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return self.model.predict(self.state, panel, self.task, origins)


def build_model(settings: Settings) -> Model:
    return build_target(Model, settings["model"], "model")  # type: ignore[type-abstract]


def settings_of(model: Model | Settings) -> Settings:
    """The keys from which `build_model` makes it again."""
    if not isinstance(model, Model):
        return with_stable_names(model)
    kind = type(model)
    target = stable_name(f"{kind.__module__}.{kind.__qualname__}")
    values: Settings = asdict(model) if is_dataclass(model) else {}
    return {"_target_": target, "name": target if target in BUILT_IN else kind.__name__} | json_values(values)
