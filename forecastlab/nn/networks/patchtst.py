"""PatchTST (Nie et al., 2023): a transformer over patches of one series' window. It uses only public layers."""

from collections.abc import Callable, Mapping
from math import prod

from tinygrad import Tensor, nn

from forecastlab.nn import WindowNorm


class _EncoderLayer:
    """Attention, then two dense layers. Each is added to its input, and a batch norm follows."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norms = nn.BatchNorm(width), nn.BatchNorm(width)
        self.heads, self.dropout = heads, dropout

    def __call__(self, x: Tensor) -> Tensor:
        """[example, patch, width]"""
        q, k, v = (f(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for f in (self.query, self.key, self.value))
        attended = self.out(q.scaled_dot_product_attention(k, v).transpose(1, 2).flatten(2))
        x = self._added(x, attended, self.norms[0])
        return self._added(x, self.down(self.up(x).gelu().dropout(self.dropout)), self.norms[1])

    def _added(self, x: Tensor, change: Tensor, norm: nn.BatchNorm) -> Tensor:
        return norm((x + change.dropout(self.dropout)).transpose(1, 2)).transpose(1, 2)


class PatchNetwork:
    """`outputs` is (horizon,), (horizon, level), or (horizon, parameter) with the head's own `restore`."""

    def __init__(
        self,
        lookback: int,
        outputs: tuple[int, ...],
        restore: Callable[[Tensor, WindowNorm], Tensor] | None,
        *,
        patch: int,
        stride: int,
        width: int,
        heads: int,
        hidden: int,
        layers: int,
        dropout: float,
    ) -> None:
        self.patch, self.stride, self.outputs, self.dropout = patch, stride, outputs, dropout
        self.restore = restore
        patches = (lookback - patch) // stride + 2
        self.embed = nn.Linear(patch, width)
        self.position = Tensor.uniform(patches, width, low=-0.02, high=0.02)
        self.layers = [_EncoderLayer(width, heads, hidden, dropout) for _ in range(layers)]
        self.head = nn.Linear(patches * width, prod(outputs))

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        window = WindowNorm(batch["history"][..., 0])
        # The last value is repeated for one more patch, which also takes in rows that whole strides leave over.
        padded = window.normalised.pad((0, self.stride), mode="replicate")
        x = (self.embed(padded.unfold(1, self.patch, self.stride)) + self.position).dropout(self.dropout)
        for layer in self.layers:
            x = layer(x)
        outputs = self.head(x.flatten(1)).unflatten(1, self.outputs)
        return self.restore(outputs, window) if self.restore else window.restore(outputs)
