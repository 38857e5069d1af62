"""The training examples, and their arrays batch by batch."""

from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.contract import Feed


class Examples:
    """The training examples, in time order: (origin, series) pairs, or origins with all their series."""

    def __init__(self, panel: Panel, task: Task, all_series: bool) -> None:
        self.origins, self.series = task.pairs(panel, "train")
        self.members: np.ndarray | None = None  # [example, series]
        if all_series:
            self.origins = np.unique(self.origins)
            self.series = np.zeros_like(self.origins)
            self.members = task.members(panel, "train", self.origins)

    def __len__(self) -> int:
        return len(self.origins)


class _Gathered(NamedTuple):
    positions: np.ndarray  # among the examples
    arrays: Columns  # the inputs, `target` and `weight`, each [example, ...]


class Batches:
    """A feed takes about as long for a few examples as for hundreds, so several batches may be gathered at once."""

    def __init__(self, compiled: CompiledNetwork, feed: Feed, examples: Examples) -> None:
        self._compiled, self._feed, self._examples = compiled, feed, examples
        self._ahead: _Gathered | None = None

    def gather_ahead(self, positions: np.ndarray) -> None:
        """Those of the coming batches. Where they are all the examples, every epoch finds them gathered."""
        positions = np.sort(positions)
        if self._ahead is None or not np.array_equal(positions, self._ahead.positions):
            self._ahead = _Gathered(positions, self._gather(positions))

    def take(self, chosen: np.ndarray, size: int) -> tuple[Columns, float]:
        """The arrays of `size` examples, with loss weights that add up to 1; and what they added up to before."""
        filling = (chosen[-1] + np.arange(1, size - len(chosen) + 1)) % len(self._examples)
        positions = np.concatenate([chosen, filling])
        arrays = self._gathered_ahead(positions) or self._gather(positions)
        weight = arrays["weight"]
        weight[len(chosen) :] = 0
        total = max(float(weight.sum(dtype=np.float64)), 1e-30)
        return arrays | {"weight": weight / total}, total

    def _gathered_ahead(self, positions: np.ndarray) -> Columns | None:
        if self._ahead is None:
            return None
        rows = np.searchsorted(self._ahead.positions[:-1], positions)
        if not np.array_equal(self._ahead.positions[rows], positions):
            return None
        return {name: values[rows] for name, values in self._ahead.arrays.items()}

    def _gather(self, positions: np.ndarray) -> Columns:
        feed, examples = self._feed, self._examples
        origins, series = self._compiled.address(examples.origins[positions], examples.series[positions])
        inputs = feed.inputs(origins, series)
        target = feed.targets(origins, series, inputs)
        counted = ~np.isnan(target)
        if examples.members is not None:
            counted &= examples.members[positions, :, None]
        weight = np.where(counted, feed.weights(origins, series, inputs), 0).astype(np.float32)
        if self._compiled.head:
            scale = feed.target_scale(origins, series, inputs)
            mean, deviation = (np.broadcast_to(each, target.shape) for each in (scale.mean, scale.deviation))
            inputs |= {"target_mean": mean, "target_deviation": deviation}
        return inputs | {"target": np.where(np.isnan(target), 0, target), "weight": weight}
