import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.blending import Blender


def case(target, horizon=1, **options):
    """A blender whose validation period is all but 10 rows at each end, and its actual values."""
    target = target.reshape(len(target), -1)
    task = Task(1, horizon, 1, 10, len(target) - 10, len(target), **options)
    blender = Blender(Panel(target, tuple(map(str, range(target.shape[1])))), task)
    return blender, blender.actual[:, None]


@pytest.mark.parametrize(("metric", "power"), [("rmse", 2), ("mae", 1)])
def test_with_much_data_the_weights_are_those_of_a_general_optimiser(metric, power):
    random = np.random.default_rng(0)
    blender, actual = case(random.normal(size=4000), metric=metric)
    errors = random.standard_t([3, 30, 30, 30], (len(actual), 4)) * [1, 1, 1.5, 20]
    errors[:, 2] += 0.3 * errors[:, 1]
    best = minimize(
        lambda w: np.mean(abs(errors @ w) ** power),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    (weights,) = blender.weights(actual + errors).final
    np.testing.assert_allclose(weights, best.x, atol=0.02)
    assert weights[3] == 0


def test_the_metric_chooses_between_a_mean_and_a_median():
    target = 10.0 * (np.random.default_rng(0).random(2000) < 0.2)
    for metric, best in (("rmse", 0), ("mae", 1)):
        blender, actual = case(target, metric=metric)
        assert blender.weights(np.tile([2.0, 0.0], (len(actual), 1))).final[0, best] > 0.9


@pytest.mark.parametrize(
    "options", [{"metric": "mase"}, {"metric": "mape"}, {"metric": "smape"}, {"units": "standardised"}]
)
def test_a_scaled_metric_does_not_follow_the_largest_series(options):
    random = np.random.default_rng(0)
    size = np.array([1000, 1, 1, 1, 1, 1])
    target = random.normal(20, 1, (300, 6)) * size
    for given_options, best in (({}, 0), (options, 1)):
        blender, actual = case(target, **given_options)
        series = blender.cells[2][:, None]
        spread = np.where(series == 0, [0.1, 1], [1, 0.1]) * size[series]
        assert blender.weights(actual + random.normal(size=spread.shape) * spread).final[0, best] > 0.6


def test_near_steps_lean_to_the_member_that_is_good_there():
    random = np.random.default_rng(0)
    blender, actual = case(random.normal(size=1000), horizon=12)
    spread = np.where(blender.cells[1][:, None] < 3, [0.3, 1], [2, 1])
    weights = blender.weights(actual + random.normal(size=spread.shape) * spread).final
    assert weights[0, 0] > 0.5 > 0.3 > weights[-1, 0]


def test_a_held_out_weight_does_not_depend_on_the_value_that_it_forecasts():
    random = np.random.default_rng(0)
    target = random.normal(size=120)
    samples = random.normal(size=(len(case(target, 5)[1]), 3))
    before = case(target, 5)[0].weights(samples)
    target[60] += 50
    blender, _ = case(target, 5)
    after = blender.weights(samples)
    hit = blender.origins[:, None] + np.arange(5) == 60
    np.testing.assert_array_equal(before.held_out[hit], after.held_out[hit])
    assert not np.allclose(before.final, after.final)


def test_the_cross_fitted_error_is_not_optimistic():
    """Ten equally useless members: fitted weights seem to beat equal ones, and held-out weights must not."""
    fitted, held_out = [], []
    for seed in range(15):
        random = np.random.default_rng(seed)
        blender, actual = case(random.normal(size=50))
        samples = random.normal(size=(30, 10))
        weights = blender.weights(samples)
        equal = np.mean((samples.mean(axis=1) - actual[:, 0]) ** 2)
        fitted.append(np.mean((samples @ weights.final[0] - actual[:, 0]) ** 2) / equal)
        held_out.append(np.mean(((samples * weights.held_out[:, 0]).sum(axis=1) - actual[:, 0]) ** 2) / equal)
    assert np.mean(fitted) < 1 < np.mean(held_out)


def test_with_few_origins_all_but_the_clearly_worse_count_equally():
    blender, actual = case(np.arange(25.0), horizon=3)
    weights = blender.weights(actual + np.array([1, -1.1, 9]))
    assert weights.held_out is None
    assert weights.final.tolist() == [[0.5, 0.5, 0]] * 3
    assert blender.weights(actual + np.array([1, 9, 4])).final.tolist() == [[0.5, 0, 0.5]] * 3


@given(
    st.lists(st.sampled_from([0, 1e-9, 1, 1, 1e9]), min_size=1, max_size=6),
    st.sampled_from(["rmse", "mae", "mape", "mase", "smape"]),
    st.sampled_from([1, 5]),
    st.booleans(),
)
def test_weights_lie_on_the_simplex_for_perfect_equal_and_wild_members(spreads, metric, horizon, flat):
    random = np.random.default_rng(0)
    blender, actual = case(random.normal(size=60) * (not flat), horizon, metric=metric)
    weights = blender.weights(actual + random.normal(size=actual.shape) * spreads)
    for values in (weights.final, weights.held_out):
        assert (values >= 0).all()
        np.testing.assert_allclose(values.sum(axis=-1), 1)
