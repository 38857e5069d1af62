import numpy as np
import pytest

from forecastlab.data.graphs.graph import Graph
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.members import parameters
from forecastlab.support.settings import DeviceSettings


@pytest.fixture
def evaluate():
    """evaluate(build, call, inputs, fused) -> the output, then the gradients of the inputs and the parameters."""

    def run(build, call, inputs, fused=True, differentiable=None, device="cpu"):
        with running_on(DeviceSettings(device, fused, threads=1), training=True):
            layer = build(np.random.default_rng(0))
            tensors = [stored(values) for values in inputs]
            output = call(layer, *tensors)
            weights = stored(np.random.default_rng(1).normal(size=output.shape))
            gradients = (output * weights).sum().gradient(*tensors[:differentiable], *parameters(layer).values())
            output.realize(*gradients)
            return [tensor.numpy() for tensor in (output, *gradients)]

    return run


@pytest.fixture
def assert_fused_equals_plain(evaluate):
    def check(build, call, inputs, differentiable=None):
        fused, plain = (evaluate(build, call, inputs, on, differentiable) for on in (True, False))
        for got, wanted in zip(fused, plain, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5 * max(1, abs(wanted).max(initial=0)))

    return check


@pytest.fixture
def random_graph():
    def make(nodes, edges, seed=0):
        random = np.random.default_rng(seed)
        pairs = np.unique(random.integers(nodes, size=(edges, 2)), axis=0)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        return Graph(pairs[:, 0], pairs[:, 1], random.uniform(0.2, 3, len(pairs)), "affinity")

    return make
