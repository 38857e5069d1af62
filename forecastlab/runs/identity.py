"""What makes two runs the same run, and two tasks the same task."""

import hashlib
import json
import re
from dataclasses import asdict
from typing import Any

from forecastlab.data.task import Task


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def task_key(fingerprint: str, task: Task) -> str:
    """Equal for runs that are scored on the same cells in the same way, and so may be ranked together."""
    values = asdict(task)
    del values["lookback"], values["clip"], values["folds"], values["guard"], values["covariate_effects"]
    if task.metric != "mase":
        del values["season"]
    if not task.metrics:
        del values["metrics"]
    if task.metric != "pinball" and task.metric not in task.own_metrics:
        del values["quantiles"]
    return digest([fingerprint, values])[:10]


def run_name(model: str, seed: int | None, identity: str) -> str:
    readable = re.sub(r"[^\w.-]+", "_", model).strip(".")[:60]
    return f"{readable}{'' if seed is None else f'-seed{seed}'}-{identity[:10]}"
