"""The Montevideo study's networks in eager PyTorch. It shares no code with forecastlab.

`recurrent.py` runs it in the peers' environment: python torch_reference.py losses|step|fit CASE.npz
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

LOOKBACK, BATCH, TRAIN_END, VALIDATION_END = 24, 32, 521, 595


class Diffusion(torch.nn.Module):
    def __init__(self, hidden, nodes, source, target, affinity):
        super().__init__()
        forward = affinity / np.bincount(source, affinity, nodes)[source]
        reverse = affinity / np.bincount(target, affinity, nodes)[target]
        self.matrices = [
            torch.sparse_coo_tensor(np.stack(at), weight, (nodes, nodes), dtype=torch.float32).to_sparse_csr()
            for at, weight in (((target, source), forward), ((source, target), reverse))
        ]
        self.gates = torch.nn.Linear(3 * (1 + hidden), 2 * hidden)
        self.candidate = torch.nn.Linear(3 * (1 + hidden), hidden)
        self.readout = torch.nn.Linear(hidden, 1)

    def basis(self, values):  # [node, batch, feature]
        return torch.cat([values, *((matrix @ values.flatten(1)).view_as(values) for matrix in self.matrices)], dim=2)

    def forward(self, x):  # [batch, step, node]
        h = x.new_zeros(x.shape[2], x.shape[0], self.readout.in_features)
        for now in x.permute(1, 2, 0).unsqueeze(3):
            update, reset = self.gates(self.basis(torch.cat([now, h], dim=2))).sigmoid().chunk(2, dim=2)
            candidate = self.candidate(self.basis(torch.cat([now, reset * h], dim=2))).tanh()
            h = update * h + (1 - update) * candidate
        return self.readout(h)[..., 0].T

    def initial_values(self, case):
        gates, candidate = (case[f"weight.gru.{name}"].transpose(2, 1, 0) for name in ("gates", "candidate"))
        bias = case["weight.gru.bias"]
        return [gates, bias[: len(gates)], candidate, bias[len(gates) :]]


class Lstm(torch.nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.lstm = torch.nn.LSTM(1, hidden)
        self.readout = torch.nn.Linear(hidden, 1)

    def forward(self, x):
        states, _ = self.lstm(x.transpose(0, 1).flatten(1).unsqueeze(2))
        return self.readout(states[-1]).view(x.shape[0], x.shape[2])

    def initial_values(self, case):
        return [case["weight.lstm.input_weight"].T, case["weight.lstm.state_weight"].T, *case["weight.lstm.bias"]]


def main(mode, path):
    torch.set_num_threads(1)
    case = np.load(path)
    counts, hidden = case["counts"], len(case["weight.readout.state.weight"])
    graph = [case[name] for name in ("source", "target", "affinity") if name in case]
    model = Diffusion(hidden, counts.shape[1], *graph) if graph else Lstm(hidden)
    values = [*model.initial_values(case), case["weight.readout.state.weight"].T, case["weight.readout.state.bias"]]
    with torch.no_grad():
        for parameter, value in zip(model.parameters(), values, strict=True):
            parameter.copy_(torch.tensor(value).reshape(parameter.shape))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def scaled(rows):
        mean, deviation = rows.mean(0), np.where(rows.std(0) > 0, rows.std(0), 1)
        return torch.tensor((counts - mean) / deviation, dtype=torch.float32), mean, deviation

    inputs, (targets, mean, deviation) = scaled(counts[: TRAIN_END - 1])[0], scaled(counts[1:TRAIN_END])
    batches = torch.arange(LOOKBACK, TRAIN_END).split(BATCH)

    def forecast(rows):
        return model(inputs[rows[:, None] + torch.arange(-LOOKBACK, 0)])

    def step(rows):
        optimizer.zero_grad()
        loss = (forecast(rows) - targets[rows]).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    @torch.no_grad()
    def rmse(start, end):
        made = torch.cat([forecast(rows) for rows in torch.arange(start, end).split(BATCH)]).numpy()
        return float(np.sqrt(np.mean((made * deviation + mean - counts[start:end]) ** 2)))

    if mode == "losses":
        return [step(rows) for rows in (batches * 2)[:20]]
    if mode == "step":
        times = []
        for rows in batches[:12]:
            started = time.perf_counter()
            step(rows)
            times.append(time.perf_counter() - started)
        return float(np.median(times[2:]))
    scores = []  # (validation score, weights)
    for epoch in range(11):
        if epoch > 0:  # epoch 0 only scores the initial weights
            for rows in batches:
                step(rows)
        if epoch % 5 == 0:
            scores.append((rmse(TRAIN_END, VALIDATION_END), {k: v.clone() for k, v in model.state_dict().items()}))
    model.load_state_dict(min(scores, key=lambda pair: pair[0])[1])
    return rmse(VALIDATION_END, len(counts))


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]))))
