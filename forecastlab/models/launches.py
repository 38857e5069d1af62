"""Forecast series that have no history from the forecasts of those that are like them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from forecastlab.data.forecast import floor_at
from forecastlab.data.outlook.future import coming_cells, coming_values
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import guarded
from forecastlab.data.task import Task
from forecastlab.evaluation.marginals import Marginals, integration, open_levels, shift_to_mean
from forecastlab.features.covariate_effects import CovariateEffects

_SHRINKAGES = (0.01, 0.3, 3.0)  # ridge penalties on a group's effect, in series; cross-validation chooses one
_FOLDS, _ROUNDS = 10, 6
_MOST_DISTINCT, _BINS = 12, 6  # a static number with more values is cut into that many groups
_MOST_DONORS = 5000  # donors are the series with a forecast that a launch learns from; more are sampled
_OF_BEING_NEW = 0.5  # a standard deviation on the log scale, which remains even where all similar series agree
_WIDENING = 1.12  # of the normal distribution, so that its 80% interval is that of Student's t on six degrees


def with_launches(
    ahead: Marginals, data: Panel, panel: Panel, task: Task, cells: np.ndarray, like: Marginals, plan: Panel
) -> Marginals:
    """`ahead`, which is of `data`, with the launches that are on sale in `cells` [step, series of `panel`].

    They take after the other series' forecasts `like` for the `plan`. The logarithm of a forecast at the usual
    covariates is taken to be a sum of effects: one for each static value, id part and group. How far that misses the
    series that it was not fitted on sets the width. A launch's own covariates then act as the others' do.
    """
    made, launches, listed = ahead.widened(panel.series), np.flatnonzero(cells.any(axis=0)), coming_cells(plan, task)
    if not len(launches):
        return made
    donors = np.flatnonzero(listed.any(axis=0))
    if len(donors) > _MOST_DONORS:
        donors = np.sort(np.random.default_rng(0).choice(donors, _MOST_DONORS, replace=False))
    on_all_rows = replace(task.on_all_rows(plan.rows), train_start=0)
    effects = CovariateEffects.learn(guarded(plan, task, plan.rows), on_all_rows)
    factor, shift = effects.at(plan, plan.rows + np.arange(task.horizon)) if effects else (1.0, 0.0)
    mean = np.where(listed, (like.mean[0] - shift) / factor, np.nan)[:, donors]
    mean = np.where(np.isnan(mean), np.nanmean(mean, axis=0), mean)
    size = abs(mean).mean(axis=0)
    small = 0.1 * np.quantile(size[size > 0], 0.1) if size.any() else 1.0
    values, attributes = np.arcsinh(mean / small), _attributes(panel, donors)

    misses = {shrinkage: _held_out_miss(values, attributes, donors, shrinkage) for shrinkage in _SHRINKAGES}
    shrinkage = min(misses, key=misses.__getitem__)
    fitted = _fitted(values, attributes, donors, shrinkage)
    noise = np.median((like.deviation()[0] / factor)[:, donors] / np.hypot(mean, small).clip(size / 2))
    width = _WIDENING * np.sqrt(misses[shrinkage] + min(noise, 1) ** 2 + _OF_BEING_NEW**2)

    typical = small * np.sinh(fitted)  # [step, series]
    to_mean = np.clip(abs(mean).sum() / max(abs(typical[:, donors]).sum(), 1e-300), 0.5, 20)
    own_mean = to_mean * typical[:, launches]
    quantiles = small * np.sinh(fitted[:, launches, None] + width * ndtri(open_levels(ahead.knots)))
    if effects:
        usual = _fitted(np.nan_to_num(effects.usual[:, donors]), attributes, donors, shrinkage)[:, launches]
        coming = {name: each[:, launches] for name, each in coming_values(data, task.horizon).items()}
        factor, shift = effects.of_launches(usual, coming)
        own_mean, quantiles = own_mean * factor + shift, quantiles * factor[..., None] + shift[..., None]

    floor, whole = floor_at(plan, np.array([plan.rows]))[0, 0, donors].min(), like.whole[0, 0, donors].all()
    own_mean, quantiles = np.maximum(own_mean, floor), np.maximum(quantiles, floor)
    if floor == 0:
        quantiles *= (own_mean / np.maximum(quantiles @ integration(ahead.knots), 1e-300))[..., None]
    quantiles += (own_mean - quantiles @ integration(ahead.knots))[..., None]
    quantiles += shift_to_mean(quantiles, ahead.knots, own_mean, np.array(floor), np.array(whole))[..., None]
    made.values[0][:, launches], made.mean[0][:, launches] = np.maximum(quantiles, floor), own_mean
    made.floor[..., launches], made.whole[..., launches] = floor, whole
    made.ceiling[..., launches] = like.ceiling[..., donors].max() or np.inf  # where all like series have one
    return made.capped()


def _attributes(panel: Panel, donors: np.ndarray) -> list[np.ndarray]:
    """Each [series]: a code for its value, or -1 where that is unknown."""
    labels = panel.id_columns | (panel.hierarchy or {})
    codes = {name: pd.factorize(np.array(texts, object))[0] for name, texts in labels.items()}
    for name, values in panel.static.items():
        column = panel.categories.column_of(name)
        if column in labels:
            continue
        if panel.categories.is_indicator(name):
            own = codes.setdefault(column, np.full(panel.series, -1))
            own[values == 1] = own.max() + 1
        elif len(given := values[donors][~np.isnan(values[donors])]):
            distinct = np.unique(given)
            edges = (distinct[1:] + distinct[:-1]) / 2
            if len(distinct) > _MOST_DISTINCT:
                edges = np.quantile(given, np.arange(1, _BINS) / _BINS)
            codes[name] = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    shared = [own for own in codes.values() if len(np.unique(own)) < panel.series]  # unlike an article's number
    return sorted(shared, key=np.max) or [np.full(panel.series, -1)]  # the coarse ones explain first


def _fitted(values: np.ndarray, attributes: list[np.ndarray], donors: np.ndarray, shrinkage: float) -> np.ndarray:
    """[step, series], by backfitting values [step, donor]."""
    centre = values.mean(axis=1, keepdims=True)
    rest = values - centre
    effects = [np.zeros((len(values), codes.max() + 2)) for codes in attributes]  # the last is for the unknown
    for _ in range(_ROUNDS):
        for codes, effect in zip(attributes, effects, strict=True):
            own = codes[donors] % effect.shape[1]
            rest += effect[:, own]
            effect[:] = 0
            np.add.at(effect.T, own, rest.T)
            effect /= np.bincount(own, minlength=effect.shape[1]) + shrinkage
            effect[:, -1] = 0
            rest -= effect[:, own]
    return centre + sum(effect[:, codes] for codes, effect in zip(attributes, effects, strict=True))


def _held_out_miss(values: np.ndarray, attributes: list[np.ndarray], donors: np.ndarray, shrinkage: float) -> float:
    """The mean square, over donors that are each left out of the fit."""
    if len(donors) < 2:
        return 1.0
    values = values[:: -(-len(values) // 4)]  # a few steps are enough
    fold, total = np.random.default_rng(0).permutation(len(donors)) % _FOLDS, 0.0
    for out in (fold == index for index in range(min(_FOLDS, len(donors)))):
        fitted = _fitted(values[:, ~out], attributes, donors[~out], shrinkage)
        total += np.sum((values[:, out] - fitted[:, donors[out]]) ** 2)
    return total / values.size
