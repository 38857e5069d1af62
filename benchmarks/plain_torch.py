"""The networks of plain_networks.py in eager PyTorch. It shares no code with forecastlab.

`plain.py` runs it in the peers' environment: python plain_torch.py losses|losses64|step|fit NETWORK CASE.npz
"""

import json
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.first, self.second, self.heads = nn.LayerNorm(width), nn.LayerNorm(width), heads

    def forward(self, x):
        q, k, v = (f(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for f in (self.query, self.key, self.value))
        x = self.first(x + self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)))
        return self.second(x + self.down(self.up(x).relu()))


class PlainPatch(nn.Module):
    def __init__(self, lookback, horizon, nodes, patch=16, width=32):
        super().__init__()
        self.embed, self.position = nn.Linear(patch, width), nn.Parameter(torch.zeros(lookback // patch, width))
        self.blocks = nn.Sequential(Block(width, 4), Block(width, 4))
        self.head = nn.Linear(lookback // patch * width, horizon)

    def forward(self, x):
        mean, spread = x.mean(1, keepdim=True), (x.var(1, keepdim=True, correction=0) + 1e-5).sqrt()
        x = self.embed(((x - mean) / spread).unflatten(1, (len(self.position), -1))) + self.position
        return self.head(self.blocks(x).flatten(1)) * spread + mean


class PlainWaveNet(nn.Module):
    def __init__(self, lookback, horizon, nodes, width=16):
        super().__init__()
        self.register_buffer("adjacency", torch.zeros(nodes, nodes))
        self.left, self.right = nn.Parameter(torch.zeros(nodes, 10)), nn.Parameter(torch.zeros(10, nodes))
        self.start, self.end = nn.Conv2d(1, width, 1), nn.Conv2d(2 * width, horizon, 1)
        self.gates = nn.ModuleList(nn.Conv2d(width, 2 * width, (1, 2), dilation=(1, step)) for step in (1, 2, 4, 4))
        self.mixes = nn.ModuleList(nn.Conv2d(3 * width, width, 1) for _ in range(3))
        self.skips = nn.ModuleList(nn.Conv2d(width, 2 * width, 1) for _ in range(4))

    def forward(self, x):  # [batch, node, time]
        x = self.start(x.unsqueeze(1))
        learnt, skip = (self.left @ self.right).relu().softmax(1), 0
        for layer, gate in enumerate(self.gates):
            value, opening = gate(x).chunk(2, 1)
            h = value.tanh() * opening.sigmoid()
            skip = skip + self.skips[layer](h[..., -1:])
            if layer < 3:
                # As the paper's code does it: `matrix @ h` would copy the matrix for every example and channel.
                spread = [torch.einsum("vw,bcwt->bcvt", matrix, h) for matrix in (self.adjacency, learnt)]
                x = self.mixes[layer](torch.cat([h, *spread], 1)) + x[..., -h.shape[-1] :]
        return self.end(skip.relu())[..., 0].transpose(1, 2)


class PlainNorm(nn.Module):
    def __init__(self, lookback, horizon, nodes):
        super().__init__()
        self.first, self.norm, self.second = nn.Linear(lookback, 16), nn.BatchNorm1d(16), nn.Linear(16, horizon)

    def forward(self, x):
        return self.second(self.norm(self.first(x)).relu())


class Residual(nn.Module):
    def __init__(self, width, dilation):
        super().__init__()
        self.padding = (2 * dilation, 0)
        self.first, self.second = (nn.Conv1d(width, width, 3, dilation=dilation) for _ in range(2))
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x):
        h = self.norm(self.first(functional.pad(x, self.padding))).relu()
        return (x + self.second(functional.pad(h, self.padding))).relu()


class PlainTcn(nn.Module):
    def __init__(self, lookback, horizon, nodes, width=32):
        super().__init__()
        self.start, self.head = nn.Conv1d(1, width, 1), nn.Linear(width, horizon)
        self.blocks = nn.Sequential(*(Residual(width, dilation) for dilation in (1, 2, 4, 8)))

    def forward(self, x):
        return self.head(self.blocks(self.start(x.unsqueeze(1)))[..., -1])


class PlainFolded(nn.Module):
    def __init__(self, lookback, horizon, nodes, period=24, width=16):
        super().__init__()
        self.period = period
        self.start, self.wide = nn.Conv2d(1, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
        self.each = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.down = nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)
        self.head = nn.Linear(2 * width * (lookback // period // 2) * (period // 4), horizon)

    def forward(self, x):
        x = functional.gelu(self.start(x.view(len(x), 1, -1, self.period)), approximate="tanh")
        x = x + self.each(functional.gelu(self.wide(x), approximate="tanh"))
        return self.head(functional.max_pool2d(self.down(x).relu(), (1, 2)).flatten(1))


def main(mode, name, path):
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64 if mode == "losses64" else torch.float32)
    case = np.load(path)
    lookback, horizon, batch_size, train_end, validation_end, steps = case["sizes"].tolist()
    rows = case["target"][:train_end]
    values = torch.tensor((case["target"] - rows.mean(0)) / rows.std(0), dtype=torch.get_default_dtype())
    windows = values.unfold(0, lookback + horizon, 1)  # [origin - lookback, series, step]
    model = globals()[name](lookback, horizon, values.shape[1])
    model.load_state_dict({key.partition(".")[2]: torch.tensor(case[key]) for key in case.files if "." in key})
    optimizer = torch.optim.Adam(model.parameters(), 0.001)
    all_series = name == "PlainWaveNet"
    per_origin = 1 if all_series else values.shape[1]

    def examples(chosen):
        window = windows[chosen] if all_series else windows[chosen // per_origin, chosen % per_origin]
        return window[..., :lookback], window[..., lookback:]

    def between(first, end):
        """The examples whose targets lie in those rows."""
        return torch.arange((first - lookback) * per_origin, (end - lookback - horizon + 1) * per_origin)

    def step(chosen):
        history, target = examples(chosen)
        optimizer.zero_grad()
        loss = (functional.l1_loss if all_series else functional.mse_loss)(model(history), target)
        loss.backward()
        optimizer.step()
        return loss.item()

    @torch.no_grad()
    def forecast(chosen):
        model.eval()
        return torch.cat([model(examples(part)[0]) for part in chosen.split(16 if all_series else 256)])

    training = between(lookback, train_end)
    if mode.startswith("losses"):
        losses = [step(chosen) for chosen in training.split(batch_size)[:20]]
        return {"losses": losses, "forecasts": forecast(between(train_end, validation_end)[:per_origin]).tolist()}
    if mode == "step":
        times = []
        for chosen in training.split(batch_size)[:42]:
            started = time.perf_counter()
            step(chosen)
            times.append(time.perf_counter() - started)
        return float(np.median(times[2:]))
    for _ in range(steps):
        step(training[torch.randint(len(training), (batch_size,))])
    trained = time.time()
    for period in (between(train_end, validation_end), between(validation_end, len(values))):
        error = functional.mse_loss(forecast(period), examples(period)[1]).item()
    return {"trained": trained, "error": error}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
