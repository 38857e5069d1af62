"""Amazon's pretrained forecasters Chronos-Bolt and Chronos-2 (Ansari et al. 2024, 2025; weights under Apache-2.0)."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import State
from forecastlab.models.pretrained.base import Name, Pretrained
from forecastlab.models.pretrained.packed_chronos2 import PackedChronos2
from forecastlab.models.pretrained.padded_bolt import PaddedBolt

_GROUP_SIZE = 100  # as its makers advise


@dataclass(frozen=True)
class ChronosBolt(Pretrained):
    checkpoint: Name = "amazon/chronos-bolt-small"

    family = PaddedBolt
    traits = replace(Pretrained.traits, needs_covariate_effects=True)


@dataclass(frozen=True)
class Chronos2(Pretrained):
    checkpoint: Name = "amazon/chronos-2"
    cross_learning: bool | None = None

    family = PackedChronos2

    def covariates(self, panel: Panel) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return list(panel.past.values()), list(panel.future.values())

    def group_size(self, panel: Panel, task: Task) -> int:
        together = self.cross_learning
        if together is None:
            # Within a group the network cannot tell whose covariate is whose, so they must be the same for all.
            # On public tasks, cross-learning raised the scaled quantile loss by up to 15% where the series had
            # covariates of their own. On the other tasks it lowered it by 2% on average.
            past, known = self.covariates(panel)
            together = panel.series > 1 and all(_is_shared(values[: task.train_end]) for values in past + known)
        return _GROUP_SIZE if together else 1

    def filled_in(self, state: State) -> dict[str, int]:
        return super().filled_in(state) | {"cross_learning": state.facts["group_size"] > 1}


def _is_shared(values: np.ndarray) -> bool:
    """Whether, in each row of values [time, series or 1], all series that have a value have the same."""
    return not (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).any()
