import numpy as np
import pytest

from forecastlab.kernels.launching.memory import read, write
from forecastlab.nn.gates import Gate


@pytest.mark.long
@pytest.mark.parametrize(
    ("rows", "width", "channels", "dropout"), [(150, 19, 3, 0.3), (5, 2, 1, 0.0), (70, 19, None, 0.3)]
)
def test_the_fused_gate_equals_the_plain_one(assert_fused_equals_plain, rows, width, channels, dropout):
    def build(random):
        gate = Gate(width, dropout, random, channels)
        write(gate.weight, read(gate.weight) + random.normal(0, 0.2, gate.weight.shape))
        gate.dropout.redraw(random)
        return gate

    x = np.random.default_rng(2).normal(size=(rows, channels or width))
    assert_fused_equals_plain(build, lambda gate, x: gate(x), [x], differentiable=0 if channels else None)
