"""An array whose last axis has names, so that no model has to know a feature's position."""

from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    values: np.ndarray  # [..., feature]

    def __getitem__(self, name: str) -> np.ndarray:
        """[...]"""
        return self.values[..., self.names.index(name)]

    def select(self, *names: str) -> np.ndarray:
        """[..., name]"""
        return self.values[..., _positions(self.names, names)]


@cache
def _positions(names: tuple[str, ...], wanted: tuple[str, ...]) -> slice | list[int]:
    """Neighbours become a slice, which NumPy need not copy."""
    positions = [names.index(name) for name in wanted]
    if positions and positions == list(range(positions[0], positions[-1] + 1)):
        return slice(positions[0], positions[-1] + 1)
    return positions
