"""Tracing is the cost here, so all variants are built at one tiny size, and each is traced once."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from forecastlab.cli.config import Composer
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.kernels.launching.memory import owned, read, write
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.base import Context, build_model
from forecastlab.models.neural.attentive import Attentive, Transformer
from forecastlab.models.training.batches import Examples
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.contract import Recipe
from forecastlab.models.training.step import TrainingStep
from forecastlab.nn.gates import Gate
from forecastlab.nn.members import members, parameters
from forecastlab.nn.traced import TracedFunction
from forecastlab.support.settings import DeviceSettings
from tests import attentive_reference as reference
from tests.helpers import spec_of

VARIANTS = ["cross", "hier", "cross_hier", "memory", "transformer", "small", "large"]
SHAPES = {"static": (2,), "history": (13, 2), "future": (3, 2)}
BARE = {"static": (0,), "history": (1, 1), "future": (1, 0)}
CPU = DeviceSettings(threads=1)


def drawn(shapes=SHAPES, seed=0):
    random = np.random.default_rng(seed)
    return {
        name: random.normal(size=(4, *shape)) for name, shape in (shapes | {"target": shapes["future"][:1]}).items()
    }


def built(model, shapes=SHAPES):
    """With every weight moved off its initial value, so that no zero bias hides a fault."""
    random = np.random.default_rng(0)
    network = model.build(shapes, None, None, None, random)
    for tensor in parameters(network).values():
        write(tensor, read(tensor) + random.normal(0, 0.05, tensor.shape))
    return network


@cache
def tiny(variant):
    return replace(build_model(Composer().settings([f"model=attentive_{variant}"])), embed_dim=8, heads=2)


@cache
def traced(model):
    """The network, and a function from a batch to its outputs and its gradients by name."""
    with running_on(CPU):
        network = built(model)
    named = parameters(network)

    def both(batch):
        outputs = network(batch)
        return [
            owned(tensor) for tensor in (outputs, *(outputs - batch["target"]).square().sum().gradient(*named.values()))
        ]

    replayed = TracedFunction(both, jit=True)

    def run(batch):
        with running_on(CPU):
            outputs, *gradients = map(read, replayed(batch))
        return outputs, dict(zip(named, gradients, strict=True))

    return network, run


def in_numpy(model, network, batch):
    return (reference.transformer if isinstance(model, Transformer) else reference.attentive)(network, batch)


@pytest.mark.parametrize("data", ["energy", "energy_published"])
@pytest.mark.parametrize(
    ("name", "count"),
    [("attentive_cross", 187_083), ("attentive_small", 116_267), ("attentive_memory", 204_907), ("mlp", 124_872)],
)
def test_sizes_are_the_published_ones(settings, data, name, count):
    resolved = settings(f"data={data}", f"model={name}")
    plan = spec_of(resolved)
    state = plan.model.prepare(plan.panel, plan.task, plan.context)
    feed = plan.model.feed(plan.panel, plan.task, state)
    with running_on(CPU):
        compiled = CompiledNetwork(plan.model, feed, plan.panel, plan.task, state, plan.context)
    assert sum(tensor.numel() for tensor in compiled.parameters.values()) == count


@pytest.mark.long
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_blocks_match_numpy(variant):
    network, run = traced(tiny(variant))
    np.testing.assert_allclose(run(drawn())[0], in_numpy(tiny(variant), network, drawn()), atol=2e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_parameter_gets_a_gradient(variant):
    network, run = traced(tiny(variant))
    gradients = run(drawn())[1]
    for path, gate in members(network, Gate):  # its one tensor holds several maps for each channel
        for channel, rows in enumerate(gradients.pop(f"{path}.weight")):
            for name, part in reference.gate_parts(gate, rows).items():
                gradients[f"{path}.{channel}.{name}"] = part[:-1] if len(part) > 1 else part
                gradients[f"{path}.{channel}.{name}.bias"] = part[-1]
    for name, gradient in gradients.items():
        if not name.endswith("key.bias"):  # it shifts all of a softmax's scores alike
            assert abs(gradient).max() > 1e-6, name


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("changed", ["history", "future", "static"])
def test_the_output_follows_each_input(variant, changed):
    _, run = traced(tiny(variant))
    batch = drawn()
    assert abs(run(batch)[0] - run(batch | {changed: drawn(seed=1)[changed]})[0]).max(axis=1).min() > 1e-4


def test_the_memory_starts_with_rows_that_differ():
    with running_on(CPU):
        table = read(tiny("memory").build(SHAPES, None, None, None, np.random.default_rng(0)).memory.table)
    assert np.linalg.matrix_rank(table) == 32


@pytest.mark.parametrize("step", range(3))
def test_a_target_changes_only_the_transformers_later_outputs(step):
    _, run = traced(tiny("transformer"))
    batch = drawn()
    before = run(batch)[0]
    batch["target"][:, step] += 1
    after = run(batch)[0]
    np.testing.assert_array_equal(after[:, : step + 1], before[:, : step + 1])
    assert (after != before)[:, step + 1 :].all()


@pytest.mark.parametrize("model", [Attentive(8, 2, stages=("cross", "hier", "memory")), Transformer(8, 2)])
def test_no_covariates_and_windows_of_one_row(model):
    batch = drawn(BARE)
    with running_on(CPU):
        network = built(model, BARE)
        found = read(TracedFunction(lambda tensors: [owned(network(tensors))], jit=True)(batch)[0])
    np.testing.assert_allclose(found, in_numpy(model, network, batch), atol=2e-5)


def engine_on_noise(model):
    random = np.random.default_rng(0)
    past, future = ({name: random.normal(size=(60, 2)) for name in names} for names in ("p", "fg"))
    static = {name: random.normal(size=2) for name in "st"}
    panel = Panel(random.normal(size=(60, 2)), ("a", "b"), past=past, future=future, static=static)
    task, context = Task(13, 3, 1, 40, 50, 60), Context(device=CPU)
    state = model.prepare(panel, task, context)
    feed = model.feed(panel, task, state)
    return CompiledNetwork(model, feed, panel, task, state, context), feed, Examples(panel, task, False)


def test_the_transformer_forecasts_from_its_own_outputs():
    with running_on(CPU):
        compiled, *_ = engine_on_noise(tiny("transformer"))
        for seed in (0, 1):  # the second batch is a replay, which must start afresh
            batch = drawn(seed=seed)
            forecast = read(compiled.forward({name: batch[name] for name in SHAPES})[0])
            np.testing.assert_allclose(
                forecast, reference.transformer(compiled.network, batch | {"target": forecast}), atol=2e-5
            )


@pytest.mark.long
def test_dropout_draws_a_mask_at_each_replayed_step_and_none_in_forecasts():
    random, batch = np.random.default_rng(0), drawn()
    with running_on(CPU, training=True):
        compiled, feed, examples = engine_on_noise(tiny("cross"))
        take_step = TrainingStep(compiled, feed, examples, Recipe(batch_size=4), Context())
        losses = [take_step(np.arange(4), step, 0.0, random) for step in range(1, 5)]  # no weight moves
    assert len(set(losses)) == 4
    with running_on(CPU):
        forecast = read(compiled.forward({name: batch[name] for name in SHAPES})[0])
    np.testing.assert_allclose(forecast, reference.attentive(compiled.network, batch), atol=2e-5)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=attentive_transformer", "model.heads=5"], "cannot divide model.embed_dim=48"),
        (["model=attentive_cross", "model.stages=[memory]"], "reads the history"),
        (["model=attentive_cross", "model.dropout=1"], "model.dropout"),
    ],
)
def test_bad_settings_are_named(settings, overrides, message):
    with pytest.raises(UserError, match=message):
        build_model(settings(*overrides))
