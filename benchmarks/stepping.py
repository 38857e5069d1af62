"""Single training steps of a configured network, for the benchmarks that time or compare them."""

import time
from contextlib import contextmanager

import numpy as np

from forecastlab.cli.config import Composer
from forecastlab.core.spec import RunSpec, data_source
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.base import State
from forecastlab.models.training.batches import Examples
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.step import TrainingStep


@contextmanager
def training(*overrides, target=None):
    """Yields the plan, the initial weights, and a function that takes the next step and returns its loss.

    `target` is the import path of a network that has no file of settings. The function's `forecast` takes origins.
    """
    settings = Composer().settings(list(overrides))
    if target:
        settings["model"] = {"_target_": target, "name": "own"}
    plan = RunSpec.of(settings, data_source(settings["data"]).load())
    model, task, context, panel = plan.model, plan.task, plan.context, plan.task.visible(plan.panel)
    state = model.prepare(panel, task, context)
    feed, examples = model.feed(panel, task, state), Examples(panel, task, model.all_series)
    recipe = model.recipe(panel, task, len(examples)).overridden(context)
    batches = np.split(np.arange(len(examples)), range(recipe.batch_size, len(examples), recipe.batch_size))
    state = State(state.arrays, state.facts | {"recipe": vars(recipe)})
    random, taken = np.random.default_rng(0), 0

    def step():
        nonlocal taken
        taken += 1
        return take_step(batches[(taken - 1) % len(batches)], taken, recipe.lr, random)

    def forecast(origins):
        with running_on(context.device):
            return compiled.forecast(feed, origins, context).mean

    step.forecast = forecast
    with running_on(context.device, training=True):
        compiled = CompiledNetwork(model, feed, panel, task, state, context)
        take_step = TrainingStep(compiled, feed, examples, recipe, context)
        yield plan, compiled.weights(), step


def median_seconds(step, repeats=10):
    """Of whole steps after two to warm up: gathering the batch, forward, backward and the update."""
    times = []
    for _ in range(2 + repeats):
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    return float(np.median(times[2:]))
