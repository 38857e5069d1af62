import numpy as np
import pytest
from scipy.special import expit

from forecastlab.kernels.launching.memory import read, stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.graph import Diffuser
from forecastlab.nn.members import parameters
from forecastlab.nn.recurrent import DiffusionGru, LstmLayer
from forecastlab.support.settings import DeviceSettings


def drawn(seed, **ranges):
    random = np.random.default_rng(seed)
    return random, *(int(random.integers(*bounds)) for bounds in ranges.values())


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_fused_lstm_equals_plain(assert_fused_equals_plain, seed):
    random, rows, steps, features, hidden = drawn(seed, rows=(1, 150), steps=(2, 5), features=(1, 20), hidden=(1, 22))
    x = random.normal(size=(rows, steps, features))
    kept = (1, steps, 2)[seed]
    assert_fused_equals_plain(lambda r: LstmLayer(features, hidden, r, biases=2), lambda layer, x: layer(x, kept), [x])


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_fused_diffusion_equals_plain(assert_fused_equals_plain, random_graph, seed):
    random, batch, nodes, features, hidden = drawn(seed, batch=(1, 40), nodes=(2, 130), features=(1, 4), hidden=(1, 24))
    graph = random_graph(nodes, seed * nodes, seed)  # the first has no edge
    inputs = [random.normal(size=(batch, nodes, 3, features)), random.normal(size=(batch, 3, seed % 3))]
    assert_fused_equals_plain(
        lambda r: DiffusionGru(features, seed % 3, hidden, r),
        lambda layer, x, shared: layer(x, shared, Diffuser(graph, nodes)),
        inputs,
        differentiable=0,
    )


def edge_loop_gru(weights, graph, x, shared):
    """One window, in float64, straight from the definition."""
    nodes, hidden = len(x), weights["candidate"].shape[-1]

    def convolve(values, weight):
        forward, reverse = np.zeros_like(values), np.zeros_like(values)
        for u, v, affinity in zip(graph.source, graph.target, graph.weight, strict=True):
            forward[v] += affinity / graph.weight[graph.source == u].sum() * values[u]
            reverse[u] += affinity / graph.weight[graph.target == v].sum() * values[v]
        return values @ weight[:, 0] + forward @ weight[:, 1] + reverse @ weight[:, 2]

    h = np.zeros((nodes, hidden))
    for step in range(x.shape[1]):
        offset = shared[step] @ weights["shared"] + weights["bias"]
        gates = expit(convolve(np.hstack([x[:, step], h]), weights["gates"]) + offset[: 2 * hidden])
        update, reset = gates[:, :hidden], gates[:, hidden:]
        candidate = np.tanh(convolve(np.hstack([x[:, step], reset * h]), weights["candidate"]) + offset[2 * hidden :])
        h = update * h + (1 - update) * candidate
    return h


def loop_lstm(weights, x):
    h = cell = np.zeros((len(x), len(weights["state_weight"])))
    for step in range(x.shape[1]):
        sums = x[:, step] @ weights["input_weight"] + h @ weights["state_weight"] + weights["bias"].sum(0)
        admit, forget, candidate, emit = np.split(sums, 4, axis=1)
        cell = expit(forget) * cell + expit(admit) * np.tanh(candidate)
        h = expit(emit) * np.tanh(cell)
    return h


def assert_matches_with_finite_differences(layer, output, reference, random):
    """The output equals `reference(weights)`, and each gradient its slope along a random direction."""
    weights = {name: read(tensor).astype(float) for name, tensor in parameters(layer).items()}
    probe = random.normal(size=output.shape)
    gradients = (output * stored(probe)).sum().gradient(*parameters(layer).values())
    output.realize(*gradients)
    np.testing.assert_allclose(output.numpy(), reference(weights), atol=1e-5)
    for (name, values), gradient in zip(weights.items(), gradients, strict=True):
        nudge = 1e-6 * random.normal(size=values.shape)
        rise = reference(weights | {name: values + nudge}) - reference(weights | {name: values - nudge})
        assert (gradient.numpy() * nudge).sum() == pytest.approx((rise * probe).sum() / 2, rel=1e-3)


def test_diffusion_equals_an_edge_loop(random_graph):
    random, graph = np.random.default_rng(0), random_graph(9, 20)
    x, shared = random.normal(size=(3, 9, 20, 2)), random.normal(size=(3, 20, 2))

    def reference(weights):
        return np.array([edge_loop_gru(weights, graph, *window) for window in zip(x, shared, strict=True)])

    with running_on(DeviceSettings(), training=True):
        layer, diffuse = DiffusionGru(2, 2, 5, random), Diffuser(graph, 9)
        assert_matches_with_finite_differences(layer, layer(stored(x), stored(shared), diffuse), reference, random)
        trained = layer(stored(x), stored(shared), diffuse).numpy()
    with running_on(DeviceSettings()):  # a forecast keeps no trace
        np.testing.assert_array_equal(layer(stored(x), stored(shared), diffuse).numpy(), trained)


def test_lstm_equals_a_loop():
    random = np.random.default_rng(0)
    x = random.normal(size=(70, 37, 3))
    with running_on(DeviceSettings(), training=True):
        layer = LstmLayer(3, 6, random, biases=2)
        output = layer(stored(x), input_gradient=False)[:, 0]
        assert_matches_with_finite_differences(layer, output, lambda weights: loop_lstm(weights, x), random)


def test_saturated_gates_stay_finite():
    x = np.array([-1e6, -90.0, 0.0, 90.0, 1e6]).reshape(5, 1, 1).repeat(4, axis=1)
    with running_on(DeviceSettings()):
        layer = LstmLayer(1, 3, np.random.default_rng(0))
        weights = {name: read(tensor) for name, tensor in parameters(layer).items()}
        np.testing.assert_allclose(layer(stored(x))[:, 0].numpy(), loop_lstm(weights, x), atol=1e-5)
