"""Networks in plain tinygrad: their state, their randomness and their losses, and what is refused."""

import copy
import random
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from tinygrad import Tensor, function, nn

from forecastlab import Network, State, UserError
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context
from forecastlab.models.training import loop
from forecastlab.models.training.step import Examples
from forecastlab.nn import is_training
from forecastlab.support.settings import DeviceSettings, OptimizerSettings, TrainerSettings

NOISE = np.random.default_rng(0).normal(size=(120, 1))
PANEL = Panel(np.sin(np.arange(120) / 2)[:, None] * 3 + NOISE + 10, ("a",))
TASK = Task(lookback=4, horizon=2, season=1, train_end=80, validation_end=100, test_end=120)
ORIGINS = TASK.origins(PANEL, "test")
RATE, BATCH = 0.05, 32  # the last batch is short


@dataclass(frozen=True)
class Own(Network):
    make: object

    def build(self, shapes, panel, task, state, random):
        return self.make()


def fit(make, seed=0, checkpoint=None, **trainer):
    settings = TrainerSettings(**{"epochs": 2, "batch_size": BATCH, "shuffle": False, "decay": False} | trainer)
    context = Context(seed, settings, OptimizerSettings("sgd", RATE), DeviceSettings(threads=1), checkpoint=checkpoint)
    return Own(make).fit(TASK.visible(PANEL), TASK, context)


def loaded(make, state):
    return Own(make).load(state, PANEL.head(0), TASK, Context(seed=5))


def training_data(fitted):
    feed, examples = fitted.model.feed(PANEL, TASK, fitted.state), Examples(PANEL, TASK, False)
    at = examples.origins, examples.series
    return feed, feed.windows.history(*at)[..., 0].astype(float), feed.windows.targets(*at).astype(float)


def batches(*arrays):
    return [[values[start : start + BATCH] for values in arrays] for start in range(0, len(arrays[0]), BATCH)]


class Line:
    def __init__(self):
        self.weight = Tensor.zeros(4, 2)

    def __call__(self, batch):
        return self.changed(batch["history"][..., 0]) @ self.weight

    def changed(self, x):
        return x


class Normed(Line):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm(4, affine=False)

    def changed(self, x):
        return self.norm(x)


def test_batch_norm_equals_a_loop_by_hand_and_is_saved():
    fitted = fit(Normed)
    feed, inputs, targets = training_data(fitted)
    weight, mean, variance = np.zeros((4, 2)), np.zeros(4), np.ones(4)
    for x, y in batches(inputs, targets) * 2:
        mean, variance = 0.9 * mean + 0.1 * x.mean(0), 0.9 * variance + 0.1 * x.var(0, ddof=1)
        unit = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
        weight -= RATE * unit.T @ (2 * (unit @ weight - y)) / y.size
    series = np.zeros_like(ORIGINS)
    unit = (feed.windows.history(ORIGINS, series)[..., 0] - mean) / np.sqrt(variance + 1e-5)
    wanted = feed.windows.unscale(unit @ weight, series)
    for forecaster in (fitted, loaded(Normed, fitted.state)):
        np.testing.assert_allclose(forecaster.forecast(PANEL, ORIGINS).mean[..., 0], wanted, rtol=1e-5)
    assert fitted.state.arrays["buffer.norm.num_batches_tracked"] == 6 and fitted.parameters == 8


def test_a_model_saved_without_its_statistics_opens_with_a_warning(caplog):
    state = fit(Normed).state
    earlier = State({name: values for name, values in state.arrays.items() if "buffer" not in name}, state.facts)
    assert np.isfinite(loaded(Normed, earlier).forecast(PANEL, ORIGINS).mean).all()
    assert "without its BatchNorm statistics" in caplog.text


class Assigning(Line):
    def __init__(self):
        super().__init__()
        self.level = Tensor.zeros(4).is_param_(False)

    def changed(self, x):
        if is_training():
            self.keep(0.5 * self.level + 0.5 * x.mean(0))
        return x - self.level

    def keep(self, level):
        self.level.assign(level).realize()


class Rebinding(Assigning):
    def keep(self, level):
        self.level = level


@pytest.mark.parametrize("kind", [Assigning, Rebinding])
def test_state_of_ones_own_follows_every_step(kind):
    fitted, level = fit(kind), np.zeros(4)
    for (x,) in batches(training_data(fitted)[1]) * 2:
        level = 0.5 * level + 0.5 * x.mean(0)
    np.testing.assert_allclose(fitted.state.arrays["buffer.level"], level, atol=1e-6)


class Noisy(Normed):
    def changed(self, x):
        return super().changed(x).dropout(0.5)


def test_a_resumed_fit_ends_as_the_whole_one_and_dropout_is_off_in_forecasts(tmp_path, monkeypatch):
    whole, save = fit(Noisy), loop.save_checkpoint

    def killed(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", killed)
        fit(Noisy, checkpoint=tmp_path / "checkpoint")
    resumed = fit(Noisy, checkpoint=tmp_path / "checkpoint")
    np.testing.assert_equal(resumed.state.arrays, whole.state.arrays)
    assert fit(Noisy, seed=1).curve != whole.curve  # the seed moves nothing but the masks
    without_dropout = loaded(Normed, whole.state)
    np.testing.assert_array_equal(whole.forecast(PANEL, ORIGINS).mean, without_dropout.forecast(PANEL, ORIGINS).mean)


class MaskRecorder(Line):
    def __init__(self):
        super().__init__()
        self.kept = Tensor.zeros(50).is_param_(False)

    def changed(self, x):
        if is_training():
            self.kept += Tensor.ones(50).dropout(0.5) / 2
        return x


def test_every_step_draws_a_new_mask():
    kept = fit(MaskRecorder).state.arrays["buffer.kept"]
    assert 2.3 < kept.mean() < 3.7 and 0.7 < kept.var() < 2.6  # six tosses of a coin; one toss six times has 9


class Harmless(Line):
    """It leaves things behind that the next call does not build on."""

    def __init__(self):
        super().__init__()
        self.itself, self.unused, self.index, self.mask = self, nn.Linear(2, 2), Tensor.arange(4), None

    def changed(self, x):
        self.latest, self.width = x * 2, x.shape[1]
        if self.mask is None:
            self.mask = Tensor.ones(4)
        return (self.latest.realize() / 2 * self.mask)[:, self.index]


def test_what_a_call_leaves_behind_is_allowed_if_harmless():
    np.testing.assert_allclose(*(fit(kind).forecast(PANEL, ORIGINS).mean for kind in (Harmless, Line)), rtol=1e-6)


class Popping(Line):
    def __call__(self, batch):
        batch["own"] = batch.pop("history")
        batch["own"] *= 2
        return self.product(batch["own"][..., 0] / 2)

    @function
    def product(self, x):
        return x @ self.weight


def test_a_network_may_change_its_batch_and_use_tinygrads_function():
    np.testing.assert_allclose(*(fit(kind).forecast(PANEL, ORIGINS).mean for kind in (Popping, Line)), rtol=1e-6)


class Copies(Line):
    def __init__(self):
        super().__init__()
        layer = nn.Linear(4, 4, bias=False)
        self.layers = [copy.deepcopy(layer) for _ in range(3)]
        self.frozen, self.halved = (copy.deepcopy(layer.weight).is_param_(False) for _ in range(2))
        self.halved.assign(self.halved / 2)

    def changed(self, x):
        return x.sequential(self.layers)


def test_copies_of_a_layer_go_their_own_ways():
    arrays = fit(Copies).state.arrays
    assert len({values.tobytes() for name, values in arrays.items() if "layers" in name or "frozen" in name}) == 4
    np.testing.assert_array_equal(arrays["buffer.halved"], arrays["buffer.frozen"] / 2)


def test_a_saved_model_opens_even_if_it_could_no_longer_be_fitted():
    assert np.isfinite(loaded(in_closure, fit(Line).state).forecast(PANEL, ORIGINS).mean).all()


def with_change(change, **attributes):
    def make():
        network = type("Changing", (Line,), {"changed": change})()
        vars(network).update({name: value() for name, value in attributes.items()})
        return network

    return make


def counting(self, x):
    self.calls += 1
    return x * min(1, self.calls / 100)


def carrying(self, x):
    self.memory = x if self.memory is None else x + self.memory
    return self.memory


def lazy(self, x):
    self.layer = self.layer or nn.Linear(4, 4)
    return self.layer(x)


def once(self, x):
    if is_training() and not self.ready:
        self.level.assign(x.mean(0))
        self.ready = True
    return x - self.level


def in_closure(make=lambda: nn.Linear(4, 4)):
    hidden = make()
    return with_change(lambda self, x: hidden(x))()


def buffer():
    return Tensor.zeros(4).is_param_(False)


REFUSED = {
    "`calls` in every call": with_change(counting, calls=lambda: 0),
    "`numpy.random` in every call": with_change(lambda self, x: x * np.random.rand()),
    "`random` in every call": with_change(lambda self, x: x * random.random()),
    "keeps `memory`": with_change(carrying, memory=lambda: None),
    "makes a Linear": with_change(lazy, layer=lambda: None),
    "first call sets `ready`": with_change(once, ready=lambda: False, level=buffer),
    r"shape \(4,\) that are not among": partial(in_closure, lambda: nn.LayerNorm(4)),
    "assigns to `level`": with_change(lambda self, x: self.level.assign(x[0]) + x, level=lambda: Tensor.zeros(4)),
    "`level` while it forecasts": with_change(lambda self, x: x - self.level.assign(x.mean(0)), level=buffer),
    "`norm` has no running": with_change(Normed.changed, norm=lambda: nn.BatchNorm(4, track_running_stats=False)),
    "item()": with_change(lambda self, x: x if x.sum().item() else -x),
    "not among its attributes": in_closure,
    r"outputs of shape \(.*, 3, 2\)": with_change(lambda self, x: Tensor.stack(x, x, x, dim=1)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_a_trace_cannot_follow_is_refused_by_name(words):
    with pytest.raises(UserError, match=words):
        fit(REFUSED[words])


SLOPES = {
    "mse": lambda error: 2 * error,
    "mae": np.sign,
    "huber": lambda error: np.clip(error, -1, 1),
    "quantile": lambda error: np.sign(error) / 2,
}


@pytest.mark.parametrize(("loss", "clip_norm"), [("mse", 1.1), ("mae", 0), ("huber", None), ("quantile", None)])
def test_a_named_loss_and_clipping_equal_a_loop_by_hand(loss, clip_norm):
    fitted = fit(Line, loss=loss, clip_norm=clip_norm)
    weight, lengths = np.zeros((4, 2)), []
    for x, y in batches(*training_data(fitted)[1:]) * 2:
        gradient = x.T @ SLOPES[loss](x @ weight - y) / y.size
        lengths.append(np.linalg.norm(gradient))
        weight -= RATE * gradient * min(1, (clip_norm or np.inf) / lengths[-1])
    np.testing.assert_allclose(fitted.state.arrays["weight.weight"], weight, atol=1e-6)
    assert not clip_norm or min(lengths) < clip_norm < max(lengths)


class Levels:
    def __init__(self):
        self.values = Tensor.zeros(2, 3)

    def __call__(self, batch):
        return batch["history"][:, :1] * 0 + 4 * self.values


def test_outputs_with_a_last_axis_learn_the_quantiles():
    fitted = fit(Levels, epochs=150, batch_size=100, validate_every=150)
    made = fitted.forecast(PANEL, ORIGINS[:1])
    share_below = (PANEL.target[:80] < made.quantiles[0, 0, 0]).mean(0)
    np.testing.assert_allclose(share_below, TASK.quantiles, atol=0.05)
    np.testing.assert_allclose(made.mean, made.quantiles[..., 1])
    with pytest.raises(UserError, match="does not suit a network of quantiles"):
        fit(Levels, loss="mae")
    with pytest.raises(UserError, match="their median"):
        Own(Levels).fit(PANEL, replace(TASK, quantiles=(0.6, 0.7, 0.9)), Context())
