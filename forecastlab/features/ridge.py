"""Ridge regression by its normal equations, which are added up a block of examples at a time."""

from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class NormalEquations:
    """Leading axes, if there are any, are separate regressions."""

    gram: np.ndarray  # [..., input, input]: X'X
    cross: np.ndarray  # [..., input, output]: X'Y

    @staticmethod
    def empty(inputs: int, outputs: int, leading: tuple[int, ...] = ()) -> "NormalEquations":
        return NormalEquations(np.zeros((*leading, inputs, inputs)), np.zeros((*leading, inputs, outputs)))

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """x [..., example, input] and y [..., example, output]."""
        self.gram += x.swapaxes(-1, -2) @ x
        self.cross += x.swapaxes(-1, -2) @ y

    @property
    def mean_square(self) -> np.ndarray:
        """[...]: the inputs' average sum of squares, the unit for a penalty that does not depend on their scale."""
        return np.trace(self.gram, axis1=-2, axis2=-1) / self.gram.shape[-1]

    def solve(self, penalty: np.ndarray | float, prior: np.ndarray | None = None) -> np.ndarray:
        """Weights [..., input, output]. `penalty` broadcasts to [..., input], and draws them to `prior` or to zero."""
        penalties = np.broadcast_to(penalty, self.gram.shape[:-1])
        system, diagonal = self.gram.copy(), np.arange(self.gram.shape[-1])
        system[..., diagonal, diagonal] += penalties
        cross = self.cross if prior is None else self.cross + penalties[..., None] * prior
        return np.linalg.solve(system, cross)
