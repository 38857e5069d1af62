"""Turn the plain values of a config group into a checked object."""

import dataclasses
import datetime
import difflib
import inspect
import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from forecastlab.errors import UserError
from forecastlab.support.imported import Target

T = TypeVar("T")
Settings = dict[str, Any]  # a whole resolved config: data, task, model, trainer, optimizer, device, seed, ...
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
GROUPS = ("data", "task", "model", "trainer", "optimizer", "device", "study")
LossName = Literal["mse", "mae", "huber", "quantile", "student_t", "negative_binomial"]
SCHEDULES = ("constant", "cosine", "linear")


class Group:
    """Base of the dataclasses that hold a config group. Their annotations state what is allowed."""

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        coerce_numbers_to_str=True, allow_inf_nan=False, arbitrary_types_allowed=True
    )


@dataclasses.dataclass(frozen=True)
class TrainerSettings(Group):
    """None leaves the choice to the model."""

    epochs: NonNegativeInt | None = None  # 0: forecast with the weights of `init_from`
    batch_size: PositiveInt | None = None
    steps_per_epoch: NonNegativeInt | None = None  # 0: every training example once
    patience: NonNegativeInt | None = None  # 0: never stop early
    validate_every: PositiveInt = 1
    shuffle: bool = True
    decay: bool | None = None
    averaged: bool | None = None
    loss: LossName | None = None
    clip_norm: NonNegative | None = None  # 0: no clipping
    schedule: str | dict[str, Any] | None = None  # one of SCHEDULES, or a user's
    warmup: NonNegativeInt | Share | None = None  # steps, or a share of all steps
    init_from: str | None = None  # a run's folder

    def __post_init__(self) -> None:
        schedule_target(self.schedule)
        if self.epochs == 0 and not self.init_from:
            raise UserError(
                "trainer.epochs=0 would forecast with random weights.",
                "Raise trainer.epochs, or set trainer.init_from.",
            )


def schedule_target(schedule: str | dict[str, Any] | None) -> Target | None:
    """None for a built-in one."""
    if schedule is None or schedule in SCHEDULES:
        return None
    if isinstance(schedule, str) and schedule.isidentifier():
        raise UserError(f"trainer.schedule={schedule} is not a choice.", closest(schedule, list(SCHEDULES)))
    return Target.of(schedule, "trainer.schedule")


@dataclasses.dataclass(frozen=True)
class OptimizerSettings(Group):
    name: Literal["adam", "adamw", "sgd"] = "adam"
    lr: Positive | None = None
    beta1: Share = 0.9
    beta2: Share = 0.999
    eps: Positive = 1e-8
    momentum: Share = 0.0
    weight_decay: NonNegative = 0.0
    target: Target | None = None  # a tinygrad optimizer, in place of all keys but `lr`

    @staticmethod
    def of(values: Mapping[str, Any]) -> "OptimizerSettings":
        keys = {key: value for key, value in values.items() if key != "_target_"}
        if not values.get("_target_"):
            return build(OptimizerSettings, keys, "optimizer")
        # Where `_target_` is set over the default file, that file's unchanged keys are no arguments of the target.
        unchanged = OptimizerSettings().to_stored().items() if keys.get("name") == "adam" else ()
        own = {key: value for key, value in values.items() if key != "lr" and (key, value) not in unchanged}
        rate = build(OptimizerSettings, {"lr": keys.get("lr")}, "optimizer")
        return dataclasses.replace(rate, target=Target.of(own, "optimizer"))

    def to_stored(self) -> Settings:
        """As `of` reads them."""
        if self.target is None:
            return {key: value for key, value in vars(self).items() if key != "target"}
        return {"_target_": self.target.path, "name": self.target.name, "lr": self.lr} | self.target.keywords


@dataclasses.dataclass(frozen=True)
class DeviceSettings(Group):
    name: Literal["cpu", "cuda", "metal", "opencl", "auto"] = "cpu"
    fused: bool = True
    threads: PositiveInt | None = None


@dataclasses.dataclass(frozen=True)
class JobSettings(Group):
    """The keys at the top of the config."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    out: str | None = None
    refit: bool = False
    force: bool = False
    jobs: PositiveInt = 1


@dataclasses.dataclass(frozen=True)
class StudySettings(Group):
    select: bool = False
    control: str | None = None
    time_limit: Positive | None = None  # seconds
    pictures: bool = True
    protocol: str | None = None
    every_seed: bool = False


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def plain_values(group: Group) -> Settings:
    """As a YAML file holds them."""
    if isinstance(group, OptimizerSettings):
        return group.to_stored()
    kind: type = type(group)
    return _adapter(kind).dump_python(group, mode="json")


def unknown_key(key: str, config: Settings) -> UserError:
    """Names the key of `config` that was probably meant."""
    group, _, name = key.partition(".")
    if key.startswith("trainer.schedule."):
        return UserError(f"{key} is not a setting.", "Write 'trainer.schedule={_target_:mine.schedule,argument:2}'.")
    keys = [f"{section}.{name}" for section in GROUPS for name in config[section] if name != "_target_"]
    if name and group in GROUPS:
        nearby = [known for known in keys if known.startswith(f"{group}.")]
    else:
        nearby = [*config, "sweep", *keys] if name else [*config, "sweep"]
    elsewhere = [known for known in keys if known.partition(".")[2] == (name or group)]
    return UserError(f"{key} is not a setting.", f"Did you mean {elsewhere[0]}?" if elsewhere else closest(key, nearby))


def json_values(values: Mapping[str, Any]) -> Settings:
    """As config.yaml can store them: NumPy's numbers, indexes, paths and functions become numbers, lists and text."""

    def convert(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if inspect.isfunction(value) or inspect.isclass(value):
            return f"{value.__module__}.{value.__qualname__}"
        if isinstance(value, os.PathLike | datetime.date):
            return str(value)
        raise UserError(f"{value!r} cannot be stored as a setting.", "Give numbers, text and lists of them.")

    return json.loads(json.dumps(dict(values), default=convert))


def closest(word: str, choices: list[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    near = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(choices)}."


def build(kind: type[T], values: Mapping[str, Any], group: str) -> T:
    """`kind(**values)`, with a UserError that names the key where a value is not allowed."""
    prefix = f"{group}." if group else ""
    if not dataclasses.is_dataclass(kind):
        return kind(**values)
    known = [prefix + field.name for field in dataclasses.fields(kind)]
    for key in values:
        if prefix + key not in known:
            raise UserError(f"{prefix}{key} is not a setting.", closest(prefix + key, known) if known else "")
    try:
        return _adapter(kind).validate_python(dict(values))
    except ValidationError as error:
        problems = error.errors()
        if isinstance(raised := problems[0].get("ctx", {}).get("error"), UserError):
            raise raised from None
        if not problems[0]["loc"]:  # raised by the class's own __post_init__
            raise UserError(f"The {group} settings are not allowed: {raised}", f"Change the {group} keys.") from None
        key = str(problems[0]["loc"][0])
        expected = (p["msg"].removeprefix("Input should be ") for p in problems if p["loc"][0] == key)
        wanted = dict.fromkeys(text.replace("a valid tuple", "a list in square brackets") for text in expected)
        raise UserError(
            f"{prefix}{key}={values.get(key)} is not allowed.",
            f"Set {prefix}{key}; expected: {', or '.join(wanted)}.",
        ) from None
