"""The base of every trained network, a user's own too."""

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context, Forecaster, State
from forecastlab.models.training.contract import Trainable


class Network(Trainable):
    """Subclass it for a neural network, and write `build`. The network reference lists the other methods."""

    # The loop is imported on use, so that a command without a network never waits for tinygrad.

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        from forecastlab.models.training.loop import train

        return train(self, panel, task, context)

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        from forecastlab.models.training.compiled import NetworkForecaster

        return NetworkForecaster(self, state, task, context)
