"""A user's optimizer and schedule, and where a training's NaN is said to come from."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from tinygrad import Tensor
from tinygrad.nn import optim

from forecastlab import Recipe, UserError
from forecastlab.errors import Diverged
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.base import Context
from forecastlab.models.training import loop
from forecastlab.models.training.schedule import RateSchedule
from forecastlab.support.settings import DeviceSettings, OptimizerSettings, TrainerSettings
from tests.models.test_own_networks import PANEL, TASK, Own, training_data

START = np.random.default_rng(1).normal(0, 0.3, (4, 2)).astype(np.float32)


class Line:
    def __init__(self):
        self.weight, self.bias = Tensor(START), Tensor([0.1, -0.2])

    def __call__(self, batch):
        return batch["history"][..., 0] @ self.weight + self.bias


def fit(optimizer, model=None, checkpoint=None, **trainer):
    """Each epoch is one step on all examples, and the last weights are kept."""
    trainer = TrainerSettings(**{"epochs": 50, "batch_size": 999, "decay": False} | trainer)
    context = Context(0, trainer, OptimizerSettings.of(optimizer), DeviceSettings(threads=1), checkpoint=checkpoint)
    return (model or Own(Line)).fit(PANEL.head(80), TASK.on_all_rows(80), context)


def halving(step, steps, every=10):
    return 0.5 ** (step // every)


class Counting(optim.Optimizer):
    """Gradient descent whose rate falls with a count of steps."""

    def __init__(self, params, lr, in_python=False):
        super().__init__(params, lr)
        self.count = 0 if in_python else Tensor.zeros(1)

    def _step(self, params, grads):
        self.count = self.count + 1
        return [self.lr * gradient / self.count for gradient in grads], []


class Lazy(optim.Optimizer):
    def _step(self, params, grads):
        self.last = [gradient + 0 for gradient in grads]
        return grads, []


class Dividing(optim.Optimizer):
    def _step(self, params, grads):
        return [gradient / (self.lr - self.lr) for gradient in grads], []


def by_group(params, lr):
    return optim.OptimizerGroup(optim.SGD(params[:1], lr, momentum=0.5), optim.Adam(params[1:], lr / 10))


@pytest.mark.parametrize(
    ("target", "make", "arguments", "steps"),
    [
        ("tinygrad.nn.optim.LAMB", optim.LAMB, {"weight_decay": 0.01}, 50),
        (f"{__name__}.by_group", by_group, {}, 12),
        (f"{__name__}.Counting", Counting, {}, 12),
    ],
)
def test_an_optimizer_and_a_schedule_follow_tinygrads_own_loop(target, make, arguments, steps):
    schedule = {"_target_": f"{__name__}.halving", "every": 7}
    fitted = fit({"_target_": target, "lr": 0.02} | arguments, schedule=schedule, warmup=4, epochs=steps)
    _, history, targets = training_data(fitted)
    with running_on(DeviceSettings(fused=False), training=True):
        line = Line()
        optimizer = make([line.weight, line.bias], lr=0.02, **arguments)
        rates = [(each.lr, each.lr.item()) for each in getattr(optimizer, "optimizers", [optimizer])]
        x, y = Tensor(history[..., None].astype(np.float32)), Tensor(targets.astype(np.float32))
        for step in range(steps):
            for tensor, rate in rates:
                tensor.assign(Tensor([rate * ((step + 1) / 4 if step < 4 else 0.5 ** ((step - 4) // 7))])).realize()
            optimizer.zero_grad()
            (line({"history": x}) - y).square().mean().backward()
            optimizer.step()
        assert abs(line.weight.numpy() - START).max() > 0.005
        np.testing.assert_allclose(fitted.state.arrays["weight.weight"], line.weight.numpy(), atol=1e-5)
        np.testing.assert_allclose(fitted.state.arrays["weight.bias"], line.bias.numpy(), atol=1e-5)


def test_a_killed_fit_resumes_with_the_optimizers_state_and_its_place_in_the_schedule(tmp_path, monkeypatch):
    lamb, keys = {"_target_": "tinygrad.nn.optim.LAMB", "lr": 0.02}, {"schedule": "linear", "warmup": 0.3, "epochs": 9}
    whole, save = fit(lamb, **keys), loop.save_checkpoint

    def save_and_die(path, step, history):
        save(path, step, history)
        if history.epoch == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        fit(lamb, checkpoint=tmp_path / "last", **keys)
    resumed = fit(lamb, checkpoint=tmp_path / "last", **keys)
    np.testing.assert_array_equal(resumed.state.arrays["weight.weight"], whole.state.arrays["weight.weight"])


def test_the_built_in_schedules():
    def rates(**keys):
        return [RateSchedule(Recipe(lr=2.0, **keys), 10).rate(step) for step in range(10)]

    assert rates(schedule="constant", warmup=0.4) == [0.5, 1, 1.5, *[2] * 7] == rates(decay=False, warmup=4)
    np.testing.assert_allclose(rates(schedule="linear"), np.linspace(2, 0.04, 11)[:-1])
    np.testing.assert_allclose(rates(warmup=2)[2:], [0.04 + 0.98 * (1 + math.cos(math.pi * k / 8)) for k in range(8)])


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        ({"_target_": f"{__name__}.Counting", "in_python": True}, "changes `count`"),
        ({"_target_": f"{__name__}.Lazy"}, "makes `last.0`"),
        ({"_target_": "tinygrad.nn.optim.LAMB", "beta1": 0.8}, r"It takes \(params, lr, b1"),
        ({"_target_": "subprocess.run"}, "is not allowed"),
        ({"_target_": "tinygrad.nn.optim.Lamb"}, "cannot be imported"),
    ],
)
def test_an_optimizer_that_a_replay_would_get_wrong_is_refused(optimizer, message):
    with pytest.raises(UserError, match=message):
        fit(optimizer)


def test_a_target_over_the_default_file_gets_only_the_keys_that_were_changed(settings):
    keys = settings("optimizer._target_=tinygrad.nn.optim.LAMB", "+optimizer.b1=0.8", "optimizer.lr=0.1")["optimizer"]
    stored = OptimizerSettings.of(keys).to_stored()
    assert stored == {"_target_": "tinygrad.nn.optim.LAMB", "name": "LAMB", "lr": 0.1, "b1": 0.8}
    assert OptimizerSettings.of(stored) == OptimizerSettings.of(keys)


class Rooted(Line):
    """The slope of a root is infinite at zero."""

    def __call__(self, batch):
        return super().__call__(batch) + (self.bias - self.bias.detach()).sqrt()


class LateLog(Line):
    def __init__(self):
        super().__init__()
        self.calls = Tensor.zeros(1).is_param_(False)

    def __call__(self, batch):
        self.calls = self.calls + 1
        return super().__call__(batch) + (2.5 - self.calls).log()


@dataclass(frozen=True)
class LogLoss(Own):
    def loss(self, outputs, batch, task):
        return (outputs - batch["target"]).log()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("model", "optimizer", "message"),
    [
        (Own(LateLog), {}, "output is not finite.* step 3.\nLook in the network"),
        (LogLoss(Line), {}, "The loss is not finite.* step 1.\nLook in `loss`"),
        (Own(Rooted), {}, "gradient of `bias`.* step 1"),
        (Own(Line), {"_target_": f"{__name__}.Dividing"}, "optimizer made `weight`.* step 1"),
        (Own(Line), {"name": "sgd", "lr": 1e4}, "Lower optimizer.lr"),
    ],
)
def test_a_nan_is_traced_to_its_source_and_its_step(model, optimizer, message):
    with pytest.raises(Diverged, match=message):
        fit(optimizer, model, batch_size=16)


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_input_that_is_not_finite_is_named():
    panel = replace(PANEL, future={"price": np.ones((122, 1))})

    @dataclass(frozen=True)
    class Overflowing(Own):
        def feed(self, panel, task, state):
            feed = super().feed(panel, task, state)
            feed.windows._history["target"]._table[0, 30] = np.inf
            return feed

    with pytest.raises(Diverged, match="The input `history` is not finite at training step 1"):
        Overflowing(Line).fit(panel.head(80), TASK.on_all_rows(80), Context(trainer=TrainerSettings(batch_size=999)))
