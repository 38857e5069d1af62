import numpy as np
import pytest

from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.attention import attend
from forecastlab.support.settings import DeviceSettings

RANDOM = np.random.default_rng(3)


def inputs(batch, queries, keys, width):
    return [RANDOM.normal(size=(batch, length, width)) for length in (queries, keys, keys)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("shape", "heads", "causal"), [((3, 8, 10, 64), 2, False), ((2, 19, 21, 15), 3, True), ((2, 1, 300, 4), 1, False)]
)
def test_fused_attention_equals_plain(assert_fused_equals_plain, shape, heads, causal):
    assert_fused_equals_plain(lambda _: None, lambda _, *qkv: attend(*qkv, heads, causal=causal), inputs(*shape))


def test_one_tensor_can_be_queries_keys_and_values(assert_fused_equals_plain):
    assert_fused_equals_plain(lambda _: None, lambda _, x: attend(x, x, x, 2), inputs(2, 5, 5, 6)[:1])


@pytest.mark.parametrize("fused", [True, False])
def test_attention_equals_a_loop(fused):
    q, k, v = inputs(2, 9, 11, 6)
    bias, present = RANDOM.normal(size=(2, 11, 9)), RANDOM.random((2, 11)) < 0.7
    present[:, 0] = True
    v[~present] = 1e20  # any weight at all would show
    wanted = np.empty_like(q)
    for example, query, head in np.ndindex(2, 9, 2):
        part, seen = slice(3 * head, 3 * head + 3), np.flatnonzero(present[example, : query + 3])
        weights = np.exp(0.7 * k[example, seen, part] @ q[example, query, part] + bias[head, seen, query])
        wanted[example, query, part] = weights @ v[example, seen, part] / weights.sum()
    with running_on(DeviceSettings(fused=fused)):
        got = attend(*map(stored, (q, k, v)), 2, causal=True, scale=0.7, bias=stored(bias), present=stored(present))
        np.testing.assert_allclose(got.numpy(), wanted, atol=1e-5)
