"""The rule by which a variant replaces its control."""

from collections.abc import Mapping

import numpy as np

PROMOTION_METRICS = ("mae", "rmse")


def wins(deltas: np.ndarray) -> int:
    """deltas [seed]: the variant's score minus the control's at the same seed."""
    return int((deltas < 0).sum())


def passes(deltas: Mapping[str, np.ndarray]) -> bool:
    """On every metric the mean is lower, and so are most paired seeds: at least two of three."""
    return all(len(values) and values.mean() < 0 and 2 * wins(values) > len(values) for values in deltas.values())
