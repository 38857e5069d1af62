"""The effects of known-future covariates, against planted ones."""

import numpy as np
import pytest

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.features.covariate_effects import CovariateEffects
from forecastlab.features.effects import Effects

ROWS = 300
TIME = np.arange(ROWS)[:, None]


def learnt(target, **future):
    panel = Panel(target * 1.0, tuple(map(str, range(target.shape[1]))), future=future)
    return panel, CovariateEffects.learn(panel, Task(1, 1, 7, ROWS, ROWS, ROWS))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_an_elasticity_is_found_beside_a_trend_and_a_season(random):
    price = random.uniform(1, 3, (ROWS, 3)) * [1, 10, 100]
    usual = (200 + TIME) * (1 + 0.4 * np.sin(2 * np.pi * TIME / 7))
    _, effects = learnt(random.poisson(usual * (price / price.mean(axis=0)) ** -2), price=price)
    assert effects.logged.all() and not effects.unit.any() and effects.slopes == pytest.approx(-2, abs=0.05)


def test_each_series_has_its_own_shift_where_they_differ(random):
    heat, slopes = random.normal(5, 6, (ROWS, 1)), np.array([5, -3, 0])
    _, effects = learnt(100 + slopes * heat + random.normal(0, 3, (ROWS, 3)), heat=heat)
    assert (effects.slopes * effects.unit)[0] == pytest.approx(slopes, abs=0.15)


def test_a_promotion_of_sparse_sales_is_pooled_and_taken_out_without_bias(random):
    deal = (random.random((ROWS, 100)) < 0.2) * 1.0
    panel, effects = learnt(random.poisson(0.3 * (1 + deal)), deal=deal)
    assert np.exp(effects.slopes.mean()) == pytest.approx(2, rel=0.07)
    plain = effects.without(panel).target
    assert not (plain % 1).any() and plain[deal == 1].mean() == pytest.approx(plain[deal == 0].mean(), rel=0.07)


def test_unrelated_columns_get_no_effect_even_where_both_wander():
    def has_effect(random):
        walks = 100 + random.normal(size=(2, ROWS, 2)).cumsum(axis=1)
        return learnt(walks[0], walk=walks[1], noise=random.normal(size=(ROWS, 1)))[1] is not None

    assert sum(has_effect(np.random.default_rng(seed)) for seed in range(40)) <= 2


def test_putting_an_effect_back_undoes_taking_it_out_also_after_storing(random):
    price = random.uniform(1, 3, (ROWS, 2))
    panel, effects = learnt(100 / price * random.lognormal(0, 0.05, price.shape), price=price)
    stored, origins = Effects.from_stored(*Effects(covariates=effects).to_stored()), np.array([10, 50])
    plain = Forecast(stored.without(panel, 3).actuals(origins, 3))
    assert stored.added(plain, panel, origins).mean == pytest.approx(panel.actuals(origins, 3))


def test_a_model_that_reads_covariates_is_left_those_that_repeat_with_the_season(random):
    heat, deal = (
        5 * np.sin(2 * np.pi * TIME / 7) + random.normal(size=(ROWS, 1)),
        random.integers(0, 2, (ROWS, 1)) * 1.0,
    )
    _, effects = learnt(100 + 3 * heat + 20 * deal + random.normal(size=(ROWS, 1)), heat=heat, deal=deal)
    assert effects.slopes.all() and effects.beside_the_season.slopes.any(axis=1).tolist() == [False, True]
