"""Normalisation over the last axis."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launch import FUSED
from forecastlab.kernels.norm import norm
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
