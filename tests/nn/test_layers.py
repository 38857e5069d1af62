import numpy as np
import pytest
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import constant, owned, read, stored
from forecastlab.kernels.products import dense
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.nn.layers import Dropout, Embedding, FullyConnected
from forecastlab.nn.members import parameters
from forecastlab.support.settings import DeviceSettings

RANDOM = np.random.default_rng(7)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("shape", "outputs", "options"),
    [
        ((1, 1), 1, {}),
        ((3, 7, 5), 19, {"relu": True}),
        ((205, 300), 70, {"relu": True}),
        ((270, 33), 128, {"bias": False}),
        ((3, 2, 9, 17), 6, {"groups": 3, "relu": True}),
    ],
)
def test_both_dense_kernels_equal_plain(evaluate, assert_fused_equals_plain, monkeypatch, shape, outputs, options):
    def build(random):
        return FullyConnected(shape[-1], outputs, random, **options)

    case = build, FullyConnected.__call__, [RANDOM.normal(size=shape)]
    assert_fused_equals_plain(*case)
    of_any_size = evaluate(*case)
    monkeypatch.setattr(dense, "_MOST_SMALL_WORK", 0)
    for got, wanted in zip(of_any_size, evaluate(*case), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_dense_equals_numpy():
    x = RANDOM.normal(size=(37, 21))
    with running_on(DeviceSettings()):
        layer = FullyConnected(21, 67, RANDOM, relu=True)
        wanted = np.maximum(x @ read(layer.weight) + read(layer.bias), 0)
        np.testing.assert_allclose(layer(stored(x)).numpy(), wanted, atol=1e-5)


def test_dense_of_no_inputs_is_its_bias():
    with running_on(DeviceSettings()):
        layer = FullyConnected(0, 3, RANDOM)
        np.testing.assert_array_equal(layer(stored(np.zeros((2, 0)))).numpy(), [read(layer.bias)] * 2)


def test_embedding_picks_rows():
    with running_on(DeviceSettings()):
        layer = Embedding(5, 3, RANDOM)
        np.testing.assert_array_equal(layer(stored(np.array([4, 0, 4]))).numpy(), read(layer.weight)[[4, 0, 4]])


def test_parameters_leave_out_constants_and_repeats():
    with running_on(DeviceSettings()):
        shared = FullyConnected(2, 2, RANDOM, bias=False)
        found = parameters({"a": [shared, shared], "b": constant(np.ones(3)), "c": Dropout(0.5)})
    assert list(found.values()) == [shared.weight]


def test_dropout_draws_a_new_mask_at_each_replay_and_none_in_forecasts():
    with running_on(DeviceSettings(), training=True):
        layer, ones = Dropout(0.3), stored(np.ones((100, 200)))
        step = Replay(lambda: [owned(layer(ones))], jit=True)
        masks = []
        for _ in range(4):
            layer.redraw(RANDOM)
            masks.append(read(step()[0]).ravel())
    np.testing.assert_allclose(np.unique(masks), [0, 1 / 0.7], rtol=1e-6)
    np.testing.assert_allclose(np.mean(masks, axis=1), 1, atol=0.02)
    shifted = [np.roll(masks[0], 1), np.roll(masks[0], 200)]
    assert abs(np.corrcoef(masks + shifted) - np.eye(6)).max() < 0.03
    with running_on(DeviceSettings()):
        assert isinstance(ones, Tensor) and layer(ones) is ones
