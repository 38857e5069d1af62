"""The losses that `trainer.loss` names. Each is of scaled values, and has the target's shape."""

import numpy as np
from tinygrad import Tensor

from forecastlab.errors import UserError
from forecastlab.kernels.launching.memory import constant
from forecastlab.support.settings import LossName


def named_loss(name: LossName | None, outputs: Tensor, target: Tensor, levels: tuple[float, ...]) -> Tensor:
    """Of point forecasts, or of quantiles along a last axis. Without a name, squared error or the pinball loss."""
    if outputs.ndim > target.ndim:
        if name not in (None, "quantile"):
            raise UserError(f"trainer.loss={name} does not suit a network of quantiles.", "Set trainer.loss=quantile.")
        return pinball(outputs, target, levels)
    error = outputs - target
    if name == "mae":
        return error.abs()
    if name == "quantile":  # a point forecast is the median
        return error.abs() / 2
    if name == "huber":
        return (error.abs() < 1).where(error.square() / 2, error.abs() - 0.5)
    return error.square()


def pinball(quantiles: Tensor, target: Tensor, levels: tuple[float, ...]) -> Tensor:
    """The mean over the levels, which lie along the last axis of `quantiles`."""
    miss = target.unsqueeze(-1) - quantiles
    return (miss * (constant(np.array(levels)) - (miss < 0).float())).mean(-1)
