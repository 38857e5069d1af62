"""Chronos-Bolt: a T5 encoder over patches of history, and a decoder of one token that gives all quantiles."""

from functools import partial

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant
from forecastlab.nn.attention import attend
from forecastlab.nn.layers import linear
from forecastlab.nn.pretrained.blocks import (
    FeedForward,
    Norm,
    PatchMlp,
    SelfAttention,
    SingleTokenAttention,
    Weights,
    add,
    matrix,
    with_separator,
    within,
)
from forecastlab.nn.pretrained.config import BoltConfig


class Bolt:
    def __init__(self, weights: Weights, config: BoltConfig) -> None:
        self.config, patching, width = config, config.chronos_config, config.d_model
        self.start, self.separator = map(constant, weights("shared.weight", 2, width))
        self.embed = PatchMlp(
            within(weights, "input_patch_embedding"), 2 * patching.input_patch_size, config.d_ff, width
        )
        self.bias_by_bucket = weights(
            "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
            config.relative_attention_num_buckets,
            config.num_heads,
        )
        self.encoder = [
            (
                SelfAttention(within(weights, f"encoder.block.{block}.layer.0"), config, "SelfAttention"),
                FeedForward(within(weights, f"encoder.block.{block}.layer.1"), config, "DenseReluDense"),
            )
            for block in range(config.num_layers)
        ]
        self.decoder = [
            (
                SingleTokenAttention(within(weights, f"decoder.block.{block}.layer.0"), config, "SelfAttention"),
                _CrossAttention(within(weights, f"decoder.block.{block}.layer.1"), config),
                FeedForward(within(weights, f"decoder.block.{block}.layer.2"), config, "DenseReluDense"),
            )
            for block in range(config.num_decoder_layers)
        ]
        self.encoder_norm = Norm(weights, config, "encoder.final_layer_norm")
        self.decoder_norm = Norm(weights, config, "decoder.final_layer_norm")
        outputs = len(patching.quantiles) * patching.prediction_length
        self.head = PatchMlp(within(weights, "output_patch_embedding"), width, config.d_ff, outputs)

    def __call__(self, patches: Tensor, present: Tensor) -> Tensor:
        """patches [window, token, feature], the last token for the separator -> [window, level * step]."""
        windows, tokens = map(int, present.shape)
        bias = constant(self.bias_by_bucket.T[:, _buckets(tokens, self.config)])
        mix = partial(attend, heads=self.config.num_heads, scale=1, bias=bias, present=present)
        x = with_separator(self.embed(patches), self.separator, tokens - 1)
        for attention, feed_forward in self.encoder:
            x = feed_forward(attention(x, mix))
        memory, y = self.encoder_norm(x), self.start.expand(windows, -1).contiguous()
        for self_attention, cross, feed_forward in self.decoder:
            y = feed_forward(cross(self_attention(y), memory, present))
        return self.head(self.decoder_norm(y))


class _CrossAttention:
    """There is one query, so it is cheaper to project it and its result than every token of the memory."""

    def __init__(self, weights: Weights, config: BoltConfig) -> None:
        def by_head(part: str) -> np.ndarray:  # [head, size, width]
            values = weights(f"EncDecAttention.{part}.weight", config.inner, config.d_model)
            return values.reshape(config.num_heads, config.d_kv, config.d_model)

        self.norm, self.heads = Norm(weights, config), config.num_heads
        self.query = matrix(weights, "EncDecAttention.q", config.d_model, config.inner)
        self.key, self.value = constant(by_head("k")), constant(by_head("v").swapaxes(1, 2))
        self.out = matrix(weights, "EncDecAttention.o", config.inner, config.d_model)

    def __call__(self, y: Tensor, memory: Tensor, present: Tensor) -> Tensor:
        """y [window, width], memory [window, token, width]."""
        queries = linear(self.norm(y), self.query).reshape(y.shape[0], self.heads, -1)
        sought = linear(queries.transpose(0, 1), self.key).transpose(0, 1)  # [window, head, width]
        found = attend(sought, memory, memory, 1, scale=1, present=present)
        return add(y, linear(linear(found.transpose(0, 1), self.value).transpose(0, 1).flatten(1), self.out))


def _buckets(tokens: int, config: BoltConfig) -> np.ndarray:
    """[key, query]: T5's classes of distance, exact when near and logarithmic when far, for each direction."""
    relative = np.arange(tokens)[:, None] - np.arange(tokens)
    distance, each_way = abs(relative), config.relative_attention_num_buckets // 2
    exact = each_way // 2
    share = np.log2(np.maximum(distance, exact) / exact) / np.log2(config.relative_attention_max_distance / exact)
    far = np.minimum(exact + (share * (each_way - exact)).astype(int), each_way - 1)
    return np.where(relative > 0, each_way, 0) + np.where(distance < exact, distance, far)
