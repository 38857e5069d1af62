"""Learn a model's calibration from the errors known at each origin.

One gamma regression for all series predicts the size of each cell's error. The quantiles of the past errors, each
divided by its predicted size, then give the distribution's shape.
"""

from collections.abc import Iterator

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.outlook.future import rows_behind
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.screening.guard import guarded
from forecastlab.data.task import Task
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.counts import is_small_count
from forecastlab.evaluation.error_shapes import CLASSES, DENSE_CLASSES, Shape, error_shape, series_classes
from forecastlab.evaluation.error_sizes import (
    LARGEST_RATIO,
    PRIORS,
    cell_terms,
    covariate_scalers,
    covariate_terms,
    error_half_lives,
    gone_at,
    lead_term,
    own_width,
)
from forecastlab.evaluation.known_errors import CellSample, half_life, known_sums, latest_updates, shrink_to_prior
from forecastlab.evaluation.marginals import knot_levels
from forecastlab.evaluation.variability import Variability

_MOST_CELLS = 20_000
_UPDATES = 8  # how often the regression and the shapes are fitted anew during a backtest
_ITERATIONS = 8
_CELL_WORTH = 0.3  # of an independent observation, since neighbouring rows and series err together
_PENALTY, _INTERCEPT_PENALTY = 8.0, 0.5  # the weight of the coefficients' priors, in observations
_MEMORY_HORIZONS, _LEAST_MEMORY_ROWS = 8.0, 50  # the half-life of an error in the regression
_OWN_SHARE = 0.5  # the weight of a model's own quantiles in the shape, unless they are kept as they are
# The prior ratio of variance to mean for small counts; and the weight, in units sold, with which a series' ratio is
# shrunk towards that of all series.
_PRIOR_DISPERSION, _PRIOR_SALES = 1.5, 5.0


class Calibrator:
    """Holds one model's errors over a backtest, and gives the calibration that could be had at any row."""

    def __init__(
        self,
        panel: Panel,
        task: Task,
        origins: np.ndarray,
        forecast: Forecast,
        at: np.ndarray,
        keep_own: bool = False,
        rounds_own: bool = False,
    ) -> None:
        """It learns from the `forecast` at `origins`, and is asked about the rows `at`."""
        panel = guarded(panel, task, task.train_end)
        self.task, self._rows, self._is_median = task, np.union1d(origins, at), forecast.is_median
        self._own_share, self._rounds_own = 1.0 if keep_own else _OWN_SHARE, rounds_own
        self._knots, self._scalers = knot_levels(task.quantiles), covariate_scalers(panel, task)
        self._variability = variability = Variability.before(panel, task, self._rows)
        self._counts = panel.first_fractional >= self._rows[:, None]
        self._gone = gone_at(panel, task, self._rows)
        self._positive = panel.first_negative >= self._rows[:, None]
        self._updated = latest_updates(origins, self._rows, _UPDATES, task.horizon)
        self._fits: dict[int, tuple[Columns, list[Shape]]] = {}

        own = np.searchsorted(self._rows, origins)
        actual, unit = task.actuals(panel, "validation", origins), variability.unit[own]
        errors = (actual - forecast.mean) / np.where(unit > 0, unit, np.nan)[:, None]
        self._row_terms = self._terms_by_row(errors, origins, variability.drift[own])
        self._dispersion = self._dispersions(actual, forecast, origins) * (self._counts & self._positive)

        cells = CellSample.draw(origins, task.horizon, panel.series, _MOST_CELLS)
        self._cells = cells = cells[~np.isnan(cells.of(errors))]
        place, series, point = own[cells.place], cells.series, cells.of(forecast.mean)
        step = lead_term(cells.step + rows_behind(panel, origins)[cells.place, series], task.horizon)
        unit, level = variability.unit[place, series], variability.level[place, series]
        covariates = covariate_terms(panel, task, self._scalers, cells.row, series)
        by_cell = cell_terms(point, cells.of(own_width(forecast)), unit, level, covariates)
        terms = {name: values[place, series] for name, values in self._row_terms.items()}
        terms |= {"step": step, "drift_by_step": variability.drift[place, series] * step} | by_cell
        self._names, self._cell_names = list(terms), list(by_cell)
        self._inputs, self._errors, self._units = np.stack(list(terms.values()), axis=1), cells.of(errors), unit
        self._classes = series_classes(unit, level, variability.zeros[place, series])

    def calibrations(self, at: np.ndarray, cells: int) -> Iterator[tuple[np.ndarray, Calibration]]:
        """Positions in `at`, which ascends, and their calibration, for about so many cells at a time."""
        updated = self._updated[np.searchsorted(self._rows, at)]
        for stretch in np.split(np.arange(len(at)), np.flatnonzero(np.diff(updated)) + 1):
            for part in chunks(len(stretch), self.task.horizon * self._counts.shape[1], cells):
                yield stretch[part], self.calibration(at[stretch[part]])

    def calibration(self, at: np.ndarray) -> Calibration:
        """For some rows that share one regression."""
        places, variability = np.searchsorted(self._rows, at), self._variability
        row = int(self._updated[places[0]])
        if row not in self._fits:
            self._fits[row] = self._fit(row)
        coefficients, shapes = self._fits[row]
        exponent = sum(coefficients[name] * values[places] for name, values in self._row_terms.items())
        return Calibration(
            scale=variability.unit[places] * np.exp(exponent),
            lately=np.exp(coefficients["fast_errors"] * self._row_terms["fast_errors"][places]),
            step_slope=coefficients["step"] + coefficients["drift_by_step"] * variability.drift[places],
            unit=variability.unit[places],
            level=variability.level[places],
            zeros=variability.zeros[places],
            counts=self._counts[places],
            gone=self._gone[places],
            dispersion=self._dispersion[places],
            coefficients=np.array([coefficients[name] for name in self._cell_names]),
            covariate_scalers=self._scalers,
            knots=self._knots,
            shapes=np.array([shape.quantiles for shape in shapes])[:, None],
            skews=np.array([shape.skew for shape in shapes]),
            own_share=self._own_share,
            rounds_own=self._rounds_own,
        )

    def _terms_by_row(self, errors: np.ndarray, origins: np.ndarray, drift: np.ndarray) -> Columns:
        """The regression's inputs that all steps share, each [row, series]."""
        horizon, variability = self.task.horizon, self._variability
        sizes = np.minimum(abs(errors) / np.exp(drift[:, None] * lead_term(np.arange(horizon), horizon)[:, None]), 20)
        (slow_total, slow_count), (fast_total, fast_count) = (
            known_sums(sizes, origins, self._rows, life) for life in error_half_lives(self.task)
        )
        of_all = shrink_to_prior(slow_total.sum(axis=1, keepdims=True), slow_count.sum(axis=1, keepdims=True), 1.0, 1)
        slow = shrink_to_prior(slow_total, slow_count, of_all, max(horizon, 4))
        fast = shrink_to_prior(fast_total, fast_count, slow, max(horizon, 4))
        varies = variability.unit > 0
        noise = np.log(
            np.where(varies, variability.unit, 1) / np.where(varies, variability.level + variability.unit, 1)
        )
        usual_noise = np.median(noise[0, varies[0]]) if varies[0].any() else np.log(0.2)
        return {
            "intercept": np.ones_like(slow),
            "noise": noise - usual_noise,
            "youth": 3 / np.sqrt(variability.values + 1),
            "slow_errors": np.log(slow / of_all),
            "fast_errors": np.log(fast / slow),
        }

    def _dispersions(self, actual: np.ndarray, forecast: Forecast, origins: np.ndarray) -> np.ndarray:
        """[row, series]: the squared errors over the values, both summed over the cells whose mean is a small count."""
        mean = forecast.expected if forecast.is_median else forecast.mean
        if mean is None or not self._counts.any():
            return np.zeros(self._counts.shape)
        actual = np.where(is_small_count(mean, np.ones(1)), actual, np.nan)
        life = 2 * error_half_lives(self.task)[0]
        squares = known_sums((actual - mean) ** 2, origins, self._rows, life)[0]
        sales = known_sums((actual + mean) / 2, origins, self._rows, life)[0]
        ratio = shrink_to_prior(squares, sales, _PRIOR_DISPERSION, 1.0)
        weight = sales / (sales + _PRIOR_SALES)
        usual = shrink_to_prior(
            (weight * ratio).sum(axis=1, keepdims=True), weight.sum(axis=1, keepdims=True), _PRIOR_DISPERSION, 0.1
        )
        return shrink_to_prior(squares, sales, usual, _PRIOR_SALES)

    def _fit(self, row: int) -> tuple[Columns, list[Shape]]:
        """The coefficients by name, and the shapes, from the cells before that row."""
        known = self._cells.row < row
        inputs, errors, rows = self._inputs[known], self._errors[known], self._cells.row[known]
        age = rows.max(initial=0) - rows
        weights = (
            _CELL_WORTH
            * self._cells.weight[known]
            * 0.5 ** (age / half_life(self.task, _MEMORY_HORIZONS, _LEAST_MEMORY_ROWS))
        )

        # Fisher scoring for a gamma regression with a logarithmic link.
        prior = np.array([PRIORS.get(name, 0.0) for name in self._names])
        penalty = np.array([_INTERCEPT_PENALTY if name == "intercept" else _PENALTY for name in self._names])
        information, fitted = (inputs.T * weights) @ inputs + np.diag(penalty), prior.copy()
        for _ in range(_ITERATIONS):
            excess = np.minimum(abs(errors) * np.exp(-inputs @ fitted), LARGEST_RATIO) - 1
            fitted += np.linalg.solve(information, inputs.T @ (weights * excess) - penalty * (fitted - prior))

        predicted, classes = np.exp(inputs @ fitted), self._classes[known]
        standardised, sizes = errors / predicted, predicted * self._units[known]
        place, variability = np.searchsorted(self._rows, row, side="right") - 1, self._variability
        unit, level = variability.unit[place], variability.level[place]
        now = series_classes(unit, level, variability.zeros[place])
        variation = self._positive[place] * unit / np.where(level > 0, level, np.inf)
        shapes = []
        for index in range(CLASSES):
            own, usual = classes == index, float(np.median(variation[now == index])) if index in now else 0.0
            centred = index < DENSE_CLASSES
            shapes.append(
                error_shape(standardised[own], sizes[own], weights[own], self._knots, usual, self._is_median, centred)
            )
        return dict(zip(self._names, fitted, strict=True)), shapes
