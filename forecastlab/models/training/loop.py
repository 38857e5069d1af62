"""The one training loop: epochs, validation, early stopping, and a checkpoint to resume from."""

import json
import logging
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from tqdm import tqdm

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, Unsuitable
from forecastlab.evaluation.backtest import Backtest
from forecastlab.kernels.device import running_on
from forecastlab.kernels.memory import read, write
from forecastlab.models.base import Context, State
from forecastlab.models.neural.network import Network, Recipe
from forecastlab.models.training.compiled import Engine, NetworkForecaster
from forecastlab.models.training.step import Examples, Learner

log = logging.getLogger(__name__)
_FINAL_RATE = 0.02  # of the first, where it decays
_VALIDATED_PER_TRAINED = 2  # examples; forecasting them takes about as long as an epoch
_FEWEST_VALIDATION_ORIGINS = 128
_AVERAGED_STEPS = 16  # of an epoch


@dataclass
class TrainingHistory:
    """With the weights and the optimizer's moments, all that the next epoch needs."""

    curve: list[dict[str, float]] = field(default_factory=list)
    best: Columns = field(default_factory=dict)  # the weights that scored best

    @property
    def epoch(self) -> int:
        return len(self.curve) - 1

    @property
    def validated(self) -> list[dict[str, float]]:
        return [point for point in self.curve if "validation" in point]

    @property
    def best_epoch(self) -> int:
        """The earliest of the best; the last, where nothing is validated."""
        return (
            int(min(self.validated, key=lambda point: point["validation"])["epoch"]) if self.validated else self.epoch
        )

    def stalled(self, patience: int) -> bool:
        return 0 < patience <= sum(point["epoch"] > self.best_epoch for point in self.validated)


def train(model: Network, panel: Panel, task: Task, context: Context) -> NetworkForecaster:
    state = model.prepare(panel, task, context)
    feed, examples = model.feed(panel, task, state), Examples(panel, task, model.all_series)
    if not len(examples):
        raise Unsuitable("The training rows hold no observed target.", "Raise task.train_end, or use a baseline.")
    recipe = model.recipe(panel, task, len(examples)).overridden(context)
    batch_size = min(recipe.batch_size, len(examples))
    steps = min(math.ceil(len(examples) / batch_size), recipe.steps_per_epoch or len(examples))
    origins = _validation_origins(panel, task, steps * batch_size / (1 if model.all_series else panel.series))
    backtest = Backtest(panel, task)
    last_epoch = recipe.epochs
    if context.chosen is not None and not len(origins):  # a refit trains as long as validation chose
        recipe = Recipe(**context.chosen.facts["recipe"])
        last_epoch = context.chosen.facts["epoch"]

    def validate() -> dict[str, float]:
        if not len(origins):
            return {}
        with running_on(context.device):
            score = backtest.score("validation", origins, engine.forecast(feed, origins))
        return {"validation": score} if math.isfinite(score) else {}

    def run_epoch(epoch: int) -> tuple[float, Columns]:
        """Its mean loss, and the weights that stand for it."""
        random = np.random.default_rng([context.seed, epoch])  # so a resumed fit needs no stored random state
        order = _order(len(examples), steps * batch_size, epoch, random if context.trainer.shuffle else None)
        total, summed = 0.0, dict[str, np.ndarray]()
        sampled = range(steps - 1, -1, -math.ceil(steps / _AVERAGED_STEPS) if recipe.averaged else -steps)
        for index in range(steps):
            chosen, step = order[index * batch_size : (index + 1) * batch_size], (epoch - 1) * steps + index
            total += len(chosen) * learner.step(chosen, step + 1, _rate(recipe, step / (recipe.epochs * steps)), random)
            bar.update()
            if not math.isfinite(total):
                raise Diverged(f"The training loss is not finite in epoch {epoch}.", "Lower optimizer.lr.")
            if index in sampled:
                summed = {name: values + summed.get(name, 0) for name, values in engine.weights().items()}
        return total / len(order), {name: values / len(sampled) for name, values in summed.items()}

    with running_on(context.device, training=True):
        engine = Engine(model, feed, panel, task, state, context)
        learner = Learner(engine, feed, examples, batch_size, context)
        progress = _resume(context.checkpoint, learner) or TrainingHistory(
            [{"epoch": 0} | validate()], engine.weights()
        )
        done, total = progress.epoch * steps, last_epoch * steps
        with tqdm(desc="training", initial=done, total=total, leave=False, disable=not context.progress) as bar:
            while progress.epoch < last_epoch and not progress.stalled(recipe.patience):
                epoch, started = progress.epoch + 1, time.perf_counter()
                loss, weights = run_epoch(epoch)
                point = {"epoch": epoch, "train_loss": loss}
                if epoch % context.trainer.validate_every == 0 or epoch == last_epoch:
                    latest = engine.weights()
                    engine.restore(weights)
                    point |= validate()
                    engine.restore(latest)
                progress.curve.append(point)
                if progress.best_epoch == epoch:
                    progress.best = weights
                _keep(context.checkpoint, learner, progress)
                line = ", ".join(f"{name} {value:.5g}" for name, value in point.items())
                bar.set_postfix_str(line)
                level = logging.DEBUG if context.progress else logging.INFO
                log.log(level, "%s (%.1f s)", line, time.perf_counter() - started)
        engine.restore(progress.best)

    facts = state.facts | {"epoch": progress.best_epoch, "recipe": vars(recipe)}
    forecaster = NetworkForecaster(model, State(state.arrays | progress.best, facts), task, context, engine)
    forecaster.curve = tuple(progress.curve)
    forecaster.compile_seconds = learner.compile_seconds + engine.forward.compile_seconds
    if progress.best_epoch == 0 and progress.validated:
        forecaster.warnings = ("Training never improved the validation score, so the initial weights are kept.",)
    return forecaster


def _validation_origins(panel: Panel, task: Task, origins_per_epoch: float) -> np.ndarray:
    """All of them, unless that would outweigh the training; then the same random ones for every seed."""
    origins = task.origins(panel, "validation") if task.backtested else np.zeros(0, int)
    count = max(_FEWEST_VALIDATION_ORIGINS, int(_VALIDATED_PER_TRAINED * origins_per_epoch))
    return np.sort(np.random.default_rng(0).permutation(origins)[:count])


def _order(examples: int, count: int, epoch: int, random: np.random.Generator | None) -> np.ndarray:
    count = min(count, examples)
    if random is not None:
        return random.choice(examples, count, replace=False)
    return np.arange((epoch - 1) * count, epoch * count) % examples  # short epochs carry on where the last one ended


def _rate(recipe: Recipe, done: float) -> float:
    share = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * done)) / 2
    return recipe.lr * share if recipe.decay else recipe.lr


def _keep(path: Path | None, learner: Learner, progress: TrainingHistory) -> None:
    if path is None:
        return
    arrays = learner.engine.weights() | {f"best.{name}": values for name, values in progress.best.items()}
    arrays |= {f"moments.{name}": read(tensor) for name, tensor in learner.optimizer.moments.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(arrays, {"curve": json.dumps(progress.curve)}))
    partial.replace(path)


def _resume(path: Path | None, learner: Learner) -> TrainingHistory | None:
    if path is None or not path.exists():
        return None
    try:
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
            curve = json.loads(file.metadata()["curve"])
    except SafetensorError:
        log.warning("The checkpoint %s is damaged, so training starts again.", path)
        return None
    learner.engine.restore(arrays)
    for name, tensor in learner.optimizer.moments.items():
        write(tensor, arrays[f"moments.{name}"])
    log.info("Resuming after epoch %d.", len(curve) - 1)
    return TrainingHistory(
        curve, {name.removeprefix("best."): arrays[name] for name in arrays if name.startswith("best.")}
    )
