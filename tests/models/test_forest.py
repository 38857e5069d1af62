"""The kernel for boosted trees against LightGBM's own predictions."""

import numpy as np
import pytest

from forecastlab.models.trees.forest import Forest

lightgbm = pytest.importorskip("lightgbm")


def trained(objective, **settings):
    """Also gives rows to predict: they hold the training values, and NaN in a column that had none."""
    random = np.random.default_rng(0)
    features = random.normal(size=(1500, 4)).astype(np.float32)
    labels = np.exp(features[:, 0] * features[:, 1] / 3) + (features[:, 2] > -0.5)
    features[(labels > 2.2) & (random.random(1500) < 0.5), 0] = np.nan
    features[random.random(1500) < 0.2, 1] = np.nan
    settings |= {"objective": objective, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(features, labels), 20)
    features[::7, 2] = np.nan
    return booster, features


@pytest.mark.parametrize("objective", ["regression_l2", "regression_l1", "poisson", "quantile"])
def test_it_predicts_what_lightgbm_does(objective):
    booster, features = trained(objective)
    np.testing.assert_allclose(Forest.of(booster).predict(features), booster.predict(features), rtol=1e-14)


def test_a_tree_may_be_a_single_leaf():
    booster, features = trained("regression_l2", min_gain_to_split=1e9)
    np.testing.assert_allclose(Forest.of(booster).predict(features), booster.predict(features), rtol=1e-14)


@pytest.mark.parametrize(("objective", "settings"), [("gamma", {}), ("regression", {"zero_as_missing": True})])
def test_other_models_are_left_to_lightgbm(objective, settings):
    assert Forest.of(trained(objective, **settings)[0]) is None
