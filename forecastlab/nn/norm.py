"""Normalisation of a layer's values, and of input windows."""

import numpy as np
from tinygrad import Tensor

from forecastlab.errors import UserError
from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.norms.norm import norm
from forecastlab.nn.layers import parameter


class LayerNorm:
    """With `groups`, that many independent layers, along the input's first axis."""

    def __init__(self, width: int, eps: float = 1e-5, *, groups: int | None = None) -> None:
        shape = (width,) if groups is None else (groups, width)
        self.scale, self.shift, self.eps = parameter(np.ones(shape)), parameter(np.zeros(shape)), eps

    def __call__(self, x: Tensor) -> Tensor:
        if FUSED.get():
            return norm(x, self.scale, self.shift, self.eps)
        rows = x.reshape(*self.scale.shape[:-1], -1, x.shape[-1]).layernorm(eps=self.eps)
        return (rows * self.scale.unsqueeze(-2) + self.shift.unsqueeze(-2)).reshape(x.shape).contiguous()


def rms_norm(x: Tensor, scale: Tensor, eps: float) -> Tensor:
    """x [..., width] over its root mean square, times scale [width]."""
    if FUSED.get():
        return norm(x, scale, None, eps)
    return (x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * scale).contiguous()


class WindowNorm:
    """Standardises each window by its own mean and deviation (Kim et al., 2022).

    Make one in each call, from windows that run along `axis`. `normalised` is the result.
    """

    def __init__(self, x: Tensor, axis: int = 1, eps: float = 1e-5) -> None:
        self.mean = x.mean(axis, keepdim=True)
        self.deviation = (x.var(axis, keepdim=True, correction=0) + eps).sqrt()
        self.normalised = (x - self.mean) / self.deviation

    def restore(self, y: Tensor) -> Tensor:
        """Undo that on a forecast. `y` has the horizon along `axis`, and may have further axes at its end."""
        if y.ndim < self.mean.ndim:  # broadcasting would mix the windows up
            raise UserError(
                f"WindowNorm cannot restore shape {y.shape}, as its windows have {self.mean.ndim} axes.",
                "Give it the target alone, such as history[..., 0].",
            )
        shape = (*self.mean.shape, *[1] * (y.ndim - self.mean.ndim))
        return y * self.deviation.reshape(shape) + self.mean.reshape(shape)
