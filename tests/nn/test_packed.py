import numpy as np
import pytest
from scipy.special import softmax
from tinygrad.runtime.support.compiler_cpu import ClangCompiler
from tinygrad.runtime.support.elf import jit_loader

from forecastlab.kernels.launching import launch
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.packed import packed
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.pretrained.packed import Projection, TokenSets, attend_within
from forecastlab.nn.traced import TracedFunction
from forecastlab.support.settings import DeviceSettings


def assert_projection_equals_numpy(fused=True, threads=1, eps=None, sparse=False):
    """The rows fill more than one block, and neither they, the inputs nor the outputs fill their last tile."""
    random, rows, used, inputs, outputs = np.random.default_rng(0), 512, 401, 301, 135
    x, residual = random.normal(size=(rows, inputs)), random.normal(size=(rows, outputs))
    weight, bias = random.normal(size=(outputs, inputs)), random.normal(size=outputs)
    x *= 10 ** random.uniform(-2, 4, (rows, 1)) * (random.random(x.shape) < 0.3)
    weight *= 10 ** random.uniform(-2, 2, (outputs, 1))
    x[5], weight[7], x[used:] = 0, 0, np.nan
    with running_on(DeviceSettings(fused=fused, threads=threads)):
        layer = Projection(weight, bias, eps=eps, relu=True, sparse=sparse)
        traced = TracedFunction(lambda batch: [layer(batch["x"], batch["count"], batch["residual"])], jit=True)
        traced({"x": np.ones_like(x), "count": np.array([3]), "residual": residual})
        got = traced({"x": x, "count": np.array([used]), "residual": residual})[0].numpy()
    if eps:
        x = x / np.sqrt(np.square(x).mean(axis=1, keepdims=True) + eps)
    wanted = np.maximum(x @ weight.T + bias, 0) + residual
    size = 1 + np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1))
    assert (abs(got - wanted) / size)[:used].max() < 1e-6


def assert_attention_equals_numpy(fused=True, size=8):
    random, rows, heads = np.random.default_rng(0), 128, 2
    labels = random.permutation(np.repeat([7, 2, 40, 3, 9], [1, 31, 16, 19, 3]))
    qkv, bias = random.normal(size=(rows, 3, heads, size)), random.normal(size=rows)
    angles = random.uniform(0, 6, (rows, size // 2))
    with running_on(DeviceSettings(fused=fused, threads=1)):
        batch = {name: stored(values) for name, values in TokenSets.arrays("sets", labels, rows).items()}
        turns, sets = stored(np.hstack([np.cos(angles), np.sin(angles)])), TokenSets.of("sets", batch, 32)
        got = attend_within(stored(qkv.reshape(rows, -1)), heads, sets, turns, stored(bias)).numpy()
    # A head's halves are the real and imaginary parts of numbers that each position turns.
    turned = (qkv[..., : size // 2] + 1j * qkv[..., size // 2 :]) * np.exp(1j * angles)[:, None, None]
    for token, label in enumerate(labels):
        keys = np.flatnonzero(labels == label)
        scores = (turned[token, 0] * turned[keys, 1].conj()).real.sum(axis=-1) + bias[keys, None]
        wanted = (softmax(scores, axis=0)[..., None] * qkv[keys, 2]).sum(axis=0)
        np.testing.assert_allclose(got[token], wanted.ravel(), atol=1e-4)


@pytest.mark.parametrize("paired", ["0", "1"])
@pytest.mark.parametrize("eps", [None, 1e-3])
def test_both_forms_of_the_dense_kernel(monkeypatch, paired, eps):
    monkeypatch.setattr(packed, "_PAIRED", paired)
    assert_projection_equals_numpy(threads=2, eps=eps)


def test_the_sparse_kernel():
    assert_projection_equals_numpy(threads=2, sparse=True)


def test_the_plain_projection():
    assert_projection_equals_numpy(fused=False, eps=1e-3)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("fused", "size"), [(True, 6), (True, 32), (False, 6)])
def test_tokens_attend_within_their_set(fused, size):
    assert_attention_equals_numpy(fused, size)


@pytest.mark.long
def test_the_kernels_suit_other_cpus(monkeypatch):
    source, sources = launch._source, {}

    def with_narrow_vectors(name, *arguments):
        sources[name] = source(name, *arguments)
        return f"#undef __AVX512F__\n#undef __AVX__\n{sources[name]}"

    monkeypatch.setattr(launch, "_source", with_narrow_vectors)
    assert_projection_equals_numpy()
    assert_projection_equals_numpy(sparse=True)
    assert_attention_equals_numpy(size=64)
    assert len(sources) == 3
    for cpu in ("x86_64,x86-64", "x86_64,haswell", "arm64,generic"):
        for text in sources.values():
            built = ClangCompiler(cpu.split(",")).compile(f"#define THREADED 1\n{text}")
            assert jit_loader(built)  # it raises at a symbol that is not in the file
