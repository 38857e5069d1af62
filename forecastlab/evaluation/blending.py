"""The weights of a blend of forecasts: not negative, summing to one, and fitted to the task's metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.metrics import Scorer

_MOST_CELLS = 100_000  # more validation cells are sampled
_FOLDS, _BLOCKS_A_FOLD = 5, 4
_FEWEST_ORIGINS, _FEWEST_HORIZONS = 10, 4  # what a validation period must hold to be cross-fitted
_RESAMPLES = 24
_REWEIGHTINGS = 12
_NEGLIGIBLE = 0.04
_CLEARLY_WORSE = 1.25  # times the best member's error


@dataclass(frozen=True, eq=False)
class Weights:
    final: np.ndarray  # [step, member]
    held_out: np.ndarray | None  # [validation origin, step, member], each fitted without that target row

    @property
    def in_use(self) -> np.ndarray:
        """[member]: those that the final blend needs."""
        return np.asarray(self.final.any(axis=0))


class WeightedSum:
    """Adds up the members' forecasts one at a time, so that only one of them need be in memory."""

    def __init__(self) -> None:
        self._mean: Any = 0.0
        self._quantiles: Any = 0.0
        self._weight_with_quantiles: Any = 0.0

    def add(self, forecast: Forecast, weight: np.ndarray) -> None:
        """`weight` broadcasts to [origin, step, series]."""
        self._mean += weight * forecast.mean
        if forecast.quantiles is not None:
            self._weight_with_quantiles = self._weight_with_quantiles + weight * ~np.isnan(forecast.quantiles[..., 0])
            self._quantiles += weight[..., None] * np.nan_to_num(forecast.quantiles)

    def total(self, task: Task) -> Forecast:
        """Members' own quantiles are blended where they hold half of the weight; the rest is left to calibration.

        A rolling task calibrates all quantiles, and takes only their width as a hint, so there any weight will do.
        """
        share, least = self._weight_with_quantiles, 1e-6 if task.rolling else 0.5
        if np.max(share) < least:
            return Forecast(self._mean)
        return Forecast(self._mean, self._quantiles / np.where(share >= least, share, np.nan)[..., None])


class Blender:
    """Sees each member at a sample of validation cells, so its memory does not grow with the backtest."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.task, self.origins = task, task.origins(panel, "validation")
        actual = task.actuals(panel, "validation", self.origins)
        cells = np.flatnonzero(~np.isnan(actual))
        if len(cells) > _MOST_CELLS:
            cells = np.sort(np.random.default_rng(0).choice(cells, _MOST_CELLS, replace=False))
        self.cells = at, _, series = np.unravel_index(cells, actual.shape)
        self.actual = actual[self.cells]
        self.unit = np.ones(len(cells))  # what the metric divides each cell's error by
        scorer = Scorer(panel, task)
        if task.metric == "mase":
            self.unit = np.where(scorer.flat, 0, scorer.naive_error(self.origins))[at, series]
        elif task.metric == "mape":
            self.unit = abs(self.actual)
        elif task.units == "standardised" and task.metric != "wape":
            self.unit = scorer.training.scale[series]

    def sample(self, mean: np.ndarray) -> np.ndarray:
        """A member's validation forecasts [origin, step, series] -> [cell]."""
        return mean[self.cells]

    def weights(self, samples: np.ndarray) -> Weights:
        """From samples [cell, member]."""
        horizon, squared = self.task.horizon, self.task.metric in ("rmse", "mse")
        errors = self._errors(samples)
        rows = (self.origins - self.origins[0])[:, None] + np.arange(horizon)  # [origin, step]
        horizons = (rows[-1, -1] + 1) / horizon
        # A cell's block follows from its target row, so no actual value lies in two folds.
        block = rows * _FOLDS * _BLOCKS_A_FOLD // (rows[-1, -1] + 1)
        fold, (at, step, _) = block // _BLOCKS_A_FOLD, self.cells
        if len(self.origins) < _FEWEST_ORIGINS or horizons < _FEWEST_HORIZONS or len(np.unique(fold[at, step])) < 3:
            size = np.sqrt((errors**2).sum(axis=0)) if squared else abs(errors).sum(axis=0)
            fair = size <= max(_CLEARLY_WORSE * size.min(), np.sort(size)[:2].max())  # two at least
            return Weights(np.tile(fair / fair.sum(), (horizon, 1)), None)

        shrinkage = 1 / (horizons * np.sqrt(len(np.unique(self.cells[2]))))

        def fitted(used: np.ndarray) -> np.ndarray:
            blocks = block[at[used], step[used]]
            return _without_negligible(weights_by_step(errors[used], blocks, step[used], horizon, squared, shrinkage))

        by_fold = np.stack([fitted(fold[at, step] != index) for index in range(_FOLDS)])
        return Weights(fitted(np.ones(len(errors), bool)), by_fold[fold, np.arange(horizon)])

    def _errors(self, samples: np.ndarray) -> np.ndarray:
        """[cell, member] as the metric weighs them, 0 where it is undefined. Plain errors if it is so everywhere."""
        unit = abs(self.actual) + np.median(abs(samples), axis=1) if self.task.metric == "smape" else self.unit
        errors = samples - self.actual[:, None]
        return errors / np.where(unit > 0, unit, np.inf)[:, None] if (unit > 0).any() else errors


def weights_by_step(
    errors: np.ndarray, block: np.ndarray, step: np.ndarray, horizon: int, squared: bool, shrinkage: float
) -> np.ndarray:
    """[step, member], from errors [cell, member] and each cell's block of time and step.

    Near and far steps suit different members, so each band of steps averages its own weights with the overall ones.
    """
    band = np.log2(np.arange(horizon) + 1).astype(int) // 2  # steps 1-3, 4-15, 16-63, ...
    weights = np.tile(_bagged(errors, block, squared, shrinkage), (horizon, 1))
    if band[-1] > 0:
        for index in range(band[-1] + 1):
            if (own := band[step] == index).any():
                of_band = _bagged(errors[own], block[own], squared, shrinkage)
                weights[band == index] = (weights[band == index] + of_band) / 2
    return weights


def _bagged(errors: np.ndarray, block: np.ndarray, squared: bool, shrinkage: float) -> np.ndarray:
    """The mean of the best weights over resamples of the blocks, so that members of about equal merit share weight."""
    errors = errors if squared else _as_squares(errors, shrinkage)
    products = np.stack([(part := errors[block == index]).T @ part for index in np.unique(block)])
    shares = np.random.default_rng(0).dirichlet(np.ones(len(products)), _RESAMPLES)
    return np.mean([_least_squares(product, shrinkage) for product in np.tensordot(shares, products, 1)], axis=0)


def _as_squares(errors: np.ndarray, shrinkage: float) -> np.ndarray:
    """Errors rescaled so that least squares on them minimises the absolute error, by iterative reweighting."""
    scaled = errors
    for _ in range(_REWEIGHTINGS):
        miss = abs(errors @ _least_squares(scaled.T @ scaled, shrinkage))
        if not miss.any():
            break
        scaled = errors / np.sqrt(miss + 0.02 * miss.mean())[:, None]
    return scaled


def _least_squares(products: np.ndarray, shrinkage: float) -> np.ndarray:
    """The w on the simplex that minimises w'(P + shrinkage * diag P)w, for error products P [member, member].

    The penalty draws towards weights inverse to each member's own error, so a poor member gains little by it.
    """
    from scipy.optimize import nnls

    size = np.sqrt(np.diag(products))
    if not size.all():
        return (size == 0) / (size == 0).sum()
    correlation = products / size / size[:, None] + shrinkage * np.eye(len(size))
    # NNLS has no constraint on the sum, but a penalty on (1 - sum)² gives the same weights once they are rescaled.
    system = np.vstack([np.linalg.cholesky(correlation).T, size.min() / size])
    weights = nnls(system, np.eye(len(system))[-1])[0] / size
    return weights / weights.sum()


def _without_negligible(weights: np.ndarray) -> np.ndarray:
    """[step, member]. A member that is dropped need not be stored, refitted or run."""
    overall = weights.mean(axis=0)
    kept = (weights + 1e-12) * (overall >= min(_NEGLIGIBLE, overall.max() / 2))
    return kept / kept.sum(axis=1, keepdims=True)
