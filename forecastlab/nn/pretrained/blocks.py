"""A checkpoint's weights, and the layers of Chronos-Bolt. Names in quotes are those of the makers' files."""

from collections.abc import Callable

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant
from forecastlab.nn.layers import linear
from forecastlab.nn.norm import rms_norm
from forecastlab.nn.pretrained.config import Config

Weights = Callable[..., np.ndarray]  # (name, *shape) -> that array


def within(weights: Weights, prefix: str) -> Weights:
    return lambda name, *shape: weights(f"{prefix}.{name}", *shape)


def matrix(weights: Weights, name: str, inputs: int, outputs: int) -> Tensor:
    """[input, output], which the files hold the other way round."""
    return constant(weights(f"{name}.weight", outputs, inputs).T)


def add(x: Tensor, y: Tensor) -> Tensor:
    """The sum is stored, or tinygrad would add up every earlier layer again in each later one."""
    return (x + y).contiguous()


class Norm:
    def __init__(self, weights: Weights, config: Config, name: str = "layer_norm") -> None:
        self.scale, self.eps = constant(weights(f"{name}.weight", config.d_model)), config.layer_norm_epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.scale, self.eps)


class FeedForward:
    def __init__(self, weights: Weights, config: Config, name: str) -> None:
        self.norm = Norm(weights, config)
        self.up = matrix(weights, f"{name}.wi", config.d_model, config.d_ff)
        self.down = matrix(weights, f"{name}.wo", config.d_ff, config.d_model)

    def __call__(self, x: Tensor) -> Tensor:
        return add(x, linear(linear(self.norm(x), self.up, relu=True), self.down))


class SelfAttention:
    def __init__(self, weights: Weights, config: Config, name: str) -> None:
        self.norm = Norm(weights, config)
        self.qkv = [matrix(weights, f"{name}.{part}", config.d_model, config.inner) for part in "qkv"]
        self.out = matrix(weights, f"{name}.o", config.inner, config.d_model)

    def __call__(self, x: Tensor, mix: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Tensor:
        """`mix` attends, given the queries, keys and values."""
        normed = self.norm(x)
        return add(x, linear(mix(*(linear(normed, part) for part in self.qkv)), self.out))


class SingleTokenAttention:
    """A token that attends only to itself passes the value and output projections, which fold into one matrix."""

    def __init__(self, weights: Weights, config: Config, name: str) -> None:
        self.norm = Norm(weights, config)
        values = matrix(weights, f"{name}.v", config.d_model, config.inner)
        self.both = linear(values, matrix(weights, f"{name}.o", config.inner, config.d_model)).realize()

    def __call__(self, x: Tensor) -> Tensor:
        return add(x, linear(self.norm(x), self.both))


class PatchMlp:
    """Turns a patch into a token, or a token into a patch of quantiles."""

    def __init__(self, weights: Weights, inputs: int, hidden: int, outputs: int) -> None:
        def layer(name: str, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
            return matrix(weights, name, inputs, outputs), constant(weights(f"{name}.bias", outputs))

        self.hidden = layer("hidden_layer", inputs, hidden)
        self.output = layer("output_layer", hidden, outputs)
        self.skip = layer("residual_layer", inputs, outputs)

    def __call__(self, x: Tensor) -> Tensor:
        return linear(linear(x, *self.hidden, relu=True), *self.output) + linear(x, *self.skip)


def with_separator(tokens: Tensor, separator: Tensor, position: int) -> Tensor:
    """tokens [row, token, width] with the learnt separator, the makers' REG token, at `position`."""
    here = (Tensor.arange(tokens.shape[1]) == position).unsqueeze(1)
    return here.where(separator, tokens).contiguous()
