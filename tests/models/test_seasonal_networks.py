"""seasonal_mixer and dense, on data whose best forecast is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from forecastlab.data.graphs.graph import Graph
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Context, stored_notes
from forecastlab.models.neural.dense import Dense
from forecastlab.models.neural.mixer import SeasonalMixer
from forecastlab.support.settings import OptimizerSettings, TrainerSettings

TASK = Task(lookback=28, horizon=2, season=7, train_end=400, validation_end=450, test_end=500)
ORIGINS, SHAPE = np.arange(450, 499), (500, 8)
BRIEF = Context(
    trainer=TrainerSettings(epochs=3, steps_per_epoch=40, batch_size=64), optimizer=OptimizerSettings(lr=0.005)
)


def daily(target, **parts):
    return Panel(target, tuple("abcdefgh"), Clock("2024-01-01", "D"), **parts)


def forecast(model, panel, task=TASK):
    return model.fit(task.visible(panel), task, BRIEF).forecast(panel, ORIGINS)


def rmse(made, truth):
    return np.sqrt(np.mean((made - daily(truth).actuals(ORIGINS, 2)) ** 2))


def test_the_mixer_finds_the_rate_of_counts_and_for_mae_their_median():
    rate = np.resize([0.1, 0.3, 1.2, 6.2, 2.2, 0.3, 0.1], 500)[:, None] * np.ones(SHAPE)
    panel = daily(np.random.default_rng(0).poisson(rate).astype(float))
    assert rmse(forecast(SeasonalMixer(), panel).mean, rate) < 0.3
    median = forecast(SeasonalMixer(), panel, replace(TASK, metric="mae")).mean
    assert np.mean(median.clip(0) == daily(stats.poisson.median(rate)).actuals(ORIGINS, 2)) > 0.8


def test_dense_gives_the_mean_or_the_median_of_skewed_noise_and_ordered_quantiles():
    panel = daily(np.random.default_rng(0).exponential(size=SHAPE))
    for metric, centre in (("rmse", 1), ("mae", np.log(2))):
        made = forecast(Dense(hidden=16), panel, replace(TASK, metric=metric))
        assert made.mean.mean() == pytest.approx(centre, abs=0.1)
        assert (np.diff(made.quantiles) >= 0).all()
        below = (panel.actuals(ORIGINS, 2)[..., None] <= made.quantiles).mean(axis=(0, 1, 2))
        assert below == pytest.approx(TASK.quantiles, abs=0.07)


def test_dense_reads_its_neighbours_only_over_the_real_edges():
    target = np.random.default_rng(0).normal(size=SHAPE)
    target[2:, 4:] = target[:-2, :4]
    panel = daily(target, graph=Graph(np.arange(4), np.arange(4, 8)))
    real, none = (forecast(Dense(hidden=16, edges=edges), panel).mean for edges in ("real", "none"))
    actual = panel.actuals(ORIGINS, 2)
    assert np.mean((real - actual)[..., 4:] ** 2) < 0.6 * np.mean((none - actual)[..., 4:] ** 2)


def test_dense_learns_how_a_known_covariate_acts_with_a_static_one_and_reads_a_past_one():
    price, signal = np.random.default_rng(0).normal(size=(2, *SHAPE))
    target = abs(price) * np.resize([2.0, -2.0], 8) + np.roll(signal, 2, axis=0)
    panel = daily(target, future={"price": price}, past={"signal": signal}, static={"kind": np.resize([0.0, 1.0], 8)})
    made = Dense().fit(panel, TASK, replace(BRIEF, trainer=replace(BRIEF.trainer, epochs=10)))
    assert rmse(made.forecast(panel, ORIGINS).mean, target) < 0.8  # either alone leaves an error of 1 or more


@pytest.mark.parametrize("model", [SeasonalMixer(), Dense()])
@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (-5, 1), (1e12, 1), (0, 1e-9)])
def test_inputs_are_finite_for_empty_late_constant_and_extreme_series(model, shift, unit):
    target = np.random.default_rng(0).poisson(0.3, SHAPE).astype(float)
    target[:, 0], target[:, 1], target[:, 2] = np.nan, 0, 3
    target[:430, 3], target[200:, 4], target[::2, 5] = np.nan, np.nan, np.nan
    panel = daily(target * unit + shift, future={"empty": np.full((500, 1), np.nan)})
    feed = model.feed(panel, TASK, model.prepare(panel, TASK, Context()))
    inputs = feed.inputs(np.repeat([1, 250, 431, 500], 8), np.tile(np.arange(8), 4))
    assert all(np.isfinite(values).all() for values in inputs.values())


def test_a_network_is_no_candidate_for_a_few_values():
    panel = daily(np.ones(SHAPE))
    Dense().check_worthwhile(panel, TASK)
    with pytest.raises(Unsuitable, match="400 training values"):
        Dense().check_worthwhile(panel, replace(TASK, train_end=50))


def test_dense_never_guesses_what_edge_weights_mean_and_a_placebo_needs_a_graph():
    panel = daily(np.ones(SHAPE), graph=Graph(np.array([0, 0]), np.array([1, 2]), np.array([1.0, 9.0])))
    state = Dense().prepare(panel, TASK, Context())
    assert state.arrays["graph.affinity"].tolist() == [1, 1]
    assert "data.edge_weight" in str(stored_notes(state)[0])
    with pytest.raises(Unsuitable, match="needs a graph"):
        Dense(edges="shuffled").check(daily(np.ones(SHAPE)), TASK)


def test_a_network_that_keeps_its_initial_weights_leaves_its_quantiles_to_calibration():
    panel = daily(np.random.default_rng(0).exponential(size=SHAPE))
    useless = replace(BRIEF, optimizer=OptimizerSettings(lr=1e-30), trainer=replace(BRIEF.trainer, epochs=1))
    fitted = Dense(hidden=16).fit(TASK.visible(panel), TASK, useless)
    assert fitted.warnings and fitted.forecast(panel, ORIGINS).quantiles is None
    assert Dense(hidden=16).load(fitted.state, panel, TASK, useless).forecast(panel, ORIGINS).quantiles is None
