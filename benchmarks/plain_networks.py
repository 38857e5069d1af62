"""Networks as a researcher writes them, in plain tinygrad. plain_torch.py has each of them again in PyTorch."""

from dataclasses import dataclass

import numpy as np
from tinygrad import Tensor, nn

from forecastlab import Network


class Block:
    def __init__(self, width, heads):
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.first, self.second, self.heads = nn.LayerNorm(width), nn.LayerNorm(width), heads

    def __call__(self, x):
        q, k, v = (
            f(x).reshape(*x.shape[:2], self.heads, -1).transpose(1, 2) for f in (self.query, self.key, self.value)
        )
        x = self.first(x + self.out(q.scaled_dot_product_attention(k, v).transpose(1, 2).reshape(x.shape)))
        return self.second(x + self.down(self.up(x).relu()))


class Patches:
    def __init__(self, lookback, horizon, patch=16, width=32):
        self.shape = (lookback // patch, patch)
        self.embed, self.position = nn.Linear(patch, width), Tensor.uniform(self.shape[0], width, low=-0.02, high=0.02)
        self.blocks, self.head = [Block(width, 4) for _ in range(2)], nn.Linear(self.shape[0] * width, horizon)

    def __call__(self, batch):
        x = batch["history"][:, :, 0]
        mean, spread = x.mean(1, keepdim=True), (x.var(1, keepdim=True, correction=0) + 1e-5).sqrt()
        x = self.embed(((x - mean) / spread).reshape(-1, *self.shape)) + self.position
        return self.head(x.sequential(self.blocks).flatten(1)) * spread + mean


@dataclass(frozen=True)
class PlainPatch(Network):
    def build(self, shapes, panel, task, state, random):
        return Patches(shapes["history"][0], task.horizon)


class WaveNet:
    def __init__(self, nodes, features, horizon, adjacency, width=16):
        self.adjacency = Tensor(adjacency).is_param_(False)
        self.left, self.right = Tensor.randn(nodes, 10), Tensor.randn(10, nodes)
        self.start, self.end = nn.Conv2d(features, width, 1), nn.Conv2d(2 * width, horizon, 1)
        self.gates = [nn.Conv2d(width, 2 * width, (1, 2), dilation=(1, step)) for step in (1, 2, 4, 4)]
        self.mixes = [nn.Conv2d(3 * width, width, 1) for _ in range(3)]
        self.skips = [nn.Conv2d(width, 2 * width, 1) for _ in range(4)]

    def __call__(self, batch):
        x = self.start(batch["history"].permute(0, 3, 1, 2))  # [batch, channel, node, time]
        learnt, skip = (self.left @ self.right).relu().softmax(1), 0
        for layer, gate in enumerate(self.gates):
            value, opening = gate(x).chunk(2, 1)
            h = value.tanh() * opening.sigmoid()
            skip = skip + self.skips[layer](h[..., -1:])
            if layer < 3:
                x = self.mixes[layer](h.cat(self.adjacency @ h, learnt @ h, dim=1)) + x[..., -h.shape[-1] :]
        return self.end(skip.relu())[..., 0].transpose(1, 2)


@dataclass(frozen=True)
class PlainWaveNet(Network):
    all_series = True

    def build(self, shapes, panel, task, state, random):
        nodes, _, features = shapes["history"]
        adjacency = np.eye(nodes, dtype=np.float32)
        adjacency[panel.graph.source, panel.graph.target] = panel.graph.affinity("road")
        return WaveNet(nodes, features, task.horizon, adjacency / adjacency.sum(1, keepdims=True))

    def loss(self, outputs, batch, task):
        return (outputs - batch["target"]).abs()


class Normed:
    def __init__(self, lookback, horizon):
        self.first, self.norm, self.second = nn.Linear(lookback, 16), nn.BatchNorm(16), nn.Linear(16, horizon)

    def __call__(self, batch):
        return self.second(self.norm(self.first(batch["history"][:, :, 0])).relu())


@dataclass(frozen=True)
class PlainNorm(Network):
    def build(self, shapes, panel, task, state, random):
        return Normed(shapes["history"][0], task.horizon)


class Residual:
    def __init__(self, width, dilation):
        self.padding = (2 * dilation, 0)
        self.first, self.second = (nn.Conv1d(width, width, 3, dilation=dilation) for _ in range(2))
        self.norm = nn.BatchNorm(width)

    def __call__(self, x):
        h = self.norm(self.first(x.pad(self.padding))).relu()
        return (x + self.second(h.pad(self.padding))).relu()


class Temporal:
    def __init__(self, features, horizon, width=32):
        self.start, self.head = nn.Conv1d(features, width, 1), nn.Linear(width, horizon)
        self.blocks = [Residual(width, dilation) for dilation in (1, 2, 4, 8)]

    def __call__(self, batch):
        return self.head(self.start(batch["history"].transpose(1, 2)).sequential(self.blocks)[..., -1])


@dataclass(frozen=True)
class PlainTcn(Network):
    """Causal, dilated convolutions."""

    def build(self, shapes, panel, task, state, random):
        return Temporal(shapes["history"][-1], task.horizon)


class Folded:
    def __init__(self, lookback, horizon, period=24, width=16):
        self.period = period
        self.start, self.wide = nn.Conv2d(1, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
        self.each = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.down = nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)
        self.head = nn.Linear(2 * width * (lookback // period // 2) * (period // 4), horizon)

    def __call__(self, batch):
        x = self.start(batch["history"][:, :, 0].reshape(batch["history"].shape[0], 1, -1, self.period)).gelu()
        x = x + self.each(self.wide(x).gelu())
        return self.head(self.down(x).relu().max_pool2d((1, 2)).flatten(1))


@dataclass(frozen=True)
class PlainFolded(Network):
    """A window folded into days by hours, under dense, depthwise and strided convolutions."""

    def build(self, shapes, panel, task, state, random):
        return Folded(shapes["history"][0], task.horizon)
