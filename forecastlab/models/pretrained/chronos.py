"""Amazon's pretrained forecasters Chronos-Bolt and Chronos-2 (Ansari et al. 2024, 2025; weights under Apache-2.0)."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.panel import Panel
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

    def group_size(self, panel: Panel) -> int:
        helps = panel.series > 1
        return _GROUP_SIZE if (helps if self.cross_learning is None else self.cross_learning) else 1

    def filled_in(self, state: State) -> dict[str, int]:
        return super().filled_in(state) | {"cross_learning": state.facts["group_size"] > 1}
