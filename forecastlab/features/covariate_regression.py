"""How the known-future covariates move each series, from pairs of rows one season apart.

Comparing such pairs leaves out the level, the trend and the season. What all series share is fitted first, and each
series' own slopes are shrunk towards that, as far as the evidence shows them to be alike (empirical Bayes).
"""

from typing import NamedTuple

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.panel import Panel

_MOST_VALUES, _FEWEST_ROWS = 10_000_000, 100  # of the regression's inputs; the latest rows are kept
_FEWEST_SEASONS, _SEASONAL = 2.5, 0.15  # with fewer, or a lower autocorrelation, neighbouring rows are paired
_PREFERENCE = 3.0  # in log-likelihood, for the textbook's form: a constant elasticity
_ITERATIONS = 4
_SIGNIFICANT = 3.0  # standard errors, below which a shared slope is taken for none
_OUTLIER = 4.0  # mean absolute residuals
_REACH = 3.0  # times the furthest distance from the usual that was seen


class CovariateFit(NamedTuple):
    """As the fields of `CovariateEffects`."""

    logged: np.ndarray
    usual: np.ndarray
    reach: np.ndarray
    slopes: np.ndarray
    unit: np.ndarray


def regress(panel: Panel, start: int, end: int, season: int) -> CovariateFit | None:
    """The best-fitting form: a factor or a shift, on the covariates or on the logarithms of the positive ones."""
    most_rows = max(_FEWEST_ROWS, _MOST_VALUES // (panel.series * (len(panel.future) + 1)))
    rows = slice(max(start, end - most_rows), end)
    lag = season if is_seasonal(panel.target[rows], season) else 1
    if end - rows.start <= lag + 2:
        return None
    signed = panel.first_negative < end
    positive = np.array([not (column[rows] <= 0).any() for column in panel.future.values()])
    fits = [
        _fit(panel, rows, lag, logged, shifted)
        for logged in np.unique([positive, np.zeros_like(positive)], axis=0)[::-1]
        for shifted in np.unique([signed, np.ones_like(signed)], axis=0)
    ]
    best = min(fits, key=lambda fit: fit[0] - _PREFERENCE * (fit is fits[0]))[1]
    return best if best.slopes.any() else None


def is_seasonal(values: np.ndarray, season: int) -> bool:
    """Whether the series' rises and falls [time, series] repeat a season later."""
    if season == 1 or len(values) < _FEWEST_SEASONS * season:
        return False

    def agreement(own: np.ndarray) -> np.ndarray:
        changes = np.nan_to_num(np.sign(np.diff(own, axis=0)))
        products = changes[season:] * changes[:-season]
        return np.array([products.sum(axis=0), abs(products).sum(axis=0)])

    alike, moving = by_blocks(agreement, values).sum(axis=1)
    return bool(alike > _SEASONAL * moving)


def transformed(values: np.ndarray, logged: bool) -> np.ndarray:
    return np.log(np.maximum(values, 1e-30), dtype=float) if logged else values.astype(float)


def usual_values(panel: Panel, logged: np.ndarray, rows: slice) -> np.ndarray:
    """[covariate, series]: the mean over those rows that have a target, NaN where there is none."""
    usual = []
    for column, is_logged in zip(panel.future.values(), logged, strict=True):
        values = np.where(panel.observed[rows], transformed(column[rows], is_logged), np.nan)
        count = (~np.isnan(values)).sum(axis=0)
        usual.append(np.nansum(values, axis=0) / np.where(count > 0, count, np.nan))
    return np.array(usual)


def _fit(panel: Panel, rows: slice, lag: int, logged: np.ndarray, shifted: np.ndarray) -> tuple[float, CovariateFit]:
    """Also returns the negative log-likelihood, for Laplace errors whose size differs by series."""
    usual = usual_values(panel, logged, rows)
    columns = [transformed(column[rows], each) for column, each in zip(panel.future.values(), logged, strict=True)]
    distances = np.stack([(column - centre).T for column, centre in zip(columns, usual, strict=True)], axis=-1)
    furthest = np.fmax.reduce(abs(distances), axis=1, initial=0)  # [series, covariate]
    reach = _REACH * np.maximum(furthest, np.median(furthest, axis=0))

    target, inputs = panel.target[rows].T, distances[:, lag:] - distances[:, :-lag]  # inputs: [series, pair, covariate]
    usable = ~np.isnan(target[:, lag:] + target[:, :-lag] + inputs.sum(axis=-1))
    later, earlier = np.where(usable, target[:, lag:], 0), np.where(usable, target[:, :-lag], 0)
    inputs[~usable] = 0
    pairs = np.maximum(usable.sum(axis=1), 1)
    # Elasticities and flags compare across series as they are. Other columns may come in each series' own units.
    squares = np.square(inputs).sum(axis=1) / pairs[:, None]
    comparable = logged | [np.isin(np.nan_to_num(column), (0, 1)).all() for column in columns]
    spread = np.sqrt(np.where(comparable | (squares == 0), squares.mean(axis=0), squares)) + 1e-12
    inputs = np.concatenate([inputs / spread[:, None], usable[..., None]], axis=-1)  # the last is for a trend
    change = abs(later - earlier).sum(axis=1) / pairs
    unit = np.where(change > 0, change, 1.0)

    slopes = np.zeros((panel.series, inputs.shape[-1]))
    for group, is_shift in ((shifted, True), (~shifted, False)):
        if group.any():
            own = unit[group, None]
            slopes[group] = _slopes(inputs[group], later[group] / own, earlier[group] / own, is_shift)
    effect = np.einsum("spc,sc->sp", inputs, slopes)
    explained = np.where(shifted[:, None], unit[:, None] * effect, (later + earlier) * np.tanh(effect / 2))
    error = np.log(abs(later - earlier - explained).sum(axis=1) / pairs / unit + 1e-3)
    fit = CovariateFit(logged, usual, reach.T, (slopes[:, :-1] / spread).T, unit * shifted)
    return float(error @ pairs), fit


def _slopes(inputs: np.ndarray, later: np.ndarray, earlier: np.ndarray, is_shift: bool) -> np.ndarray:
    """[series, input], by iteratively reweighted least squares.

    A factor is fitted as the later row's share of the pair, a logistic regression, so that zeros need no logarithm.
    """
    slopes, both, usable = np.zeros((len(inputs), inputs.shape[-1])), later + earlier, inputs[..., -1]
    pairs = np.maximum(usable.sum(axis=1), 1)
    for iteration in range(_ITERATIONS):
        effect = np.einsum("spc,sc->sp", inputs, slopes)
        share = np.tanh(effect / 2)
        residual = later - earlier - (effect if is_shift else both * share)
        weight = usable if is_shift else both * (1 - share**2) / 2
        if iteration:  # Huber's weights, so that a few spikes do not decide
            size = abs(residual) / np.sqrt(np.maximum(weight, 1e-12))
            limit = _OUTLIER * size.sum(axis=1, keepdims=True) / np.maximum((weight > 0).sum(axis=1, keepdims=True), 1)
            robust = np.minimum(1, limit / np.maximum(size, 1e-12))
            weight, residual = weight * robust, residual * robust
        information = (inputs * weight[..., None]).swapaxes(1, 2) @ inputs
        score = np.einsum("spc,sp->sc", inputs, residual) + np.einsum("scd,sd->sc", information, slopes)

        # Pairs share rows and errors last, so the noise is measured from the scores of runs of pairs.
        run = max(2, int(np.sqrt(inputs.shape[1])))
        by_run = np.add.reduceat(inputs * residual[..., None], np.arange(0, inputs.shape[1], run), axis=1)
        diagonal = np.einsum("scc->sc", information)
        plain = np.square(residual).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-12)
        lasting = (np.square(by_run).sum(axis=1) / np.maximum(diagonal, 1e-6))[:, :-1].max(axis=1)
        noise = np.maximum(plain, lasting) * pairs / np.maximum(pairs - inputs.shape[-1], 0.5) + 1e-6
        slopes = _shrunk(information / noise[:, None, None], score / noise[:, None])
    return slopes


def _shrunk(precision: np.ndarray, score: np.ndarray) -> np.ndarray:
    """[series, input], from each series' normal equations in units of its noise."""
    identity = np.eye(score.shape[1])
    own = np.linalg.inv(precision + identity)  # the covariance of a series' slopes under a wide prior
    estimates, variance = np.einsum("scd,sd->sc", own, score), np.einsum("scc->sc", own)

    # The variance between the series' true slopes, by the method of DerSimonian and Laird.
    weight = np.maximum(1 / variance - 1, 1e-9)
    total = weight.sum(axis=0)
    scatter = (weight * (estimates - (weight * estimates).sum(axis=0) / total) ** 2).sum(axis=0)
    informed = (1 - variance).sum(axis=0)
    excess = scatter - np.maximum(informed - 1, 0)
    between = np.maximum(excess, 0) / np.maximum(total - np.square(weight).sum(axis=0) / total, 1e-9) + 1e-12

    pull = np.linalg.inv(identity + between[:, None] * precision)  # [series, input, input]: of the shared slopes
    covariance = np.linalg.inv((precision @ pull).sum(axis=0) + identity)
    shared = covariance @ np.einsum("sdc,sd->c", pull, score)
    # The garrote: a clear slope is kept nearly whole, and a doubtful one becomes zero.
    doubt = (_SIGNIFICANT**2 * np.diag(covariance) / np.maximum(shared**2, 1e-30)).clip(max=1) ** 4
    shared *= 1 - doubt
    slopes = np.einsum("scd,sd->sc", pull, shared + between * score)
    return np.where((shared != 0) | (excess > 2 * _SIGNIFICANT * np.sqrt(informed)), slopes, 0)
