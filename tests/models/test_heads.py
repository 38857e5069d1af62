"""What a network says that it predicts, and distribution heads."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from tinygrad import Tensor, nn

import forecastlab
from forecastlab import NegativeBinomial, Network, Normal, StudentT, UserError
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.training.heads import TargetScale
from forecastlab.support.settings import DeviceSettings
from tests.made_up import dates, long

QUICK = {"trainer.epochs": 1, "trainer.steps_per_epoch": 2, "task.lookback": 8}
NOISE = long(dates(120), np.random.default_rng(0).normal(100, 1, (1, 120)))


class Head:
    def __init__(self, inputs, *outputs):
        self.layer, self.outputs = nn.Linear(inputs, int(np.prod(outputs))), outputs

    def __call__(self, batch):
        return self.layer(batch["history"].flatten(1)).reshape(-1, *self.outputs)


@dataclass(frozen=True)
class Plain(Network):
    last_axis: tuple[int, ...] = ()

    def build(self, shapes, panel, task, state, random):
        return Head(int(np.prod(shapes["history"])), task.horizon, *self.last_axis)


@dataclass(frozen=True)
class Undeclared(Plain):
    def loss(self, outputs, batch, task):
        return (outputs - batch["target"].unsqueeze(-1)).abs().sum(-1)


@dataclass(frozen=True)
class Declared(Undeclared):
    predicts = "quantiles"


@dataclass(frozen=True)
class Gaussian(Plain):
    predicts = Normal()


@dataclass(frozen=True)
class Uncallable(Plain):
    def build(self, *arguments):
        return SimpleNamespace(forward=super().build(*arguments))


@dataclass(frozen=True)
class Averaged(Plain):
    axis: int | None = None

    def loss(self, outputs, batch, task):
        return (outputs - batch["target"]).square().mean(self.axis, keepdim=self.axis is not None)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (Undeclared((3,)), {}, "set predicts"),
        (Averaged(), {}, "one number, and must give a loss for each target"),
        (Averaged(axis=1), {}, r"the shape \(64, 1\)"),
        (Gaussian((3,)), {}, "Normal needs"),
        (Gaussian((2,)), {"trainer.loss": "mae"}, "predicts Normal"),
        (Uncallable(), {}, "takes the place of PyTorch's forward"),
        (Declared(), {}, r"They must be \(64, 2, 3\)"),
        ("mlp", {"trainer.loss": "student_t"}, "dense, patchtst and graph_wavenet"),
        ("seasonal_mixer", {"trainer.loss": "student_t"}, "predicts point"),
        ("dense", {"trainer.loss": "negative_binomial"}, "describes counts"),
    ],
)
def test_outputs_and_losses_that_could_be_misread_are_refused(model, settings, message):
    with pytest.raises(UserError, match=message):
        forecastlab.run(NOISE, model, horizon=2, settings=QUICK | settings)


def test_quantiles_beside_a_loss_of_ones_own_run_once_they_are_declared():
    assert forecastlab.run(NOISE, Declared((3,)), horizon=2, settings=QUICK).forecast["q0.9"].between(90, 110).all()


@pytest.mark.parametrize("head", [Normal(), StudentT(), NegativeBinomial()])
def test_a_loss_is_the_negative_log_likelihood_of_the_distribution_that_is_forecast(head):
    random = np.random.default_rng(0)
    outputs = random.normal(0, 1, (4, 50, head.parameters))
    scale = TargetScale(
        *(np.broadcast_to(each, (4, 50)) for each in np.array([[0.2, 3, 40, 900], [0.5, 2, 15, 300]])[..., None])
    )
    distribution = head.distribution(outputs, scale)
    values = distribution.rvs(random_state=random)
    with running_on(DeviceSettings()):
        given, target, *tensors = (
            Tensor(np.array(each, np.float32))
            for each in (outputs, (values - scale.mean) / scale.deviation, scale.mean, scale.deviation)
        )
        loss = head.loss(given, target, TargetScale(*tensors)).numpy()
    is_count = isinstance(head, NegativeBinomial)
    wanted = -distribution.logpmf(values) if is_count else -distribution.logpdf(values) - np.log(scale.deviation)
    np.testing.assert_allclose(loss, wanted, atol=5e-3 if is_count else 1e-4)


def test_a_normal_head_forecasts_its_mean_and_its_interval(tmp_path):
    settings = {"trainer.epochs": 30, "optimizer.lr": 0.05, "task.lookback": 2}
    table = long(dates(900), np.random.default_rng(0).normal(100, 5, (1, 900)))
    result = forecastlab.run(table, Gaussian((2,)), horizon=2, settings=settings, out=tmp_path)
    np.testing.assert_allclose(result.forecast[["q0.1", "mean", "q0.9"]], [[93.6, 100, 106.4]] * 2, atol=1.3)
    np.testing.assert_allclose(forecastlab.load(result.folder).predict(table)["q0.9"], result.forecast["q0.9"])


@dataclass(frozen=True)
class Counts(Plain):
    predicts = NegativeBinomial()


def interval_beside_truth(model, weekly, settings):
    """For every test cell: the ends of the 80% interval that was forecast, and of the true one."""
    times, size, levels = dates(1400), 6, np.array([60, 150, 400, 90])
    means = levels[:, None] * np.array(weekly)[times.day_of_week]
    table = long(times, np.random.default_rng(0).negative_binomial(size, size / (size + means)))
    cells = forecastlab.run(table, model, horizon=7, settings=settings).backtest.query("split == 'test'")
    mean = levels[cells.unique_id.factorize(sort=True)[0]] * np.array(weekly)[cells.ds.dt.day_of_week]
    return cells[["q0.1", "q0.9"]].to_numpy(), stats.nbinom.ppf([0.1, 0.9], size, size / (size + mean[:, None]))


def test_a_negative_binomial_head_recovers_the_true_interval():
    ends, truth = interval_beside_truth(Counts((2,)), [1] * 7, {"task.lookback": 2, "optimizer.lr": 0.02})
    assert (np.mean(abs(ends - truth) / np.diff(truth), axis=0) < 0.05).all()


@pytest.mark.long
@pytest.mark.parametrize(("loss", "tolerance"), [("negative_binomial", 0.05), (None, 0.1)])
def test_dense_finds_the_true_width_of_noisy_counts(loss, tolerance):
    ends, truth = interval_beside_truth("dense", [1, 1, 1.2, 1.2, 1.5, 2, 0.7], {"trainer.loss": loss})
    assert np.mean(np.diff(ends) / np.diff(truth)) == pytest.approx(1, abs=tolerance)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("patchtst", {"trainer.loss": "student_t", "model.layers": 1}),
        ("patchtst", {"trainer.loss": "negative_binomial", "model.layers": 1, "trainer.epochs": 10}),
        ("graph_wavenet", {"trainer.loss": "student_t", "model.hops": 1, "model.hidden": 4, "task.lookback": 2}),
    ],
)
def test_the_published_networks_take_a_distribution_head(model, keys):
    table = long(dates(400), np.random.default_rng(0).poisson(50, (2, 400)))
    settings = {"trainer.epochs": 3, "optimizer.lr": 0.01, "task.lookback": 16} | keys
    assert 0.7 < forecastlab.run(table, model, horizon=2, settings=settings).scores.loc["test", "coverage"] < 0.92
