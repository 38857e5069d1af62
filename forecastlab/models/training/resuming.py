"""The course of a training so far, and the checkpoint from which a killed one resumes."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from forecastlab.data.panel import Columns
from forecastlab.models.training.step import TrainingStep
from forecastlab.support.code import is_current, users_code
from forecastlab.support.files import atomically

log = logging.getLogger(__name__)


@dataclass
class TrainingHistory:
    """With the weights and the optimizer's moments, all that the next epoch needs."""

    curve: list[dict[str, float]] = field(default_factory=list)
    best: Columns = field(default_factory=dict)  # the weights that scored best

    @property
    def epoch(self) -> int:
        return len(self.curve) - 1

    @property
    def validated(self) -> list[dict[str, float]]:
        return [point for point in self.curve if "validation" in point]

    @property
    def best_epoch(self) -> int:
        """The earliest of the best; the last, where nothing is validated."""
        if not self.validated:
            return self.epoch
        return int(min(self.validated, key=lambda point: point.get("validation_pinball", point["validation"]))["epoch"])

    def stalled(self, patience: int) -> bool:
        return 0 < patience <= sum(point["epoch"] > self.best_epoch for point in self.validated)


def save_checkpoint(path: Path | None, step: TrainingStep, history: TrainingHistory) -> None:
    if path is None:
        return
    arrays = step.arrays() | {f"best.{name}": values for name, values in history.best.items()}
    with atomically(path) as scratch:
        scratch.write_bytes(save(arrays, {"curve": json.dumps(history.curve), "code": json.dumps(users_code())}))


def resume(path: Path | None, step: TrainingStep) -> TrainingHistory | None:
    """Put the checkpoint's weights and moments back. None where there is no whole checkpoint."""
    if path is None or not path.exists():
        return None
    try:
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
            curve, code = (json.loads(file.metadata()[key]) for key in ("curve", "code"))
    except SafetensorError:
        log.warning("The checkpoint %s is damaged, so training starts again.", path)
        return None
    if not is_current(code):
        log.info("Your code has changed since the checkpoint, so training starts again.")
        return None
    step.restore(arrays)
    log.info("Resuming after epoch %d.", len(curve) - 1)
    best = {name.removeprefix("best."): values for name, values in arrays.items() if name.startswith("best.")}
    return TrainingHistory(curve, best)
