"""Every kernel must build and link for CPUs other than this one, and be right at their vector widths."""

import platform

import numpy as np
import pytest
from tinygrad.runtime.support.compiler_cpu import ClangCompiler
from tinygrad.runtime.support.elf import jit_loader

from forecastlab.data.graphs.graph import Graph
from forecastlab.kernels.compiling.compiler import prepare_compiler
from forecastlab.kernels.launching import launch
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.norms.batch_norm import batch_norm
from forecastlab.kernels.products import dense as dense_kernels
from forecastlab.kernels.products.products import convolve
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.graph import Diffuser
from forecastlab.nn.layers import FullyConnected
from forecastlab.nn.members import parameters
from forecastlab.nn.recurrent import DiffusionGru, LstmLayer, gru_states
from forecastlab.support.settings import DeviceSettings


def gradients():
    """Of one computation that passes through the recurrent and dense kernels, and those of users' layers."""
    random = np.random.default_rng(0)
    graph = Graph(np.array([0, 1, 1]), np.array([1, 2, 4]))
    layers = gru, lstm, dense = (
        DiffusionGru(1, 1, 17, random),
        LstmLayer(17, 5, random),
        FullyConnected(5, 70, random, relu=True),
    )
    x, shared = stored(random.normal(size=(19, 5, 2, 1))), stored(random.normal(size=(19, 2, 1)))
    filters, mixing, bias = (stored(random.normal(size=shape) / 9) for shape in ((21, 5, 3), (5, 15), (15,)))
    states = gru(x, shared, Diffuser(graph, 5))
    convolved = convolve(Diffuser(graph, 5)(states.transpose(0, 1))[0].transpose(0, 1), filters, 1, (1,), (2,), None)
    normalised = batch_norm(convolved.pad((0, 2)), stored(np.ones(21)), stored(np.zeros(21)), 1e-5)[0]
    loss = dense(lstm(states)).square().sum() + gru_states(normalised, mixing, bias).square().sum()
    return loss.gradient(*parameters(layers).values(), filters, mixing)


def values(tensors):
    tensors[0].realize(*tensors[1:])
    return np.concatenate([tensor.numpy().ravel() for tensor in tensors])


@pytest.fixture
def sources(monkeypatch):
    seen, program = {}, launch._program

    def record(name, source, threaded, *buffers):
        seen[name] = f"#define THREADED 1\n{source}"
        return program(name, source, threaded, *buffers)

    monkeypatch.setattr(launch, "_program", record)
    with running_on(DeviceSettings(), training=True):
        gradients()
        monkeypatch.setattr(dense_kernels, "_MOST_SMALL_WORK", 0)
        gradients()
    return seen


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("cpu", ["x86_64,x86-64", "x86_64,skylake-avx512", "arm64,generic"])
def test_kernels_build_and_need_no_library(sources, cpu):
    prepare_compiler()
    assert len(sources) == 14
    for source in sources.values():
        built = ClangCompiler(cpu.split(",")).compile(source)
        assert jit_loader(built)  # it raises at a symbol that is not in the file


@pytest.mark.long
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it overrides the macros of x86")
def test_other_vector_widths_give_the_same_gradients(monkeypatch):
    source = launch._source
    with running_on(DeviceSettings(), training=True):
        native = values(gradients())
        for macros in ("#undef __AVX512F__\n#undef __AVX__\n", "#define __AVX512F__ 1\n"):
            monkeypatch.setattr(launch, "_source", lambda *arguments, macros=macros: macros + source(*arguments))
            np.testing.assert_allclose(values(gradients()), native, rtol=1e-3, atol=1e-4)
