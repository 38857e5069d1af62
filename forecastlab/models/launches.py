"""Forecast series that have no history from the forecasts of those that are like them."""

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Calibrated
from forecastlab.data.panel import Panel

_SHRINKAGES = (0.01, 0.3, 3.0)  # in series: how firmly a group's effect is drawn to none
_FOLDS, _ROUNDS = 10, 6
_MOST_DISTINCT, _BINS = 12, 6  # a static number with more values is cut into that many groups
_MOST_DONORS = 5000
_OF_BEING_NEW = 0.5  # in logarithms: the doubt that is left even where all like series agree
_DEGREES = 6  # of Student's t


def with_launches_forecast(
    panel: Panel, levels: tuple[float, ...], ahead: Calibrated, cells: np.ndarray, launches: np.ndarray
) -> Calibrated:
    """`ahead` with the `launches` [series] filled in, from the other series' `cells` [step, series].

    The logarithm of a forecast is taken to be a sum of effects: one for each static value, id part and group. How far
    that misses the series that it was not fitted on sets the width.
    """
    from scipy.special import stdtrit

    donors = np.flatnonzero(cells.any(axis=0) & ~launches)
    if len(donors) > _MOST_DONORS:
        donors = np.sort(np.random.default_rng(0).choice(donors, _MOST_DONORS, replace=False))
    mean = np.where(cells, ahead.mean[0], np.nan)[:, donors]
    mean = np.where(np.isnan(mean), np.nanmean(mean, axis=0), mean)
    size = abs(mean).mean(axis=0)
    small = 0.1 * np.quantile(size[size > 0], 0.1) if size.any() else 1.0
    values, attributes = np.arcsinh(mean / small), _attributes(panel, donors)

    misses = {shrinkage: _held_out_miss(values, attributes, donors, shrinkage) for shrinkage in _SHRINKAGES}
    shrinkage = min(misses, key=misses.__getitem__)
    fitted = _fitted(values, attributes, donors, shrinkage)
    noise = np.median(1.25 * ahead.sizes[0][:, donors] / np.hypot(mean, small).clip(size / 2))
    width = np.sqrt(misses[shrinkage] + min(noise, 1) ** 2 + _OF_BEING_NEW**2)

    typical = small * np.sinh(fitted)  # [step, series]
    to_mean = np.clip(abs(mean).sum() / max(abs(typical[:, donors]).sum(), 1e-300), 0.5, 2)
    quantiles = small * np.sinh(fitted[:, launches, None] + width * stdtrit(_DEGREES, np.array(levels)))
    if (panel.first_fractional[donors] >= panel.rows).all():
        quantiles = np.where(np.array(levels) > 0.5, np.ceil(quantiles), np.floor(quantiles)) + 0.0
    if (panel.first_negative[donors] >= panel.rows).all():
        typical, quantiles = np.maximum(typical, 0), np.maximum(quantiles, 0)
    made = Calibrated(ahead.mean.copy(), quantiles=ahead.quantiles.copy(), sizes=ahead.sizes.copy())
    made.mean[0][:, launches], made.quantiles[0][:, launches] = to_mean * typical[:, launches], quantiles
    made.sizes[0][:, launches] = 0.8 * np.sinh(min(width, 2)) * np.hypot(typical[:, launches], small)
    return made


def _attributes(panel: Panel, donors: np.ndarray) -> list[np.ndarray]:
    """Each [series]: a code for its value, or -1 where that is unknown."""
    labels = panel.id_columns | (panel.hierarchy or {})
    codes = {name: pd.factorize(np.array(texts, object))[0] for name, texts in labels.items()}
    for name, values in panel.static.items():
        column, is_level, _ = name.partition("=")
        if column in labels:
            continue
        if is_level:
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
