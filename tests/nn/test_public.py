"""forecastlab.nn, against loops in NumPy and finite differences."""

from importlib import import_module

import numpy as np
import pytest
from scipy.special import expit

import forecastlab
from forecastlab import UserError
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.randomness import InitialValues
from forecastlab.nn import GRU, LSTM, GraphDiffusion, WindowNorm
from forecastlab.nn.members import parameters
from forecastlab.support.settings import DeviceSettings


def gru_by_hand(x, input_weight, state_weight, input_bias, state_bias):
    states = [np.zeros((len(x), state_weight.shape[1]))]
    for now in x.swapaxes(0, 1):
        given, own = (
            np.split(now @ input_weight.T + input_bias, 3, 1),
            np.split(states[-1] @ state_weight.T + state_bias, 3, 1),
        )
        reset, update = expit(given[0] + own[0]), expit(given[1] + own[1])
        states.append((1 - update) * np.tanh(given[2] + reset * own[2]) + update * states[-1])
    return np.stack(states[1:], 1)


def lstm_by_hand(x, input_weight, state_weight, input_bias, state_bias):
    states, cell = [np.zeros((len(x), state_weight.shape[1]))], 0
    for now in x.swapaxes(0, 1):
        admit, forget, new, emit = np.split(
            now @ input_weight.T + states[-1] @ state_weight.T + input_bias + state_bias, 4, 1
        )
        cell = expit(forget) * cell + expit(admit) * np.tanh(new)
        states.append(expit(emit) * np.tanh(cell))
    return np.stack(states[1:], 1)


def assert_is_the_function(found, function, arrays):
    """`found` is what the fixture `evaluate` gives. Each gradient is checked along a random direction."""
    output, *gradients = found
    np.testing.assert_allclose(output, function(*arrays), atol=1e-5)
    weights = np.random.default_rng(1).normal(size=output.shape)
    for index, gradient in enumerate(gradients):
        step = np.random.default_rng(index).normal(size=gradient.shape) * 1e-6
        up, down = (function(*arrays[:index], arrays[index] + sign * step, *arrays[index + 1 :]) for sign in (1, -1))
        assert (gradient * step).sum() * 1e6 == pytest.approx(((up - down) * weights).sum() / 2e-6, rel=1e-3, abs=1e-3)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("kind", "by_hand", "fused"), [(GRU, gru_by_hand, True), (GRU, gru_by_hand, False), (LSTM, lstm_by_hand, True)]
)
def test_a_recurrent_layer(kind, by_hand, fused, evaluate):
    x, weights = np.random.default_rng(0).normal(size=(29, 3, 2)), []

    def build(_):
        with InitialValues(0).in_use():
            layer = kind(2, 19)
        weights.extend(tensor.numpy().astype(float) for tensor in parameters(layer).values())
        return layer

    assert_is_the_function(evaluate(build, lambda layer, x: layer(x), [x], fused), by_hand, [x, *weights])


@pytest.mark.parametrize(("fused", "steps"), [(True, 23), (False, 4)])
def test_graph_diffusion_equals_products_with_dense_matrices(fused, steps, evaluate, random_graph, request):
    graph, x = random_graph(7, 12), np.random.default_rng(0).normal(size=(5, 7, steps, 3))
    dense = np.zeros((7, 7))
    dense[graph.source, graph.target] = graph.weight
    forward, reverse = (matrix / np.maximum(matrix.sum(0), 1e-9) for matrix in (dense.T, dense))

    def by_hand(x):
        powers = [np.eye(7), forward, forward @ forward, reverse, reverse @ reverse]
        return np.concatenate([np.einsum("vw,ewsf->evsf", power, x) for power in powers], -1)

    device = request.config.getoption("device")
    found = evaluate(lambda _: GraphDiffusion(graph, 7, hops=2), lambda layer, x: layer(x), [x], fused, device=device)
    assert_is_the_function(found, by_hand, [x])


def test_window_norm_and_its_way_back():
    x, y = np.random.default_rng(0).normal(5, 3, size=(4, 9)), np.random.default_rng(1).normal(size=(4, 2, 3))
    mean, deviation = x.mean(1, keepdims=True), x.std(1, keepdims=True)
    with running_on(DeviceSettings()):
        window = WindowNorm(stored(x))
        np.testing.assert_allclose(window.normalised.numpy(), (x - mean) / deviation, atol=1e-5)
        np.testing.assert_allclose(
            window.restore(stored(y)).numpy(), y * deviation[..., None] + mean[..., None], atol=1e-4
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: GraphDiffusion(None, 7), "needs a graph"),
        (lambda graph: GraphDiffusion(graph, 7)(stored(np.ones((2, 5, 1)))), "all_series"),
        (lambda graph: GRU(2, 3)(stored(np.ones((2, 5, 1)))), r"\[..., step, 2\]"),
        (lambda graph: WindowNorm(stored(np.ones((4, 9, 1)))).restore(stored(np.ones((4, 2)))), "the target alone"),
    ],
)
def test_a_wrong_shape_is_named(call, message, random_graph):
    with running_on(DeviceSettings()), pytest.raises(UserError, match=message):
        call(random_graph(7, 12))


@pytest.mark.parametrize("name", ["patchtst", "wavenet"])
def test_the_published_networks_use_public_names_alone(name):
    module = import_module(f"forecastlab.nn.networks.{name}")
    homes = {key: getattr(value, "__module__", getattr(value, "__name__", "")) for key, value in vars(module).items()}
    imported = {key for key, home in homes.items() if home.startswith("forecastlab") and home != module.__name__}
    assert imported and imported <= set(forecastlab.nn.__all__)
