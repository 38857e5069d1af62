import numpy as np
import pytest

from forecastlab.kernels.launching.memory import stored, write
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.norm import LayerNorm, rms_norm
from forecastlab.support.settings import DeviceSettings

RANDOM = np.random.default_rng(5)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("shape", "groups"), [((70, 32), None), ((3, 2, 5, 21), 3), ((4, 3), None)])
def test_fused_layer_norm_equals_plain(assert_fused_equals_plain, shape, groups):
    def build(random):
        layer = LayerNorm(shape[-1], 1e-3, groups=groups)
        for tensor in (layer.scale, layer.shift):
            write(tensor, random.normal(size=tensor.shape))
        return layer

    assert_fused_equals_plain(build, LayerNorm.__call__, [RANDOM.normal(2, size=shape)])


def test_fused_rms_norm_equals_plain(assert_fused_equals_plain):
    inputs = [RANDOM.normal(2, size=(2, 5, 19)), RANDOM.normal(size=19)]
    assert_fused_equals_plain(lambda _: None, lambda _, x, scale: rms_norm(x, scale, 0.1), inputs)


def test_norms_equal_numpy():
    x = RANDOM.normal(3, size=(5, 19))
    with running_on(DeviceSettings()):
        centred, scaled = LayerNorm(19, 0.1)(stored(x)).numpy(), rms_norm(stored(x), stored(x[0]), 0.1).numpy()
    np.testing.assert_allclose(centred, (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 0.1), atol=1e-5)
    np.testing.assert_allclose(scaled, x / np.sqrt((x**2).mean(1)[:, None] + 0.1) * x[0], atol=1e-5)
