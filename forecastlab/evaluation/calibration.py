"""Turn a model's forecasts into distributions: its point, plus errors of a predicted size and a learnt shape."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.outlook.future import rows_behind
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.screening.bounds import ValueBounds, bounds_at
from forecastlab.data.screening.guard import guarded, hindsight
from forecastlab.data.task import Task
from forecastlab.evaluation.counts import count_quantiles, is_small_count
from forecastlab.evaluation.error_shapes import series_classes
from forecastlab.evaluation.error_sizes import (
    LARGEST_RATIO,
    PRIORS,
    cell_terms,
    covariate_terms,
    error_half_lives,
    gone_at,
    lead_term,
    own_width,
)
from forecastlab.evaluation.known_errors import known_sums, shrink_to_prior
from forecastlab.evaluation.marginals import (
    Marginals,
    bent_through,
    integration,
    mean_of,
    shift_to_mean,
    stretched_to_mean,
)
from forecastlab.evaluation.variability import Variability

_SAVED_HORIZONS = 3.0  # the weight of a saved calibration against the errors on newer data, in horizons of errors
_MOST_WIDENING = 2.0  # of a model's own quantiles
_VALUES_AT_ONCE = 1 << 15


class _Cells(NamedTuple):
    """Each [origin, step, series]."""

    centre: np.ndarray  # what the errors are added to
    size: np.ndarray
    mean: np.ndarray
    classes: np.ndarray
    small: np.ndarray  # a small count, which gets the negative binomial distribution


@dataclass(frozen=True, eq=False)
class Calibration:
    """All that turns forecasts from some origins into distributions. A saved one is that of the data's end."""

    # Each [origin, series].
    scale: np.ndarray  # the error's size, before the terms that differ by step
    lately: np.ndarray  # the factor in `scale` that is owed to the very latest errors
    step_slope: np.ndarray
    unit: np.ndarray
    level: np.ndarray
    zeros: np.ndarray
    counts: np.ndarray  # true where all values so far were whole numbers
    gone: np.ndarray  # true where it has gone to zero, and is forecast so
    dispersion: np.ndarray  # of small counts: the errors' variance over the mean

    coefficients: np.ndarray  # of the terms that differ by cell, in the order of `cell_terms`
    covariate_scalers: np.ndarray  # [mean and scale, known-future covariate, series]
    knots: np.ndarray
    shapes: np.ndarray  # [class of series, step or 1, knot]: quantiles in units of the error's size
    skews: np.ndarray  # [class of series]: how far the mean lies above a median, in those units
    own_share: float  # the weight of the model's own quantiles
    matches_mean: bool = True  # the mean is that of the quantile function, after clipping and rounding
    rounds_own: bool = False  # own quantiles that are kept are still rounded for counts

    def to_stored(self) -> Columns:
        return {name: np.atleast_1d(values) for name, values in vars(self).items()}

    @staticmethod
    def from_stored(arrays: Columns) -> "Calibration":
        numbers = {name: arrays[name].item() for name in ("own_share", "matches_mean", "rounds_own")}
        return Calibration(**arrays | numbers)  # type: ignore[arg-type]

    def marginals(
        self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray, clip: bool = True
    ) -> Marginals:
        """The point forecast stays as the mean or the median, whichever it is."""
        bounds = bounds_at(panel, task, origins) if clip else ValueBounds.none(len(origins), panel.series)
        whole = np.broadcast_to(self.counts[:, None] & (panel.bounds != "none"), bounds.floor.shape)
        if self.own_share == 1 and forecast.quantiles is not None and not self.rounds_own:
            whole = whole & np.isnan(forecast.quantiles[..., 0]).all(axis=1, keepdims=True)
        floor = np.where(whole, np.ceil(bounds.floor), bounds.floor)
        cells = self._cells(forecast, panel, task, origins, floor)
        values = self._of_small_counts(cells, np.arange(len(self.knots))).reshape(-1, len(self.knots))
        mean = cells.mean.flatten()
        floors, wholes = (np.broadcast_to(each, cells.mean.shape).ravel() for each in (floor, whole))
        for at, own, is_kept in self._of_errors(cells, forecast, task, np.arange(len(self.knots))):
            lowest = floors[at, None]
            if self.matches_mean:
                free = ~is_kept & (mean[at] > floors[at])
                # Where values are noisy, the median and the mean are far apart, and each is estimated on its own.
                noisy = free & (cells.classes.ravel()[at] > 0)
                own[noisy] = stretched_to_mean(np.maximum(own[noisy], lowest[noisy]), self.knots, mean[at][noisy])
                if forecast.is_median:
                    mean[at] = mean_of(np.maximum(own, lowest), self.knots, wholes[at])
                else:
                    own += np.where(free, mean[at] - own @ integration(self.knots), 0)[:, None]
                    wanted = np.where(free, mean[at], -np.inf)
                    own += shift_to_mean(own, self.knots, wanted, floors[at], wholes[at])[:, None]
            values[at] = np.maximum(own, lowest)
        shape = cells.mean.shape
        bounds = bounds._replace(floor=floor)
        return Marginals.within(bounds, self.knots, values.reshape(*shape, -1), mean.reshape(shape), whole)

    def at_levels(
        self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray, levels: tuple[float, ...]
    ) -> Forecast:
        """A quick sketch of `marginals` for a blend, which rounds and matches the mean once for all its members."""
        bounds = bounds_at(panel, task, origins) if task.clip else ValueBounds.none(len(origins), panel.series)
        floor = bounds.floor
        cells, knots = self._cells(forecast, panel, task, origins, floor), np.searchsorted(self.knots, levels)
        values = self._of_small_counts(cells, knots, rounded=True)
        for at, own, _ in self._of_errors(cells, forecast, task, knots):
            values.reshape(-1, len(levels))[at] = own
        np.maximum(values, floor[..., None], out=values)
        if forecast.is_median:
            made = Forecast(cells.centre, values, is_median=True, expected=cells.mean, levels=levels)
        else:
            made = Forecast(cells.mean, values, levels=levels)
        return bounds.clip(made) if np.isfinite(bounds.ceiling).any() else made

    def _cells(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray, floor: np.ndarray) -> _Cells:
        mean = point = np.maximum(forecast.mean, floor)
        size = self.sizes(forecast, panel, task, origins)
        classes = series_classes(self.unit, self.level, self.zeros)[:, None]
        if forecast.is_median and self.matches_mean:
            mean = point + size * self.skews[classes] if forecast.expected is None else forecast.expected
            mean = np.maximum(mean, floor) * ~self.gone[:, None]
        small = is_small_count(mean, self.dispersion[:, None]) & (floor == 0) & (size > 0)
        small &= not forecast.is_median or forecast.expected is not None
        if self.own_share == 1 and forecast.quantiles is not None:
            small &= np.isnan(forecast.quantiles[..., 0])
        centre = point if self.matches_mean else forecast.mean
        return _Cells(centre, size, mean, np.broadcast_to(classes, mean.shape).copy(), small)

    def _of_small_counts(self, cells: _Cells, knots: np.ndarray, rounded: bool = False) -> np.ndarray:
        """[origin, step, series, knot], at those positions among the knots. The other cells are left to be filled."""
        if not cells.small.any():
            return np.empty((*cells.small.shape, len(knots)))
        # Reading the table for every cell is faster than placing the small ones' values among the others.
        mean, dispersion = np.where(cells.small, cells.mean, 1), np.where(self.dispersion > 0, self.dispersion, 1)
        return count_quantiles(mean, dispersion[:, None], self.knots, knots, rounded)

    def _of_errors(
        self, cells: _Cells, forecast: Forecast, task: Task, knots: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The other cells, a few at a time: their flat positions, their values, and which are the model's own."""
        shapes, levels = self.shapes, forecast.levels or task.quantiles
        if forecast.is_median and self.matches_mean:
            shapes = shapes - shapes[..., self.knots == 0.5]
        _, steps, series = cells.mean.shape
        rows, others = shapes.reshape(-1, len(self.knots)), np.flatnonzero(~cells.small)
        centres, sizes = cells.centre.ravel(), cells.size.ravel()
        given = (
            None if forecast.quantiles is None or not self.own_share else forecast.quantiles.reshape(-1, len(levels))
        )
        for part in chunks(len(others), len(knots), _VALUES_AT_ONCE):
            at = others[part]
            centre, size = centres[at, None], sizes[at, None]
            shape = cells.classes.ravel()[at] * shapes.shape[1] + (at // series % steps if shapes.shape[1] > 1 else 0)
            values, is_kept = centre + size * rows[:, knots].take(shape, axis=0), np.zeros(len(at), bool)
            if given is not None:
                ours = centre + size * rows[:, np.searchsorted(self.knots, levels)].take(shape, axis=0)
                wanted = _with_own_shape(ours, given[at], centre, self.own_share)
                values = bent_through(values, self.knots[knots], ours, wanted, levels)
                is_kept = ~np.isnan(given[at, 0]) & (self.own_share == 1)
            yield at, values, is_kept

    def sizes(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> np.ndarray:
        """[origin, step, series]: the expected absolute error."""
        rows = origins[:, None, None] + np.arange(task.horizon)[:, None]
        covariates = covariate_terms(panel, task, self.covariate_scalers, rows, np.arange(panel.series))
        terms = cell_terms(forecast.mean, own_width(forecast), self.unit[:, None], self.level[:, None], covariates)
        seen = guarded(panel, task, hindsight(panel, task, origins))
        lead, behind = np.arange(task.horizon)[:, None], rows_behind(seen, origins)[:, None]
        exponent = self.step_slope[:, None] * lead_term(lead + behind if behind.any() else lead, task.horizon)
        for coefficient, term in zip(self.coefficients, terms.values(), strict=True):
            exponent = exponent + coefficient * term
        return np.asarray((self.scale * ~self.gone)[:, None] * np.exp(exponent))

    def updated(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> "Calibration":
        """A saved calibration at the end of newer data, from the model's forecasts at some origins in the new rows."""
        panel, end = guarded(panel, task, panel.rows), np.array([panel.rows])
        now, was_constant = Variability.before(panel, task, end), self.unit == 0
        usual = replace(
            self,
            scale=np.where(was_constant, now.unit, self.scale / self.lately),
            unit=np.where(was_constant, now.unit, self.unit),
            level=np.where(was_constant, now.level, self.level),
            zeros=now.zeros,
            gone=gone_at(panel, task, end),
            counts=self.counts & (panel.first_fractional >= panel.rows),
        )
        sizes = usual.sizes(forecast, panel, task, origins)
        ratios = abs(panel.actuals(origins, task.horizon) - forecast.mean) / np.where(sizes > 0, sizes, np.nan)
        (slow_total, slow_count), (fast_total, fast_count) = (
            known_sums(np.minimum(ratios, LARGEST_RATIO), origins, end, life) for life in error_half_lives(task)
        )
        # Series are correlated, so the saved calibration's weight grows with the root of their count.
        stretch = max(task.horizon, 4)
        saved = _SAVED_HORIZONS * stretch
        of_all = shrink_to_prior(slow_total.sum(), slow_count.sum(), 1.0, saved * np.sqrt(panel.series))
        slow = shrink_to_prior(slow_total, slow_count, of_all, saved)
        fast = shrink_to_prior(fast_total, fast_count, slow, stretch)
        left = 0.5 ** ((panel.rows - origins[0]) / error_half_lives(task)[1])
        lately = self.lately**left * (fast / slow) ** PRIORS["fast_errors"]
        dispersion = np.where(usual.counts, self.dispersion * slow**2, 0)
        return replace(usual, scale=usual.scale * slow * lately, lately=lately, dispersion=dispersion)


def _with_own_shape(ours: np.ndarray, own: np.ndarray, centre: np.ndarray, share: float) -> np.ndarray:
    """Calibrated quantiles [cell, level], moved by that share to the shape of a model's own, but not its width."""
    if share < 1:
        width = own[..., -1] - own[..., 0]
        ratio = (ours[..., -1] - ours[..., 0]) / np.where(width > 0, width, np.nan)
        own = centre + (own - centre) * ratio.clip(max=_MOST_WIDENING)[:, None]
        own = ours + share * (own - ours)
    return np.where(np.isnan(own), ours, own)
