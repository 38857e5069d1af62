"""The blend, on members whose errors are made up."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend, Blender, weighted_mean
from forecastlab.evaluation.known_errors import LearningSet

HORIZON = 4


class Study:
    """Each member is a function from the actual values [origin, step, series] to its forecasts of them."""

    def __init__(self, target, *members, pretrained=(), **settings):
        self.panel = Panel(target, tuple(map(str, range(target.shape[1]))))
        self.task = TaskSettings(**{"horizon": HORIZON, "rolling": True, "guard": False} | settings).resolve(
            self.panel
        )[0]
        self.origins = LearningSet.of(self.panel, self.task, self.task.backtest_splits()).origins
        self.actual, self.end = self.panel.actuals(self.origins, HORIZON), np.array([len(target)])
        made = [member(np.where(np.isnan(self.actual), target[-1], self.actual)) for member in members]
        self.reads = [partial(lambda own: own if isinstance(own, Forecast) else Forecast(own), own) for own in made]
        kinds = MemberKinds.of([""] * len(made), [False] * len(made), [at in pretrained for at in range(len(made))])
        self.blender = Blender(
            self.panel, self.task, kinds, self.reads, self.origins, np.array([320, len(target)]).clip(max=len(target))
        )
        self.weights = self.blender.weights(self.end)[0]

    def blended(self):
        return self.blender.forecast(self.reads, self.origins)


def level(rows=400, series=6):
    return np.random.default_rng(0).normal(100, 5, (rows, series))


def off_by(spread, seed):
    return lambda actual: actual + np.random.default_rng(seed).normal(size=actual.shape) * spread


def constant(value, **labels):
    return lambda actual: Forecast(np.full(actual.shape, float(value)), **labels)


@pytest.mark.parametrize("rolling", [True, False])
def test_independent_members_get_weights_near_the_inverse_of_their_variances(rolling):
    study = Study(level(800), off_by(1, 1), off_by(1.5, 2), off_by(20, 3), rolling=rolling)
    assert study.weights.mean(axis=0) == pytest.approx([0.69, 0.31, 0], abs=0.08)


def test_of_two_members_that_err_alike_the_better_takes_nearly_all_the_weight():
    assert Study(level(), off_by(1, 1), off_by(1.3, 1)).weights[:, 0].min() > 0.95


def test_each_series_leans_to_the_member_that_suits_it():
    spread = np.array([1, 1, 1, 3, 3, 3])
    weights = Study(level(), off_by(spread, 1), off_by(spread[::-1], 1)).weights
    assert weights[:3, 0].min() > 0.9 > 0.1 > weights[3:, 0].max()


def test_a_large_series_does_not_choose_for_small_ones():
    size = np.array([1000, 1, 1, 1, 1, 1])
    of_large = np.where(size > 1, 0.3, 1)
    weights = Study(level() * size, off_by(of_large * size, 1), off_by(size * 0.3 / of_large, 1)).weights
    assert weights[1:, 1].min() > 0.9


def test_a_member_that_has_just_failed_on_a_series_loses_it_at_once():
    target = level()
    target[-4:, 0] += 100
    weights = Study(target, lambda actual: np.minimum(off_by(1, 1)(actual), 120), off_by(3, 1)).weights
    assert weights[0, 0] < 0.05 and weights[1:, 0].min() > 0.9


def test_one_lucky_sale_does_not_hand_a_sparse_series_to_a_poor_member():
    target = np.random.default_rng(0).poisson(0.1, (400, 6)) * 1.0
    target[-1] = 1

    def lucky(actual):
        guess = np.random.default_rng(1).poisson(0.1, actual.shape) * 1.0
        guess[-HORIZON:] = actual[-HORIZON:]
        return guess

    assert Study(target, constant(0.1), lucky).weights[:, 0].mean() > 0.7


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_members_that_aim_at_the_mean_and_at_the_median_give_both(metric):
    target = 40 * np.random.default_rng(0).lognormal(0, 0.9, (400, 30))
    blend = Study(target, constant(60), constant(40, is_median=True), metric=metric).blended()[-1:]
    mean = blend.mean if metric == "rmse" else blend.expected
    assert (mean.mean(), blend.quantiles[..., 1].mean()) == pytest.approx((60, 40), rel=0.07)
    assert blend.is_median == (metric == "mae")


def test_a_weight_does_not_depend_on_later_rows():
    changed = level()
    changed[370:] += 50
    before, after = (Study(target, constant(100), constant(150)) for target in (level(), changed))
    early = before.origins <= 370
    np.testing.assert_array_equal(before.blended().quantiles[early], after.blended().quantiles[early])
    assert before.weights[:, 0].min() > 0.99 > 0.01 > after.weights[:, 0].max()


def test_a_fixed_split_stops_learning_at_the_end_of_validation():
    changed = level()
    changed[320:] += 50
    before, after = (Study(target, constant(100), constant(102), rolling=False) for target in (level(), changed))
    np.testing.assert_array_equal(before.blender.weights(np.array([320])), after.blender.weights(np.array([320])))
    assert before.origins.max() + HORIZON == 320


@pytest.mark.parametrize(
    ("error", "least", "most"), [(1, 0.4, 0.45), (1.1, 0.25, 0.38), (0.9, 0.5, 0.65), (3, 0, 0.01)]
)
def test_a_pretrained_member_keeps_about_half_the_weight_unless_it_is_far_behind(error, least, most):
    study = Study(level(), off_by(1, 1), off_by(1, 1), off_by(1, 1), off_by(error, 1), pretrained=[3])
    assert least <= study.weights[:, 3].mean() <= most


@pytest.mark.parametrize(("metric", "favoured"), [("mase", 0), ("smape", 1)])
def test_the_metric_decides_whether_smooth_or_noisy_series_count_more(metric, favoured):
    noise = np.array([0.1, 0.1, 0.1, 20, 20, 20])
    target = 100 + np.random.default_rng(0).normal(0, noise, (400, 6))
    members = off_by(noise * [1, 1, 1, 0.6, 0.6, 0.6], 1), off_by(noise * [2, 2, 2, 0.4, 0.4, 0.4], 1)
    assert Study(target, *members, metric=metric).weights.mean(axis=0).argmax() == favoured


def test_a_stored_blend_forecasts_as_it_did():
    study = Study(level(), off_by(1, 1), off_by(1.2, 2), off_by(30, 3))
    blend, kept = study.blender.blend(400)
    assert kept.tolist() == [True, True, False]
    reads = [lambda: Forecast(np.full((1, HORIZON, 6), 90.0)), lambda: Forecast(np.full((1, HORIZON, 6), 110.0))]
    made, again = (
        each.forecast(reads, study.panel, study.task, study.end)
        for each in (blend, Blend.from_stored(blend.to_stored()))
    )
    np.testing.assert_array_equal(made.quantiles, again.quantiles)
    assert made.mean[0, 0] == pytest.approx(study.weights @ [90, 110, 0], abs=0.5)


def test_quantiles_are_averaged_level_by_level_over_the_members_that_have_them():
    def member(mean, quantiles=None):
        return Forecast(np.full((1, 1, 1), mean), quantiles and np.array([[[quantiles]]], float))

    blend = weighted_mean(
        zip([member(2, [1, 3]), member(6, [3, 11]), member(10)], np.array([0.6, 0.2, 0.2]), strict=True)
    )
    assert blend.mean.item() == pytest.approx(4.4) and blend.quantiles.ravel() == pytest.approx([1.5, 5])


@given(
    st.lists(st.sampled_from([0, 1e-9, 1, 1, 1e9]), min_size=1, max_size=4),
    st.sampled_from(["rmse", "mae", "pinball"]),
    st.booleans(),
    st.booleans(),
)
def test_weights_lie_on_the_simplex_for_perfect_equal_and_wild_members(spreads, metric, rolling, flat):
    members = [off_by(spread, seed) for seed, spread in enumerate(spreads)]
    study = Study(level(60, 2) * (not flat), *members, metric=metric, rolling=rolling)
    weights = study.blender.weights(study.origins)
    assert (weights >= 0).all() and np.isfinite(study.blended().quantiles).all()
    np.testing.assert_allclose(weights.sum(axis=-1), 1)
