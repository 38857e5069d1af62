"""Each cell's distribution, against known ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.counts import count_quantiles
from forecastlab.evaluation.marginals import knot_levels, mean_of, shift_to_mean
from forecastlab.evaluation.metrics import metric

LEVELS = (0.1, 0.5, 0.9)
KNOTS = knot_levels(LEVELS)
FINE = (np.arange(200_000) + 0.5) / 200_000
both_splits = pytest.mark.parametrize("rolling", [False, True])


def backtested(target, model, horizon=3, **settings):
    """`model` maps the last values [origin, 1, series] to a Forecast of one step, which holds for all."""
    panel = Panel(target, tuple(map(str, range(target.shape[1]))))
    task = TaskSettings(horizon=horizon, guard=False, **settings).resolve(panel)[0]

    def forecast(origins):
        made = model(panel.filled[origins - 1, None])
        return made.with_arrays({name: values.repeat(horizon, 1) for name, values in made.arrays.items()})

    forecasts = {split: forecast(task.origins(panel, split)) for split in task.backtest_splits()}
    backtest, end = Backtest(panel, task), np.array([panel.rows])
    losses = backtest.losses(forecasts)["test"]
    return backtest, forecasts, losses, backtest.calibration.marginals(forecast(end), panel, task, end)


def constant(value, **labels):
    return lambda last: Forecast(np.full(last.shape, float(value)), **labels)


def mean_by_brute_force(values, whole):
    fine = np.interp(FINE, KNOTS, values)
    return (fine.round() if whole else fine).mean()


@both_splits
def test_intervals_hold_at_every_step_and_for_series_of_every_size(rolling):
    target = np.random.default_rng(0).normal(size=(10_000, 3)).cumsum(axis=0) * [1e-3, 1, 1e4]
    losses = backtested(target, Forecast, clip=False, rolling=rolling)[2]
    for axis in ("step", "series"):
        np.testing.assert_allclose(metric("coverage", losses[axis]), 0.8, atol=0.05)


@both_splits
def test_a_distribution_learns_from_no_later_error_and_a_fixed_split_from_no_test_error(rolling):
    target = np.random.default_rng(0).normal(size=(500, 2))
    backtest, forecasts, *_ = backtested(target, constant(0), rolling=rolling)
    wrong = dict(forecasts, test=Forecast(forecasts["test"].mean + 20 * (np.arange(98) >= 50)[:, None, None]))
    plain, louder = (
        np.concatenate(
            [np.ptp(made.quantiles(LEVELS), axis=-1) for split, _, made in backtest.walk(each) if split == "test"]
        )
        for each in (forecasts, wrong)
    )
    np.testing.assert_array_equal(louder[:50], plain[:50])
    learnt = [(backtest.losses(each), backtest.calibration.coefficients)[1] for each in (forecasts, wrong)]
    assert np.array_equal(*learnt) != rolling


@both_splits
@pytest.mark.parametrize(
    "truth", [stats.lognorm(0.9, scale=40), stats.gamma(0.7, scale=30), stats.nbinom(0.6, 0.02), stats.norm(50, 5)]
)
@pytest.mark.parametrize("is_median", [False, True])
def test_the_mean_and_the_median_are_both_right_whichever_the_model_gives(truth, is_median, rolling):
    target = truth.rvs((600, 60), random_state=0) * 1.0
    point = truth.median() if is_median else truth.mean()
    *_, losses, ahead = backtested(target, constant(point, is_median=is_median), rolling=rolling)
    assert (ahead.median if is_median else ahead.mean) == pytest.approx(point)
    assert ahead.mean.mean() == pytest.approx(truth.mean(), rel=0.05)
    assert ahead.median.mean() == pytest.approx(truth.median(), rel=0.1)
    assert mean_by_brute_force(ahead.values[0, 0, 0], ahead.whole[0, 0, 0]) == pytest.approx(
        ahead.mean[0, 0, 0], rel=0.005
    )
    tested = target[-len(losses["origin"]["cells"]) - 2 :]
    assert metric("mae", losses["step"]).mean() == pytest.approx(abs(tested - point).mean(), rel=0.01)


def test_a_model_with_quantiles_is_scored_by_its_median_and_by_its_mean():
    target = stats.lognorm(0.9, scale=40).rvs((300, 2), random_state=0)

    def model(last):
        return Forecast(np.full(last.shape, 60.0), np.broadcast_to([13.0, 40.0, 127.0], (*last.shape, 3)))

    *_, losses, ahead = backtested(target, model, horizon=1)
    assert metric("mae", losses["step"]) == pytest.approx(abs(target[240:] - 40).mean())
    assert metric("mse", losses["step"]) == pytest.approx(np.mean((target[240:] - 60) ** 2))
    assert ahead.quantiles(LEVELS)[0, 0, 0] == pytest.approx([13, 40, 127])


@pytest.mark.parametrize("truth", [stats.poisson(0.05), stats.poisson(0.7), stats.nbinom(1, 0.35)])
def test_small_counts_get_their_true_quantiles(truth):
    ahead = backtested(truth.rvs((600, 20), random_state=0) * 1.0, constant(truth.mean()), rolling=True)[3]
    assert np.median(ahead.quantiles(LEVELS)[0], axis=(0, 1)).tolist() == truth.ppf(LEVELS).tolist()


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.5])
def test_the_mean_of_sparse_sales_is_recovered_from_a_median_of_zero(rate):
    target = np.random.default_rng(0).poisson(rate, (200, 200)).astype(float)
    ahead = backtested(target, constant(0, is_median=True), horizon=7, rolling=True, metric="mae")[3]
    assert ahead.mean.mean() == pytest.approx(rate, rel=0.2)


@both_splits
def test_a_models_own_quantiles_of_counts_become_whole_numbers(rolling):
    def model(last):
        return Forecast(np.full(last.shape, 20.0), np.broadcast_to([14.3, 19.8, 25.9], (*last.shape, 3)))

    target = np.random.default_rng(0).poisson(20, (300, 2)).astype(float)
    quantiles = backtested(target, model, rolling=rolling)[3].quantiles(LEVELS)
    assert (quantiles == quantiles.round()).all()
    assert rolling or (quantiles == [14, 20, 26]).all()


def test_a_standing_order_is_not_taken_for_random_sales():
    ahead = backtested(np.full((200, 2), 2.0), constant(2), rolling=True)[3]
    assert (ahead.quantiles(LEVELS) == 2).all()


@pytest.mark.parametrize("dispersion", [1.01, 24])
def test_the_table_of_counts_agrees_with_scipy_and_has_the_mean(dispersion):
    means = np.geomspace(0.003, 5, 512)
    values = count_quantiles(means, np.full(len(means), dispersion), KNOTS, np.arange(len(KNOTS)))
    truth = stats.nbinom.ppf(KNOTS[1:-1], means[:, None] / (dispersion - 1), 1 / dispersion)
    error = abs(values[:, 1:-1].round() - truth)
    assert (error[:, KNOTS[1:-1] <= 0.5] == 0).all()
    assert (error <= 1 + 0.3 * truth).all()  # a long tail is scaled to give the mean
    assert [mean_by_brute_force(row, whole=True) for row in values] == pytest.approx(means, rel=0.03, abs=0.005)


@given(st.floats(0.2, 30), st.floats(0.3, 10), st.booleans())
def test_a_shift_restores_the_mean_after_clipping_and_rounding(mean, spread, whole):
    values = mean + spread * stats.norm.ppf(KNOTS.clip(2e-4, 1 - 2e-4))[None]
    shift = shift_to_mean(values, KNOTS, np.array([mean]), np.zeros(1), np.array([whole]))
    values = np.maximum(values + shift, 0)
    assert mean_by_brute_force(values[0], whole) == pytest.approx(mean, abs=0.02 + 0.005 * spread)
    assert mean_of(values, KNOTS, np.array([whole]))[0] == pytest.approx(
        mean_by_brute_force(values[0], whole), abs=0.05
    )


def test_only_a_series_that_was_never_negative_is_clipped():
    target = np.random.default_rng(0).poisson(0.5, (300, 2)).astype(float)
    target[0, 1], target[-1] = -1, 0
    lowest = backtested(target, Forecast)[3].quantiles(LEVELS)[..., 0]
    assert lowest[..., 0].min() == 0 > lowest[..., 1].min()


@pytest.mark.parametrize("horizon", [1, 7])
def test_a_random_walk_that_is_late_gets_the_width_of_its_longer_lead_time(horizon):
    target = 1000 + np.random.default_rng(0).normal(size=(1000, 20)).cumsum(axis=0)
    target[-8:, :10] = np.nan
    width = np.ptp(backtested(target, Forecast, horizon, rolling=True)[3].quantiles(LEVELS)[0, 0], axis=-1)
    assert width[:10].mean() / width[10:].mean() == pytest.approx(3, rel=0.25)  # the root of 9 steps


def test_a_choice_falls_back_on_mae_where_the_metric_is_undefined():
    backtest, forecasts, *_ = backtested(np.zeros((50, 1)), Forecast, metric="mape")
    origins = backtest.task.origins(backtest.panel, "validation")
    assert backtest.score("validation", origins, Forecast(forecasts["validation"].mean + 2)) == pytest.approx(2)
