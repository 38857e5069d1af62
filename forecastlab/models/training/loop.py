"""The one training loop: epochs, validation, early stopping, and a checkpoint to resume from."""

import logging
import math
import time
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, Unsuitable, UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.kernels.compiling.programs import showing_progress
from forecastlab.kernels.runtime.device import running_on
from forecastlab.messages.models import NeverImproved, NoTrainingTarget, TrainingCutShort
from forecastlab.models.base import Context, State
from forecastlab.models.training.batches import Examples
from forecastlab.models.training.compiled import WEIGHT, CompiledNetwork, NetworkForecaster
from forecastlab.models.training.contract import Recipe, Trainable
from forecastlab.models.training.resuming import TrainingHistory, resume, save_checkpoint
from forecastlab.models.training.schedule import RateSchedule
from forecastlab.models.training.step import TrainingStep
from forecastlab.models.training.transfer import start_from

log = logging.getLogger(__name__)
_VALIDATED_PER_TRAINED = 2  # examples validated for each one trained on, which takes about as long as the epoch
_FEWEST_VALIDATION_ORIGINS = 128
_COVERAGE_SLACK = 0.1  # quantiles whose validation coverage falls further short of nominal count as not learnt
_TRAINING_SHARE = 0.5  # of the time to a deadline; the rest is for the backtest, and for other candidates
_AVERAGED_STEPS = 16  # of an epoch


def train(
    model: Trainable, panel: Panel, task: Task, context: Context, prepared: State | None = None
) -> NetworkForecaster:
    if context.trainer.init_from and not context.initial:
        raise UserError("An ensemble's member cannot have its own trainer.init_from.", "Set it for the whole run.")
    state = prepared or model.prepare(panel, task, context)
    feed, examples = model.feed(panel, task, state), Examples(panel, task, model.all_series)
    if not len(examples):
        raise Unsuitable(NoTrainingTarget())
    recipe = model.recipe(panel, task, len(examples)).overridden(context)
    batch_size = min(recipe.batch_size, len(examples))
    steps = min(math.ceil(len(examples) / batch_size), recipe.steps_per_epoch or len(examples))
    steps_ahead = feed.cells_gathered_ahead // (batch_size * task.horizon)
    origins = _validation_origins(panel, task, steps * batch_size / (1 if model.all_series else panel.series))
    backtest = Backtest(panel, task)
    last_epoch, cut_short = recipe.epochs, False
    train_until = time.time() + _TRAINING_SHARE * (context.deadline - time.time())
    if context.chosen is not None and not len(origins):  # a refit trains as long as validation chose
        recipe = Recipe(**context.chosen.facts["recipe"])
        last_epoch = context.chosen.facts["epoch"]
    state = State(state.arrays, state.facts | {"recipe": vars(recipe)})
    schedule = RateSchedule(recipe, recipe.epochs * steps)
    if head := model.head(recipe.loss):
        head.check(task.training_rows(panel))

    def validate() -> dict[str, float]:
        if not len(origins):
            return {}
        with running_on(context.device):
            forecast = compiled.forecast(feed, origins, context)
        scores = {"validation": backtest.score("validation", origins, forecast)}
        # A metric of the point forecast is blind to a distribution's width, and may keep one that was never learnt.
        if compiled.head and task.metric not in ("pinball", "crps", *task.own_metrics):
            scores["validation_pinball"] = backtest.score("validation", origins, forecast, "pinball")
        return scores if all(map(math.isfinite, scores.values())) else {}

    def run_epoch(epoch: int) -> tuple[float, Columns]:
        """Its mean loss, and the weights to validate: the last, or their mean over the epoch."""
        random = np.random.default_rng([context.seed, epoch])  # so a resumed fit needs no stored random state
        order = _order(len(examples), steps * batch_size, epoch, random if context.trainer.shuffle else None)
        total, summed = 0.0, dict[str, np.ndarray]()
        sampled = range(steps - 1, steps)  # the steps whose weights are averaged
        if recipe.averaged:
            sampled = range(steps - 1, -1, -math.ceil(steps / _AVERAGED_STEPS))
        for index in range(steps):
            if steps_ahead > 1 and index % steps_ahead == 0:
                take_step.batches.gather_ahead(order[index * batch_size : (index + steps_ahead) * batch_size])
            chosen = order[index * batch_size : (index + 1) * batch_size]
            steps_done = (epoch - 1) * steps + index
            total += len(chosen) * take_step(chosen, steps_done + 1, schedule.rate(steps_done), random)
            bar.update()
            context.check_time()
            if not math.isfinite(total):
                return total, {}
            if index in sampled:
                floats = {name: values for name, values in compiled.weights().items() if values.dtype.kind == "f"}
                summed = {name: values + summed.get(name, 0) for name, values in floats.items()}
        means = {name: np.asarray(values / len(sampled)) for name, values in summed.items()}
        return total / len(order), compiled.weights() | means

    def run_finite_epoch(epoch: int) -> tuple[float, Columns]:
        """Checks would slow every step, so an epoch that went wrong is run again with them."""
        at_start = take_step.arrays()
        loss, weights = run_epoch(epoch)
        if math.isfinite(loss) and all(np.isfinite(weights[WEIGHT + name]).all() for name in compiled.parameters):
            return loss, weights
        take_step.restore(at_start)
        take_step.checked = True
        run_epoch(epoch)
        raise Diverged(f"The training loss is not finite in epoch {epoch}.", "Lower optimizer.lr.")

    with running_on(context.device, training=True), showing_progress(context.progress):
        compiled = CompiledNetwork(model, feed, panel, task, state, context).shared(context)
        if context.initial:
            start_from(context.initial, compiled, recipe, task)
        compiled_earlier = compiled.forward.compile_seconds
        take_step = TrainingStep(compiled, feed, examples, replace(recipe, batch_size=batch_size), context)
        history = resume(context.checkpoint, take_step)
        if history is None:
            history = TrainingHistory([{"epoch": 0} | validate()], compiled.weights())
        done, total = history.epoch * steps, last_epoch * steps
        with tqdm(desc="training", initial=done, total=total, leave=False, disable=not context.progress) as bar:
            while history.epoch < last_epoch and not history.stalled(recipe.patience):
                epoch, started = history.epoch + 1, time.perf_counter()
                loss, weights = run_finite_epoch(epoch)
                point = {"epoch": epoch, "train_loss": loss}
                if epoch % context.trainer.validate_every == 0 or epoch == last_epoch:
                    latest = compiled.weights()
                    compiled.restore(weights)
                    point |= validate()
                    compiled.restore(latest)
                history.curve.append(point)
                if history.best_epoch == epoch:
                    history.best = weights
                save_checkpoint(context.checkpoint, take_step, history)
                line = ", ".join(f"{name} {value:.5g}" for name, value in point.items())
                bar.set_postfix_str(line)
                level = logging.DEBUG if context.progress else logging.INFO
                seconds = time.perf_counter() - started
                log.log(level, "%s (%.1f s)", line, seconds)
                if cut_short := epoch < last_epoch and time.time() + seconds > train_until:
                    break
        compiled.restore(history.best)

    def lacks_width() -> bool:
        """A built-in point forecast may be at its best before the quantiles beside it have spread out."""
        if not len(origins):
            return bool(context.chosen and context.chosen.facts.get("too_narrow"))
        if task.rolling or compiled.head or not (feed.has_own_outputs and model.traits.own_quantiles):
            return False
        with running_on(context.device):
            held = backtest.score("validation", origins, compiled.forecast(feed, origins, context), "coverage")
        return held < task.quantiles[-1] - task.quantiles[0] - _COVERAGE_SLACK

    facts = state.facts | {"epoch": history.best_epoch}
    if history.best_epoch == 0 and not context.initial:
        facts["untrained"] = True
    if lacks_width():
        facts["too_narrow"] = True
    forecaster = NetworkForecaster(model, State(state.arrays | history.best, facts), task, context, compiled)
    forecaster.curve = tuple(history.curve)
    forecaster.compile_seconds = take_step.compile_seconds + compiled.forward.compile_seconds - compiled_earlier
    if history.best_epoch == 0 and last_epoch and history.validated:
        forecaster.warnings = (NeverImproved(),)
    if cut_short:
        forecaster.warnings += (TrainingCutShort(history.epoch, last_epoch),)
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
