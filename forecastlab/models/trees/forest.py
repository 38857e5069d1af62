"""A LightGBM model's trees as arrays, from which `trees_run.c` predicts many cells several times as fast."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lightgbm import Booster

_BATCH = 256  # cells, as in trees_run.c
_FEWEST_CELLS = 100_000  # fewer do not repay reading the trees and loading the kernel
_MOST_LEAVES = 128  # the kernel visits every split of a tree, and LightGBM only those on a cell's path
_CATEGORICAL, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8  # the bits of a decision_type


@dataclass(frozen=True, eq=False)
class Forest:
    sizes: np.ndarray  # [tree]: its number of splits
    splits: np.ndarray  # [split, 3]: the feature, the leaf that is split, and whether NaN goes right
    thresholds: np.ndarray  # [split], float32
    leaves: np.ndarray  # [leaf]: their values, tree after tree
    exponential: bool  # the trees add up to the logarithm of the prediction

    @staticmethod
    def of(booster: "Booster") -> "Forest | None":
        """None for a model that the kernel does not suit."""
        head, *trees = map(_fields, booster.model_to_string().partition("end of trees")[0].split("\nTree="))
        if not trees or head["objective"] not in (["regression"], ["regression_l1"], ["quantile"], ["poisson"]):
            return None

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.array([text for tree in trees for text in tree[name]], dtype)

        sizes, decisions = joined("num_leaves", np.int64) - 1, joined("decision_type", int)
        if sizes.max() >= _MOST_LEAVES or (decisions & (_CATEGORICAL | _ZERO_IS_MISSING)).any():
            return None
        exact = joined("threshold", float)
        with np.errstate(over="ignore"):  # the highest float32 that is not above it decides alike
            rounded = exact.astype(np.float32)
        thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        # Where training met no NaN, it counts as zero.
        missing_goes_right = np.where(decisions & _NAN_IS_MISSING, decisions & _MISSING_GOES_LEFT == 0, exact < 0)
        split_leaves = [leaf for tree in trees for leaf in _split_leaves(list(map(int, tree["left_child"])))]
        splits = np.column_stack([joined("split_feature", int), split_leaves, missing_goes_right]).astype(np.int32)
        return Forest(sizes, splits, thresholds, joined("leaf_value", float), head["objective"] == ["poisson"])

    def predict(self, features: np.ndarray) -> np.ndarray:
        """float32 [cell, feature] -> [cell]"""
        from forecastlab.kernels.statistical.by_series import run_by_series

        cells, width = features.shape
        padded = np.pad(features.T, ((0, 0), (0, -cells % _BATCH)))
        batches = np.ascontiguousarray(padded.reshape(width, -1, _BATCH).swapaxes(0, 1), np.float32)
        sums, trees = np.zeros((len(batches), _BATCH)), [self.sizes, self.splits, self.thresholds, self.leaves]
        run_by_series("trees_run", [batches, sums], [width, len(self.sizes)], shared=trees)
        return np.exp(sums.ravel()[:cells]) if self.exponential else sums.ravel()[:cells]


def fast_forest(booster: "Booster", cells: int) -> Forest | None:
    """For a forecast of so many cells. None where LightGBM's own `predict` should make it."""
    return Forest.of(booster) if cells >= _FEWEST_CELLS else None


def _fields(text: str) -> dict[str, list[str]]:
    return {name: values.split() for name, _, values in (line.partition("=") for line in text.splitlines())}


def _split_leaves(left_child: list[int]) -> list[int]:
    """[split]: the leaf that it split. The left side keeps a leaf's number, and a child ~n is the leaf n."""
    leaves = [0] * len(left_child)
    for split, child in reversed(list(enumerate(left_child))):
        leaves[split] = ~child if child < 0 else leaves[child]
    return leaves
