"""Graph WaveNet (Wu et al., 2019): gated convolutions in time, and diffusion in space. It uses only public layers.

Tensors are [example, series, step, channel].
"""

from collections.abc import Mapping
from math import ceil, prod

from tinygrad import Tensor, nn

from forecastlab.nn import GraphDiffusion

_BLOCKS = 4
_EMBEDDING = 10  # of a series, for the learnt graph
_SKIP, _END = 8, 16  # times the width


def dilations(lookback: int) -> list[int]:
    """Blocks of 1, 2, 4, ... that reach back over the window: 1, 2 four times for the paper's 12 rows."""
    in_block = max(2, ceil((lookback - 1) / _BLOCKS).bit_length())
    blocks = max(1, ceil((lookback - 1) / (2**in_block - 1)))
    return [2**layer for layer in range(in_block)] * blocks


class _GatedConvolution:
    def __init__(self, width: int, dilation: int) -> None:
        self.taps, self.dilation = nn.Linear(2 * width, 2 * width), dilation

    def __call__(self, x: Tensor) -> Tensor:
        value, gate = self.taps(x[:, :, : -self.dilation].cat(x[:, :, self.dilation :], dim=-1)).chunk(2, dim=-1)
        return value.tanh() * gate.sigmoid()


class _GraphConvolution:
    def __init__(self, width: int, parts: int, dropout: float) -> None:
        self.mix, self.norm, self.dropout = nn.Linear(parts * width, width), nn.BatchNorm(width), dropout

    def __call__(self, spread: Tensor, residual: Tensor) -> Tensor:
        x = self.mix(spread).dropout(self.dropout) + residual[:, :, -spread.shape[2] :]
        return self.norm(x.flatten(0, 2)).reshape(x.shape)


class WaveNetwork:
    """`outputs` is (horizon,), or (horizon, level or parameter). Without `diffuse`, only a learnt graph is used."""

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        outputs: tuple[int, ...],
        diffuse: GraphDiffusion | None,
        *,
        width: int,
        hops: int,
        adaptive: bool,
        dropout: float,
    ) -> None:
        series, lookback, features = shapes["history"]
        known = shapes["future"][-1] + shapes["static"][-1]
        self.outputs, self.diffuse, self.hops = outputs, diffuse, hops
        self.start = nn.Linear(features, width)
        self.known = nn.Linear(known, width, bias=False) if known else None
        self.embeddings = (Tensor.randn(series, _EMBEDDING), Tensor.randn(_EMBEDDING, series)) if adaptive else None
        self.gated = [_GatedConvolution(width, dilation) for dilation in dilations(lookback)]
        parts = 1 + hops * (2 * (diffuse is not None) + adaptive)
        # The last layer feeds only its skip connection.
        self.graph = [_GraphConvolution(width, parts, dropout) for _ in self.gated[1:]]
        self.skip = nn.Linear(len(self.gated) * width, _SKIP * width)
        self.end, self.head = nn.Linear(_SKIP * width, _END * width), nn.Linear(_END * width, prod(outputs))

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        history = batch["history"]
        reach = 1 + sum(layer.dilation for layer in self.gated)
        x = self.start(history.pad((0, 0, reach - history.shape[2], 0)))
        if self.known:  # in place of the paper's time of day
            x = x + self.known(batch["future"][:, :, 0].cat(batch["static"], dim=-1)).unsqueeze(2)
        learnt = (self.embeddings[0] @ self.embeddings[1]).relu().softmax(1) if self.embeddings else None
        last_steps = []
        for index, gated in enumerate(self.gated):
            h = gated(x)
            last_steps.append(h[:, :, -1])
            if index < len(self.graph):
                x = self.graph[index](self._spread(h, learnt), x)
        skip = self.skip(Tensor.cat(*last_steps, dim=-1))
        return self.head(self.end(skip.relu()).relu()).unflatten(2, self.outputs)

    def _spread(self, h: Tensor, learnt: Tensor | None) -> Tensor:
        """h beside its hops over the given graph and the learnt one."""
        parts = [self.diffuse(h) if self.diffuse else h]
        if learnt is not None:
            for _ in range(self.hops):
                h = Tensor.einsum("vw,ewsc->evsc", learnt, h)
                parts.append(h)
        return Tensor.cat(*parts, dim=-1)
