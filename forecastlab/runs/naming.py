"""Name each run's setting and task by the keys that vary in its study."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from forecastlab.runs.run import Run
from forecastlab.support.imported import Target
from forecastlab.support.settings import schedule_target

Values = dict[str, Any]  # dotted key -> value

# The task keys that runs ranked together may differ in.
_WITHIN_A_TASK = ("lookback", "clip", "season", "quantiles", "folds", "guard")
_MOST_CHARACTERS = 14  # of a number
_NEVER_NAMED = ("model.name", "model._target_", "model.members", "data.name", "data._target_", "data.path")


def own_values(run: Run) -> Values:
    """The settings that tell runs of one task apart."""
    groups = run.settings | {"data": {}, "task": {key: getattr(run.task, key) for key in _WITHIN_A_TASK}}
    if (optimizer := groups.get("optimizer", {})).get("_target_"):
        # Arguments that one run gives and another leaves out must tell them apart, so they join the name.
        target = Target.of({key: value for key, value in optimizer.items() if key != "lr"}, "optimizer")
        groups["optimizer"] = {"name": str(target), "lr": optimizer["lr"], target.name: target.path}
    if target_of_schedule := schedule_target(groups.get("trainer", {}).get("schedule")):
        groups["trainer"] = groups["trainer"] | {
            "schedule": str(target_of_schedule),
            target_of_schedule.name: target_of_schedule.path,
        }
    return _flat(groups)


def task_values(run: Run) -> Values:
    """The settings that make one task differ from another."""
    task = run.settings.get("task", {}) | {"metrics": ",".join(map(str, run.task.metrics)) or None}
    return _flat({"data": run.settings.get("data", {}), "task": task})


def source(run: Run) -> str:
    """The data set's name, or its file's."""
    path = run.settings.get("data", {}).get("path")
    return PurePath(str(path)).name if path else run.data


def varying(rows: Sequence[Values], groups: Sequence[Hashable]) -> list[Values]:
    """Each row's values of the keys that take more than one value within its group."""
    seen: dict[tuple[Hashable, str], set[str]] = defaultdict(set)
    for row, group in zip(rows, groups, strict=True):
        for key, value in row.items():
            seen[group, key].add(canonical(value))
    return [
        {key: value for key, value in row.items() if len(seen[group, key]) > 1}
        for row, group in zip(rows, groups, strict=True)
    ]


def canonical(value: Any) -> str:
    """Equal for equal settings, such as 0 and 0.0."""
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, sort_keys=True)


def name(stem: str, values: Values) -> str:
    """Such as `diffusion_road edges=real`. A key keeps its group only where two would read the same."""
    shared = Counter(map(short_key, values))
    parts = (f"{key if shared[short_key(key)] > 1 else short_key(key)}={text(key, v)}" for key, v in values.items())
    return " ".join([stem, *parts])


def short_key(key: str) -> str:
    return key.removesuffix(".name").rpartition(".")[2]


def distinct(names: list[str], suffix: Callable[[int], str]) -> list[str]:
    """A name that occurs more than once gets `suffix(its position)` in brackets."""
    count = Counter(names)
    return [f"{one} ({suffix(index)})" if count[one] > 1 else one for index, one in enumerate(names)]


def text(key: str, value: Any) -> str:
    if value is None:
        return "default"
    if isinstance(value, str):
        return PurePath(value).name if short_key(key) in ("path", "init_from") else value
    if isinstance(value, float) and len(repr(value)) > _MOST_CHARACTERS:  # drawn by a search, not typed
        return f"{value:.4g}"
    return canonical(value).replace(" ", "")


def _flat(values: Mapping[str, Any], prefix: str = "") -> Values:
    flat: Values = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return {key: value for key, value in flat.items() if key not in _NEVER_NAMED}
