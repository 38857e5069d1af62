"""Chronos-2: an encoder that attends in turn along time and across a target and its covariates."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant
from forecastlab.nn.attention import attend
from forecastlab.nn.pretrained.blocks import (
    FeedForward,
    Norm,
    PatchMlp,
    SelfAttention,
    SingleTokenAttention,
    Weights,
    with_separator,
    within,
)
from forecastlab.nn.pretrained.config import Chronos2Config


class Encoder:
    """A window's variates are its target and its covariates."""

    def __init__(self, weights: Weights, config: Chronos2Config, variates: int) -> None:
        self.config, self.variates = config, variates
        patch, width = config.chronos_config.input_patch_size, config.d_model
        self.separator = constant(weights("shared.weight", 2, width)[1])
        self.embed = PatchMlp(within(weights, "input_patch_embedding"), 3 * patch, config.d_ff, width)
        across = SelfAttention if variates > 1 else SingleTokenAttention
        self.blocks = [
            (
                SelfAttention(within(weights, f"encoder.block.{block}.layer.0"), config, "self_attention"),
                across(within(weights, f"encoder.block.{block}.layer.1"), config, "self_attention"),
                FeedForward(within(weights, f"encoder.block.{block}.layer.2"), config, "mlp"),
            )
            for block in range(config.num_layers)
        ]
        self.norm = Norm(weights, config, "encoder.final_layer_norm")
        outputs = len(config.chronos_config.quantiles) * patch
        self.head = PatchMlp(within(weights, "output_patch_embedding"), width, config.d_ff, outputs)

    def __call__(self, patches: Tensor, present: Tensor, ahead: int) -> Tensor:
        """patches [window * variate, token, feature] -> [window * variate, ahead, level * step].

        The tokens are the history, the separator, and `ahead` patches of the future.
        """
        tokens, heads = int(present.shape[1]), self.config.num_heads
        rotate = _Rotation(tokens, self.config)
        by_variate = present.reshape(-1, self.variates, tokens).transpose(1, 2)
        # By the number of tokens: all, or the future's.
        present_across = {count: by_variate[:, -count:].flatten(0, 1).contiguous() for count in (tokens, ahead)}

        def along_time(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            return attend(rotate(q), rotate(k), v, heads, scale=1, present=present)

        def across_variates(*qkv: Tensor) -> Tensor:
            count = int(qkv[0].shape[1])
            q, k, v = (_swap(x, self.variates) for x in qkv)
            return _swap(attend(q, k, v, heads, scale=1, present=present_across[count]), count)

        x = with_separator(self.embed(patches), self.separator, tokens - ahead - 1)
        for block, (time, across, feed_forward) in enumerate(self.blocks, 1):
            # After the last attention along time, nothing reads the history's tokens.
            x = time(x, along_time, last=ahead if block == len(self.blocks) else None)
            x = feed_forward(across(x, across_variates))
        return self.head(self.norm(x))


def _swap(x: Tensor, group: int) -> Tensor:
    """[window * group, other, width] -> [window * other, group, width]."""
    return x.reshape(-1, group, *x.shape[1:]).transpose(1, 2).flatten(0, 1)


class _Rotation:
    """Rotary positions: each number in a head's first half turns with its partner in the second."""

    def __init__(self, tokens: int, config: Chronos2Config) -> None:
        self.half = half = config.d_kv // 2
        angles = np.arange(tokens).reshape(-1, 1, 1, 1) * config.rope_theta ** (-np.arange(half) / half)
        self.cos, self.sin = constant(np.cos(angles)), constant(np.sin(angles) * [[-1], [1]])

    def __call__(self, x: Tensor) -> Tensor:
        """x [row, token, width] holds all tokens, or the last few."""
        halves, count = x.reshape(*x.shape[:2], -1, 2, self.half), x.shape[1]
        return (halves * self.cos[-count:] + halves.flip(3) * self.sin[-count:]).reshape(x.shape)
