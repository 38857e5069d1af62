"""The levels of data.hierarchy: which series add up to which total."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecastlab.data.launches import Labels
from forecastlab.data.panel import Panel


@dataclass(frozen=True, eq=False)
class Level:
    """Each series belongs to one of its totals."""

    name: str  # `total`, or its finest column
    codes: np.ndarray  # [series]: its total
    labels: Labels  # each [total], for this level's columns

    @staticmethod
    def of_each(series: int) -> "Level":
        """The finest: a total for each series."""
        return Level("series", np.arange(series), {})

    @property
    def totals(self) -> int:
        return int(self.codes.max()) + 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        """[..., series] -> [..., total]. The last series, such as launches, may be absent, and count as zero."""
        order, starts = self._runs
        if absent := len(self.codes) - values.shape[-1]:
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, absent)])
        return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.codes, kind="stable")
        return order, np.searchsorted(self.codes[order], np.arange(self.totals))


def levels_of(panel: Panel) -> list[Level]:
    """The grand total first. Each later level splits the totals of the one before it."""
    levels = [Level("total", np.zeros(panel.series, int), {})]
    for name, labels in (panel.hierarchy or {}).items():
        own = pd.factorize(np.array(labels, object))[0]
        _, first, codes = np.unique(levels[-1].codes * panel.series + own, return_index=True, return_inverse=True)
        columns = {column: (panel.hierarchy or {})[column] for column in (*levels[-1].labels, name)}
        levels.append(Level(name, codes, {column: [texts[at] for at in first] for column, texts in columns.items()}))
    return levels


def summable_levels(panel: Panel) -> list[Level]:
    """Those of data.hierarchy. Without it, the grand total of several series that share their dates."""
    can_total = panel.hierarchy is not None or (panel.series > 1 and not np.ptp(panel.clock.offsets))
    return levels_of(panel) if can_total else []
