"""Variance ratios: the variance of a sum of errors, over what it would be if its parts were independent."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

LEAST_RATIO = 0.02
_LEAST_DOUBT = 0.3  # the variance of a prior's logarithm
# The step processes that are tried: the share of an error that lasts through the horizon, and the rest's AR(1).
_LASTING = np.array([0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
_CARRIED = np.linspace(-0.95, 0.95, 39)


class StepProcess(NamedTuple):
    """Errors of variance 1 over the horizon, as a constant plus an AR(1) process. Each [node]."""

    lasting: np.ndarray
    carried: np.ndarray

    @staticmethod
    def fit(ratios: np.ndarray, horizon: int) -> "StepProcess":
        """The one nearest to these variance ratios [node, window]."""
        grid = _log_ratios_of_grid(horizon)
        distance = np.square(grid).sum(axis=1) - 2 * np.log(ratios.clip(LEAST_RATIO)) @ grid.T
        lasting, carried = np.divmod(distance.argmin(axis=1), len(_CARRIED))
        return StepProcess(_LASTING[lasting], _CARRIED[carried])

    def draw(self, nodes: slice | np.ndarray, horizon: int, count: int, random: np.random.Generator) -> np.ndarray:
        """[node, step, path]"""
        lasting, carried = (each[nodes, None].astype(np.float32) for each in self)
        values = random.standard_normal((len(lasting), horizon, count), np.float32)
        values[:, 1:] *= np.sqrt(1 - carried**2)[..., None]
        for step in range(1, horizon):
            values[:, step] += carried * values[:, step - 1]
        values *= np.sqrt(1 - lasting)[..., None]
        values += (np.sqrt(lasting) * random.standard_normal((len(lasting), count), np.float32))[:, None]
        return values


def windows(horizon: int) -> np.ndarray:
    """The numbers of steps whose sums are measured: 2, 4, 8 and so on, and the whole horizon."""
    return np.unique([*(2 ** np.arange(1, int(np.log2(horizon / 1.4)) + 1)), max(horizon, 2)]).astype(int)


@lru_cache(maxsize=2)
def _log_ratios_of_grid(horizon: int) -> np.ndarray:
    """[lasting and carried, window]"""
    width, carried, lasting = windows(horizon), _CARRIED[:, None], _LASTING[:, None, None]
    of_carried = (1 + carried) / (1 - carried) - 2 * carried * (1 - carried**width) / (width * (1 - carried) ** 2)
    return np.log(lasting * width + (1 - lasting) * of_carried).reshape(-1, len(width))


class Measured(NamedTuple):
    """Each [node]."""

    correlation: np.ndarray  # the mean one between two parts of its sum
    samples: np.ndarray  # how many independent sums that rests on
    energy: np.ndarray  # its sum of squares, by which it counts among the others


def across_steps(errors: np.ndarray, known: np.ndarray, weights: np.ndarray, width: int) -> Measured:
    """Of errors [origin, step, node], which are 0 where not known, in every window of that many steps."""

    def in_windows(values: np.ndarray) -> np.ndarray:
        running = np.pad(values.cumsum(axis=1, dtype=float), ((0, 0), (1, 0), (0, 0)))
        return np.asarray(running[:, width:] - running[:, :-width])

    def total(values: np.ndarray) -> np.ndarray:
        return np.asarray(weights @ values.sum(axis=1))

    count, squares = in_windows(known), in_windows(errors**2)
    products, energy = total(in_windows(errors) ** 2 - squares), total(squares * (count - 1))
    coverage = total(count * (count - 1)) / (width * (width - 1) * max(count.shape[1], 1))
    return Measured(products / np.maximum(energy, 1e-30), coverage * errors.shape[1] / width, energy)


def shrunk_ratios(measured: Measured, parts: np.ndarray | int, prior: np.ndarray) -> np.ndarray:
    """[node]: the variance ratios of sums of that many parts, shrunk by empirical Bayes on a logarithmic scale.

    What all nodes share is shrunk towards the `prior`, and each node towards that.
    """
    informed = (measured.samples > 0) & (measured.energy > 1e-20) & (parts > 1.001)
    if not informed.any():
        return prior
    own = (1 + (parts - 1) * measured.correlation).clip(LEAST_RATIO, parts)
    samples = np.where(informed, measured.samples, 1e-9)
    # The logarithm of a mean of few squares is too low on average, unless the parts move as one.
    excess = np.log(own / prior) + (1 - own / parts) / samples.clip(1)
    noise, weights = 2 / samples, informed * samples
    shared = np.average(excess, weights=weights)
    shared_noise = 2 * np.sqrt(informed.sum()) / weights.sum()  # nodes are correlated, so the root of their count
    doubt = max(shared**2 - shared_noise, _LEAST_DOUBT)
    between = max(np.average((excess - shared) ** 2 - noise, weights=weights), 0)
    excess = shared * doubt / (doubt + shared_noise) + (excess - shared) * between / (between + noise)
    return np.asarray((prior * np.exp(excess)).clip(LEAST_RATIO, np.maximum(parts, 1)))
