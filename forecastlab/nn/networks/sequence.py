"""Networks that run a recurrent layer over every series' window and read the horizon off its last state."""

import numpy as np
from tinygrad import Tensor

from forecastlab.data.graphs.graph import Graph
from forecastlab.nn.graph import Diffuser
from forecastlab.nn.layers import Batch, FullyConnected, Shapes, joined, linear, parameter
from forecastlab.nn.recurrent import DiffusionGru, LstmLayer


class Readout:
    """Linear in the last state and the static features, and at each step in that step's known inputs."""

    def __init__(self, shapes: Shapes, hidden: int, random: np.random.Generator) -> None:
        _, horizon, own = shapes["future"]
        self.state = FullyConnected(hidden + shapes["static"][-1], horizon, random)
        self.own = parameter(np.zeros((own, 1)))
        self.shared = parameter(np.zeros((shapes["shared_future"][-1], 1)))

    def __call__(self, state: Tensor, batch: Batch) -> Tensor:
        """[batch, series, hidden] -> [batch, series, horizon]."""
        forecast = self.state(joined(state, batch["static"]))
        if self.own.numel():
            forecast = forecast + linear(batch["future"], self.own).squeeze(-1)
        if self.shared.numel():
            forecast = forecast + linear(batch["shared_future"], self.shared).transpose(1, 2)
        return forecast


class LstmNetwork:
    def __init__(self, shapes: Shapes, hidden: int, random: np.random.Generator) -> None:
        self.lstm = LstmLayer(shapes["history"][-1] + shapes["shared_history"][-1], hidden, random, biases=2)
        self.readout = Readout(shapes, hidden, random)

    def __call__(self, batch: Batch) -> Tensor:
        history, shared = batch["history"], batch["shared_history"]
        x = joined(history, shared.unsqueeze(1).expand(*history.shape[:3], shared.shape[-1]))
        state = self.lstm(x.flatten(0, 1), input_gradient=False)
        return self.readout(state.reshape(*history.shape[:2], -1), batch)


class DiffusionNetwork:
    def __init__(self, shapes: Shapes, hidden: int, graph: Graph, random: np.random.Generator) -> None:
        nodes, _, features = shapes["history"]
        self.diffuse = Diffuser(graph, nodes)
        self.gru = DiffusionGru(features, shapes["shared_history"][-1], hidden, random)
        self.readout = Readout(shapes, hidden, random)

    def __call__(self, batch: Batch) -> Tensor:
        return self.readout(self.gru(batch["history"], batch["shared_history"], self.diffuse), batch)
