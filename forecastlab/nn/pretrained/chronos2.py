"""Chronos-2: an encoder that attends in turn along time, and across the targets and covariates of a group.

Names in quotes are those of the makers' files.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant
from forecastlab.nn.pretrained.blocks import Weights, within
from forecastlab.nn.pretrained.config import Chronos2Config
from forecastlab.nn.pretrained.packed import Projection, TokenSets, attend_within


class Tokens(NamedTuple):
    """The network's input, each [token, ...]. A variate's tokens are its history, the separator and its future."""

    patches: np.ndarray  # [token, feature]
    variate: np.ndarray
    group: np.ndarray
    position: np.ndarray  # 0 for the separator. The tokens of the future, above 0, come first
    copies: np.ndarray  # how many equal variates of its group the token stands for

    @property
    def moment(self) -> np.ndarray:
        """Equal for the tokens of one group and one position."""
        return self.group * (np.ptp(self.position) + 1) + self.position

    @property
    def largest_set(self) -> int:
        """The most tokens that attend to each other."""
        return int(max(np.unique(labels, return_counts=True)[1].max() for labels in (self.variate, self.moment)))


class Encoder:
    """If `alone`, every group is a single variate."""

    def __init__(self, weights: Weights, config: Chronos2Config, alone: bool) -> None:
        self.config = config
        patch, width = config.chronos_config.input_patch_size, config.d_model
        self.separator = constant(weights("shared.weight", 2, width)[1])
        self.embed = _PatchMlp(within(weights, "input_patch_embedding"), config, 3 * patch, width)
        across = _AttentionToItself if alone else _Attention
        self.blocks = [
            (
                _Attention(within(weights, f"encoder.block.{block}.layer.0"), config),
                across(within(weights, f"encoder.block.{block}.layer.1"), config),
                _FeedForward(within(weights, f"encoder.block.{block}.layer.2"), config),
            )
            for block in range(config.num_layers)
        ]
        outputs = len(config.chronos_config.quantiles) * patch
        norm = weights("encoder.final_layer_norm.weight", width)
        self.head = _PatchMlp(within(weights, "output_patch_embedding"), config, width, outputs, norm)

    def batch(self, tokens: Tokens, rows: int) -> dict[str, np.ndarray]:
        """The arrays that a call reads, whose shapes depend on `rows` alone."""
        half = self.config.d_kv // 2
        angles = tokens.position[:, None] * self.config.rope_theta ** (-np.arange(half) / half)
        by_token = {
            "patches": tokens.patches,
            "is_separator": (tokens.position == 0)[:, None],
            "turns": np.hstack([np.cos(angles), np.sin(angles)]),
            "log_copies": np.log(tokens.copies)[:, None],  # added to a score, it multiplies the key's weight
        }
        return (
            {name: np.pad(values, ((0, rows - len(values)), (0, 0))) for name, values in by_token.items()}
            | {"count": np.array([len(angles)]), "future_count": np.array([(tokens.position > 0).sum()])}
            | TokenSets.arrays("variates", tokens.variate, rows)
            | TokenSets.arrays("moments", tokens.moment, rows)
        )

    def __call__(self, batch: Mapping[str, Tensor], largest_set: int) -> Tensor:
        """[row, level * step], whose first rows are those of the future's tokens."""
        variates, moments = (TokenSets.of(name, batch, largest_set) for name in ("variates", "moments"))
        count, heads = batch["count"], self.config.num_heads
        x = (batch["is_separator"] > 0).where(self.separator, self.embed(batch["patches"], count)).contiguous()
        for block, (time, across, feed_forward) in enumerate(self.blocks, 1):
            mixed = attend_within(time.qkv(x, count), heads, variates, turns=batch["turns"])
            if block == len(self.blocks):  # from here on, nothing reads the history's tokens
                count = batch["future_count"]
            x = time.out(mixed, count, residual=x)
            if isinstance(across, _Attention):
                mixed = attend_within(across.qkv(x, count), heads, moments, bias=batch["log_copies"].flatten())
                x = across.out(mixed, count, residual=x)
            else:
                x = across.both(x, count, residual=x)
            x = feed_forward.down(feed_forward.up(x, count), count, residual=x)
        return self.head(x, count)


def _after_norm(weights: Weights, config: Chronos2Config, name: str, outputs: int) -> np.ndarray:
    """A matrix with the scale of the layer's norm multiplied in."""
    return np.asarray(weights(f"{name}.weight", outputs, config.d_model) * weights("layer_norm.weight", config.d_model))


class _Attention:
    def __init__(self, weights: Weights, config: Chronos2Config) -> None:
        parts = [_after_norm(weights, config, f"self_attention.{part}", config.inner) for part in "qkv"]
        self.qkv = Projection(np.vstack(parts), eps=config.layer_norm_epsilon)
        self.out = Projection(weights("self_attention.o.weight", config.d_model, config.inner))


class _AttentionToItself:
    """A token that attends only to itself passes the value and output projections, which fold into one matrix."""

    def __init__(self, weights: Weights, config: Chronos2Config) -> None:
        values = _after_norm(weights, config, "self_attention.v", config.inner)
        out = weights("self_attention.o.weight", config.d_model, config.inner)
        self.both = Projection(out @ values, eps=config.layer_norm_epsilon)


class _FeedForward:
    """In the published weights, the ReLU leaves about nine in ten hidden values at zero."""

    def __init__(self, weights: Weights, config: Chronos2Config) -> None:
        self.up = Projection(
            _after_norm(weights, config, "mlp.wi", config.d_ff), eps=config.layer_norm_epsilon, relu=True
        )
        self.down = Projection(weights("mlp.wo.weight", config.d_model, config.d_ff), sparse=True)


class _PatchMlp:
    """Turns a patch into a token, or a token into a patch of quantiles. `norm` is the scale of a norm before it."""

    def __init__(
        self, weights: Weights, config: Chronos2Config, inputs: int, outputs: int, norm: np.ndarray | None = None
    ) -> None:
        def layer(name: str, inputs: int, outputs: int, scale: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            matrix = weights(f"{name}.weight", outputs, inputs)
            return matrix if scale is None else matrix * scale, weights(f"{name}.bias", outputs)

        eps = None if norm is None else config.layer_norm_epsilon
        self.hidden = Projection(*layer("hidden_layer", inputs, config.d_ff, norm), eps=eps, relu=True)
        self.output = Projection(*layer("output_layer", config.d_ff, outputs, None), sparse=True)
        self.skip = Projection(*layer("residual_layer", inputs, outputs, norm), eps=eps)

    def __call__(self, x: Tensor, count: Tensor) -> Tensor:
        return self.output(self.hidden(x, count), count, residual=self.skip(x, count))
