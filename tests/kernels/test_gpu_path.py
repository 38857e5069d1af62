"""What can be checked of the GPU path without a GPU. tinygrad's NULL device renders kernels and runs none."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
import tinygrad
from tinygrad.device import Compiler
from tinygrad.helpers import Target
from tinygrad.renderer import Renderer
from tinygrad.renderer.cstyle import CUDARenderer, MetalRenderer
from tinygrad.runtime.ops_null import NullAllocator, NullDevice, NullGraph, NullProgram
from tinygrad.uop.ops import Ops

from forecastlab import UserError
from forecastlab.core.spec import RunSpec
from forecastlab.kernels.runtime import device
from forecastlab.models.base import State
from forecastlab.models.training.batches import Examples
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.step import TrainingStep
from forecastlab.support.settings import DeviceSettings
from tests.models.test_conformance import PANEL

# Every class of network, with all its kinds of layers, and each once.
NETWORKS = {
    "diffusion_road": [],
    "mlp": [],
    "lstm": [],
    "dense": [],
    "seasonal_mixer": [],
    "attentive_cross": ["model.stages=[cross,hier,memory]", "model.embed_dim=4", "model.heads=1"],
    "attentive_transformer": ["model.embed_dim=4", "model.heads=1"],
    "patchtst": ["model.layers=1"],
    "graph_wavenet": ["model.hops=1", "model.hidden=4"],
}


@contextmanager
def on_null_device(monkeypatch, kind):
    renderer = kind.__new__(kind)  # its own __init__ loads the vendor's compiler
    Renderer.__init__(renderer, Target("NULL", arch="sm_80"))
    renderer.compiler = Compiler()
    monkeypatch.setattr(NullDevice, "renderer", renderer)
    monkeypatch.setattr(NullAllocator, "_copyout", lambda _, memory, source: np.asarray(memory).fill(0))
    monkeypatch.setattr(device, "find_device", lambda _: "NULL")
    # Unrolling and tiling change no parameter, and would take most of the time.
    with device.running_on(DeviceSettings(), training=True), tinygrad.Context(NOOPT=1):
        yield


@pytest.mark.first_case_in_ci
@pytest.mark.slow
@pytest.mark.parametrize("renderer", [CUDARenderer, MetalRenderer])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_kernel_of_a_training_step_has_a_parameter_for_each_buffer(name, renderer, composer, monkeypatch):
    graphs = []
    monkeypatch.setattr(NullGraph, "__call__", lambda graph, *_, **__: graphs.append(graph))
    spec = RunSpec.of(composer.settings([f"model={name}", "task.horizon=2", "task.lookback=2", *NETWORKS[name]]), PANEL)
    model, task, context = spec.model, spec.task, spec.context
    state, examples = model.prepare(PANEL, task, context), Examples(PANEL, task, model.all_series)
    recipe, feed = model.recipe(PANEL, task, len(examples)), model.feed(PANEL, task, state)
    with on_null_device(monkeypatch, renderer):
        compiled = CompiledNetwork(
            model, feed, PANEL, task, State(state.arrays, state.facts | {"recipe": vars(recipe)}), context
        )
        step = TrainingStep(compiled, feed, examples, recipe, context)
        for number in (1, 2):
            step(np.arange(min(recipe.batch_size, len(examples))), number, 0.1, np.random.default_rng(0))

    kernels = [
        (program, buffers) for graph in graphs for _, program, buffers, _ in graph.calls if program.op is Ops.PROGRAM
    ]
    assert len(kernels) > 10
    for program, buffers in kernels:  # a graph launch passes all of them, in order
        source = program.src[2].arg
        assert renderer.kernel_typedef[:10] in source
        assert [int(slot) for slot in re.findall(r"\* ?data(\d+)_\w*[,)]", source)] == list(range(len(buffers))), source


@pytest.fixture
def refusing_gpu(monkeypatch):
    """It opens, and then loads no kernel."""

    def refuse(*_):
        raise RuntimeError("module load failed with status code 222: CUDA_ERROR_UNSUPPORTED_PTX_VERSION")

    monkeypatch.setitem(device._BACK_ENDS, "cuda", "NULL")
    monkeypatch.setattr(NullProgram, "__init__", refuse)
    assert tinygrad.Device["NULL"]


def test_auto_falls_back_where_the_gpu_loads_no_kernel(refusing_gpu, monkeypatch):
    monkeypatch.setattr(device, "_AUTO", ("cuda", "cpu"))
    assert device.find_device(DeviceSettings("auto")) == "CPU"
    with pytest.raises(UserError, match="UNSUPPORTED_PTX_VERSION"):
        device.find_device(DeviceSettings("cuda"))
