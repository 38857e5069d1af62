"""tinygrad's own layers and operations give the same inside a fit, where they reach our kernels and plain loops."""

import numpy as np
import pytest
from tinygrad import Tensor, dtypes, nn

from forecastlab.kernels.compiling import programs
from forecastlab.kernels.launching import launch
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.randomness import InitialValues, Noise
from forecastlab.kernels.runtime.routing import routed_to_kernels
from forecastlab.nn.members import buffers, parameters
from forecastlab.support.settings import DeviceSettings


def heads(x):
    return x.unflatten(2, (2, -1)).transpose(1, 2)


def attention(**options):
    return lambda: lambda x: heads(x).scaled_dot_product_attention(heads(x * 0.5), heads(x), **options)


class Transposed:
    def __init__(self, layer):
        self.layer = layer

    def __call__(self, x):
        return self.layer(x.transpose(1, 2))


# The layer, which is given [3, 10, 12], and the kernel that it must reach.
LAYERS = {
    "linear": (lambda: nn.Linear(12, 5), "contraction"),
    "convolution": (lambda: nn.Conv1d(10, 4, 3, stride=2, padding=2, dilation=2, groups=2), "contraction"),
    "einsum": (lambda: lambda x: Tensor.einsum("bij,cij->cb", x, x * 2), "contraction"),
    "pooling": (lambda: lambda x: x.max_pool2d((3,), stride=2, padding=1), "contraction"),
    "layer norm": (lambda: nn.LayerNorm((10, 12)), "norm_forward"),
    "group norm": (lambda: nn.GroupNorm(2, 10), "norm_forward"),
    "batch norm": (lambda: nn.BatchNorm(10), "batch_norm_forward"),
    "batch norm of the last axis": (lambda: Transposed(nn.BatchNorm(12, affine=False)), "batch_norm_forward"),
    "causal attention": (attention(is_causal=True), "attention_forward"),
    "masked attention": (lambda: attention(attn_mask=stored(np.eye(10)) < 1)(), "contraction"),
}


def evaluated(build, fused, shape=(3, 10, 12)):
    """The output, the gradients and the buffers. Unfused, all of it is tinygrad's."""
    random = np.random.default_rng(0)
    with running_on(DeviceSettings(fused=fused), training=True):
        with InitialValues(0).in_use():
            layer = build()
        for tensor in parameters(layer).values():
            tensor.replace(stored(random.normal(size=tensor.shape)))
        x = stored(random.normal(size=shape))
        with routed_to_kernels():
            y = layer(x)
        results = [y, *y.gradient(x, *parameters(layer).values(), gradient=stored(random.normal(size=y.shape)))]
        results = [tensor.clone() for tensor in (*results, *buffers(layer).values())]
        Tensor.realize(*results)
        return [tensor.numpy() for tensor in results]


def assert_equals_tinygrad(build, **options):
    for ours, theirs in zip(evaluated(build, True, **options), evaluated(build, False, **options), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5 * max(1, abs(theirs).max()))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_reaches_its_kernel_and_equals_tinygrad(name, monkeypatch):
    build, kernel = LAYERS[name]
    launched, source = [], launch._source
    monkeypatch.setattr(launch, "_source", lambda name, *rest: launched.append(name) or source(name, *rest))
    assert_equals_tinygrad(build)
    assert kernel in launched


OPERATIONS = {
    "padding": lambda x: (x.pad((2, 1, 0, 3), value=1.5)[:, 1:] * 3).tanh(),
    "joining": lambda x: x.chunk(2, 1)[0].cat(x.chunk(2, 1)[1].exp(), dim=2).cat(x[:, :10, :3], dim=2),
    "sums": lambda x: x.sum((0, 1)) + x.max(1).mean(0) + x.softmax(2)[0, 0] + x[:, :2].prod(1).sum(0),
    "integers": lambda x: x[:, stored(np.array([3, -1, 3]))] * ((Tensor.arange(30) - 9) // 4 % 3) + x.sum() * 1e-3,
    "logarithms": lambda x: x.softplus() + (x > 0).where(x.abs().sqrt(), -x).flip(2),
}


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("name", OPERATIONS)
def test_plain_loops_equal_tinygrads_kernels(name, monkeypatch):
    written, as_loops = [], programs.as_loops
    monkeypatch.setattr(programs, "stored_program", lambda key: None)
    monkeypatch.setattr(programs, "as_loops", lambda kernel: written.append(as_loops(kernel)) or written[-1])
    assert_equals_tinygrad(lambda: OPERATIONS[name], shape=(9, 20, 30))
    assert written and all(program.src[0].arg.name == "loops" for program in written)


class Stack:
    def __init__(self):
        self.layers = [nn.Conv1d(10, 4, 3), nn.BatchNorm(4)]

    def __call__(self, x):
        return x.sequential(self.layers)


def test_a_bias_that_a_batch_norm_cancels_gets_no_gradient_at_all():
    _, _, dweight, dbias, *_ = evaluated(Stack, fused=True)
    assert dweight.all() and not dbias.any()


def test_a_type_that_the_loops_lack_is_left_to_tinygrad():
    with running_on(DeviceSettings()), routed_to_kernels():
        x = stored(np.arange(6.0).reshape(2, 3)).cast(dtypes.float64)
        assert (x @ x.T).tolist() == [[5, 14], [14, 50]]


def test_tinygrad_is_as_it_was_afterwards_even_after_an_error():
    before = [dict(vars(owner)) for owner in (Tensor, nn.BatchNorm, nn.LayerNorm)]
    with pytest.raises(RuntimeError, match="cannot dot"), running_on(DeviceSettings()), routed_to_kernels():
        stored(np.ones((2, 3))) @ stored(np.ones((2, 3)))
    assert [dict(vars(owner)) for owner in (Tensor, nn.BatchNorm, nn.LayerNorm)] == before


def test_gelu_has_a_finite_gradient_far_below_zero():
    with running_on(DeviceSettings()), routed_to_kernels():
        x = stored(np.array([-500.0, -11, 0, 500]))
        np.testing.assert_allclose(x.gelu().sum().gradient(x)[0].numpy(), [0, 0, 0.5, 1], atol=1e-6)


def test_initial_values_are_those_that_tinygrad_draws():
    def drawn():
        return [Tensor.uniform(3, 5, low=-0.3, high=0.7).numpy(), Tensor.rand(3, 5).numpy()]

    with running_on(DeviceSettings()):
        Tensor.manual_seed(7)
        theirs = drawn()
        with InitialValues(7).in_use():
            np.testing.assert_allclose(drawn(), theirs, atol=1e-7)


def test_dropout_keeps_its_share_and_two_masks_are_unrelated():
    with running_on(DeviceSettings(), training=True), Noise().in_use():
        first, second = (stored(np.ones(40_000)).dropout(0.25).numpy() for _ in range(2))
    assert set(first.round(4)) == {0, np.float32(1.3333)} and abs(first.mean() - 1) < 0.015
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02 and abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02
