"""Layers over one list of tokens from many windows, so that no window is padded to another's length.

The list has a fixed number of rows. A tensor `count` says how many of them are in use, and the rest mean nothing.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.launching.memory import constant
from forecastlab.kernels.packed.packed import PackedWeights, packed_attention, packed_dense

_MASKED_SCORE = -1e30


class Projection:
    """A dense layer with fixed weights [output, input].

    With `eps`, each row is first divided by its root mean square. `sparse` says that most inputs will be zero.
    """

    def __init__(
        self,
        weight: np.ndarray,
        bias: np.ndarray | None = None,
        *,
        eps: float | None = None,
        relu: bool = False,
        sparse: bool = False,
    ) -> None:
        self.weights, self.eps, self.relu, self.sparse = PackedWeights.of(weight), eps, relu, sparse
        self.bias = None if bias is None else constant(bias)

    def __call__(self, x: Tensor, count: Tensor, residual: Tensor | None = None) -> Tensor:
        if FUSED.get():
            return packed_dense(
                x,
                self.weights,
                count,
                eps=self.eps,
                bias=self.bias,
                relu=self.relu,
                residual=residual,
                sparse=self.sparse,
            )
        if self.eps is not None:
            x = (x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt()).contiguous()
        panels, scales, _, outputs = self.weights
        y = ((x @ panels).transpose(0, 1).flatten(1).contiguous() * scales)[:, :outputs]
        y = y if self.bias is None else y + self.bias
        y = y.relu() if self.relu else y
        return (y if residual is None else y + residual).contiguous()


class TokenSets(NamedTuple):
    """A division of the tokens into sets, whose members attend to each other."""

    order: Tensor  # [row]: the tokens, set after set
    place: Tensor  # [row]: where each token stands in `order`
    label: Tensor  # [row]: the set of each place in `order`, or -1 after the last token
    starts: Tensor  # [row + 1]: where each set begins in `order`
    sets: Tensor  # [1]: their number
    largest: int  # no set has more tokens. It divides the number of rows

    @staticmethod
    def arrays(name: str, labels: np.ndarray, rows: int) -> dict[str, np.ndarray]:
        """What `of` reads, for the sets of tokens that have equal `labels`."""
        _, label, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        order = np.concatenate([np.argsort(label, kind="stable"), np.arange(len(labels), rows)])
        return {
            f"{name}.order": order,
            f"{name}.place": np.argsort(order),
            f"{name}.label": np.pad(np.sort(label), (0, rows - len(label)), constant_values=-1),
            f"{name}.starts": np.pad(sizes.cumsum(), (1, rows - len(sizes))),
            f"{name}.sets": np.array([len(sizes)]),
        }

    @staticmethod
    def of(name: str, batch: Mapping[str, Tensor], largest: int) -> "TokenSets":
        order, place, label, starts, sets = (batch[f"{name}.{field}"] for field in TokenSets._fields[:-1])
        return TokenSets(order, place, label, starts, sets, largest)


def attend_within(
    qkv: Tensor, heads: int, sets: TokenSets, turns: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """Unscaled dot-product attention. qkv [row, 3 * width] holds the queries, keys and values -> [row, width].

    `turns` [row, head size] holds the cosines and then the sines of rotary positions. `bias` [row] is added to every
    score of that key.
    """
    if FUSED.get():
        return packed_attention(qkv, heads, sets.order, sets.starts, sets.sets, turns, bias)
    rows = int(qkv.shape[0])
    q, k, v = (x.reshape(rows, heads, -1) for x in qkv.chunk(3, dim=1))
    if turns is not None:
        q, k = _rotated(q, turns), _rotated(k, turns)

    # Cut into chunks as long as the largest set, a token finds all of its set in its own chunk and the two beside it.
    def chunks(x: Tensor) -> Tensor:
        return x.reshape(-1, sets.largest, *x.shape[1:])

    def with_neighbours(x: Tensor) -> Tensor:
        padded = chunks(x).pad(((1, 1), *[None] * x.ndim), value=-1)
        return padded[:-2].cat(padded[1:-1], padded[2:], dim=1).contiguous()

    q, k, v = (x.contiguous()[sets.order].contiguous() for x in (q, k, v))
    scores = chunks(q).transpose(1, 2) @ with_neighbours(k).permute(0, 2, 3, 1)  # [chunk, head, query, key]
    if bias is not None:
        scores = scores + with_neighbours(bias[sets.order].contiguous())[:, None, None]
    together = chunks(sets.label)[:, None, :, None] == with_neighbours(sets.label)[:, None, None]
    weights = together.where(scores, _MASKED_SCORE).contiguous().softmax(-1).contiguous()
    mixed = (weights @ with_neighbours(v).transpose(1, 2)).transpose(1, 2).reshape(rows, -1)
    return mixed.contiguous()[sets.place].contiguous()


def _rotated(x: Tensor, turns: Tensor) -> Tensor:
    """x [row, head, size]: each number in a head's first half turns with its partner in the second."""
    (first, second), (cos, sin) = x.chunk(2, dim=-1), turns.unsqueeze(1).chunk(2, dim=-1)
    return (first * cos - second * sin).cat(second * cos + first * sin, dim=-1)
