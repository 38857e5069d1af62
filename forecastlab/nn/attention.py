"""Multi-head scaled dot-product attention, without its projections."""

from tinygrad import Tensor

from forecastlab.kernels.attention.attention import attention
from forecastlab.kernels.launching.launch import FUSED
from forecastlab.nn.layers import materialized

_MASKED_SCORE = -1e30  # added to the score of a key that must not be read, as in attention.h


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    heads: int,
    *,
    causal: bool = False,
    scale: float | None = None,
    bias: Tensor | None = None,
    present: Tensor | None = None,
) -> Tensor:
    """q [batch, query, heads * size], k and v [batch, key, heads * size] -> [batch, query, heads * size].

    If `causal`, the queries are the last positions of the keys, and none reads a later one. Scores are multiplied by
    `scale`, by default 1 / sqrt(size), and then `bias` [heads, key, query] is added. Keys whose `present` [batch, key]
    is 0 are not read, unless all are, and then they weigh alike. Neither `bias` nor `present` takes a gradient.
    """
    (batch, queries, width), keys = q.shape, k.shape[1]
    if k.shape != v.shape or k.shape != (batch, keys, width) or width % heads:
        raise ValueError(f"{heads} heads cannot attend with shapes {q.shape}, {k.shape} and {v.shape}.")
    scale = (int(width) // heads) ** -0.5 if scale is None else scale
    if FUSED.get():
        return attention(q, k, v, heads, causal, scale, bias, present)
    q, k, v = (x.reshape(batch, x.shape[1], heads, -1).transpose(1, 2) for x in (q, k, v))
    scores = k @ q.transpose(2, 3) * scale  # [batch, head, key, query]
    if bias is not None:
        scores = scores + bias.detach()
    if present is not None:
        scores = scores + (1 - present.detach()).reshape(batch, 1, keys, 1) * _MASKED_SCORE
    if causal:
        later = Tensor.arange(keys).unsqueeze(1) > Tensor.arange(keys - queries, keys)
        scores = scores + later.where(2 * _MASKED_SCORE, 0.0)
    weights = materialized(materialized(scores).softmax(2))
    return (weights.transpose(2, 3) @ v).transpose(1, 2).reshape(batch, queries, width).contiguous()
