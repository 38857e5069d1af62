"""The layers that tinygrad lacks. The names exported here are public; all else in this folder is private.

Every layer is plain tinygrad, and uses a fused kernel where one applies.
"""

from forecastlab.kernels.runtime.device import is_training
from forecastlab.nn.cells import GRU, LSTM
from forecastlab.nn.graph import GraphDiffusion
from forecastlab.nn.norm import WindowNorm

__all__ = ["GRU", "LSTM", "GraphDiffusion", "WindowNorm", "is_training"]
