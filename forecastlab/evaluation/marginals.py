"""The distribution of each cell on its own: a mean and a quantile function."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.screening.bounds import ValueBounds

_LOWER_KNOTS = (0, 0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4)
_OUTERMOST = 2e-4  # the level that the knots at 0 and 1 stand for, where a distribution has no end
_BY_CELL = ("values", "mean", "floor", "whole", "ceiling", "never_falls")
_MOST_STRETCH = 2.0
_WIDE = 8  # rounding does not move the mean of a distribution that spans more whole numbers
_NEWTON_STEPS, _BISECTIONS = 4, 7


def knot_levels(levels: tuple[float, ...]) -> np.ndarray:
    """The levels at which a quantile function is held: a fixed grid from 0 to 1, and those that a task asks for."""
    upper = [round(1 - level, 3) for level in _LOWER_KNOTS]
    return np.unique([*_LOWER_KNOTS, 0.5, *upper, *levels])


def open_levels(knots: np.ndarray) -> np.ndarray:
    """The knots with both ends moved inwards, for a quantile function that is infinite at 0 and 1."""
    margin = min(_OUTERMOST, knots[1] / 2, (1 - knots[-2]) / 2)
    return knots.clip(margin, 1 - margin)


def interpolation(knots: np.ndarray, levels: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """[knot, level]: the matrix that reads a quantile function at those levels."""
    return np.array([np.interp(levels, knots, one) for one in np.eye(len(knots))])


def integration(knots: np.ndarray) -> np.ndarray:
    """[knot]: the weights of the trapezoid rule, which give a quantile function's mean."""
    return np.convolve(np.diff(knots), [0.5, 0.5])


@dataclass(frozen=True, eq=False)
class Marginals:
    """A cell's quantile function is linear between its `values`, and is then rounded where the series is `whole`."""

    knots: np.ndarray  # [knot]: levels from 0 to 1
    values: np.ndarray  # [origin, step, series, knot], all within the floor and the ceiling
    mean: np.ndarray  # [origin, step, series]
    floor: np.ndarray  # [origin, 1, series]
    whole: np.ndarray  # [origin, 1, series]
    ceiling: np.ndarray  # [origin, step, series]
    never_falls: np.ndarray  # [origin, 1, series]

    def __getitem__(self, origins: slice | np.ndarray) -> "Marginals":
        return Marginals(self.knots, *(vars(self)[name][origins] for name in _BY_CELL))

    @staticmethod
    def side_by_side(parts: list["Marginals"]) -> "Marginals":
        """Of different series, from the same origins."""
        return Marginals(
            parts[0].knots, *(np.concatenate([vars(part)[name] for part in parts], 2) for name in _BY_CELL)
        )

    def widened(self, series: int) -> "Marginals":
        """With more series, which are zero."""

        def padded(name: str) -> np.ndarray:
            widths = [(0, series - size if axis == 2 else 0) for axis, size in enumerate(vars(self)[name].shape)]
            return np.pad(vars(self)[name], widths, constant_values=np.inf if name == "ceiling" else 0)

        return Marginals(self.knots, *map(padded, _BY_CELL))

    def quantiles(self, levels: tuple[float, ...]) -> np.ndarray:
        """[origin, step, series, level], at levels that are knots."""
        values = self.values.take(np.searchsorted(self.knots, levels), axis=-1)
        rounded = values.round() + 0.0  # adding 0 turns -0 into 0
        return rounded if self.whole.all() else np.where(self.whole[..., None], rounded, values)

    @property
    def median(self) -> np.ndarray:
        return self.quantiles((0.5,))[..., 0]

    def at_levels(self, levels: tuple[float, ...]) -> Forecast:
        return Forecast(self.mean, self.quantiles(levels), levels=levels)

    def deviation(self) -> np.ndarray:
        """[origin, step, series]: the standard deviation, near enough to scale errors by."""
        centred = self.quantiles(tuple(self.knots)) - self.mean[..., None]
        return np.sqrt(centred**2 @ integration(self.knots))

    def linearity(self) -> np.ndarray:
        """[origin, step, series]: the squared correlation of a value with its normal score, 1 for a normal one."""
        scores, weights = ndtri(open_levels(self.knots)), integration(self.knots)
        covariance = (self.quantiles(tuple(self.knots)) - self.mean[..., None]) @ (scores * weights)
        variance = self.deviation() ** 2 * (scores**2 @ weights)
        return np.divide(covariance**2, variance, out=np.ones_like(variance), where=variance > 0)

    def moved(self, change: np.ndarray) -> "Marginals":
        """With its mean [origin, step, series] changed by so much, as far as its bounds allow."""
        values, mean = self.values + change[..., None], np.maximum(self.mean + change, self.floor)
        values += (shift_to_mean(values, self.knots, mean, self.floor, self.whole) * (change != 0))[..., None]
        return replace(self, values=np.maximum(values, self.floor[..., None]), mean=mean).capped()

    def capped(self) -> "Marginals":
        """With all that lies above the ceiling put on it. The rest moves up, to keep a mean that is within it.

        Its `values` are changed in place, since they are the largest array of a backtest.
        """
        cells = self.values[..., -1] > self.ceiling
        if not cells.any():
            return self
        values, mean, ceiling = self.values, np.minimum(self.mean, self.ceiling), self.ceiling[cells]
        floor, whole = (np.broadcast_to(each, cells.shape)[cells] for each in (self.floor, self.whole))
        own = values[cells]
        own -= shift_to_mean(-own[:, ::-1], 1 - self.knots[::-1], -mean[cells], -ceiling, whole)[:, None]
        values[cells] = np.clip(own, floor[:, None], ceiling[:, None])
        return replace(self, values=values, mean=mean)

    @staticmethod
    def within(
        bounds: ValueBounds, knots: np.ndarray, values: np.ndarray, mean: np.ndarray, whole: np.ndarray
    ) -> "Marginals":
        """From values and a mean that lie above the floor already. It takes over the array `values`."""
        if bounds.never_falls.any():
            values = np.where(bounds.never_falls[..., None], np.maximum.accumulate(values, axis=1), values)
            mean = np.where(bounds.never_falls, np.maximum.accumulate(mean, axis=1), mean)
        if bounds.open_share is not None:  # a mixture of zero and the open season's distribution
            mean = mean * bounds.open_share
            for share in np.setdiff1d(bounds.open_share[bounds.open_share < 1], 0):
                levels, cells = (knots - (1 - share)) / share, bounds.open_share == share
                values[cells] = values[cells] @ interpolation(knots, levels) * (levels > 0)
        ceiling = np.broadcast_to(np.where(whole, np.floor(bounds.ceiling), bounds.ceiling), mean.shape)
        return Marginals(knots, values, mean, bounds.floor, whole, ceiling, bounds.never_falls).capped()


def mean_of(values: np.ndarray, knots: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """[...]: the mean of quantile functions [..., knot], which are rounded where `whole`."""
    mean = values @ integration(knots)
    rounded = whole & (values[..., -1] - values[..., 0] < _WIDE)
    mean[rounded] = _mean_when_rounded(values[rounded], knots)
    return np.asarray(mean)


def bent_through(
    values: np.ndarray, knots: np.ndarray, ours: np.ndarray, wanted: np.ndarray, levels: tuple[float, ...]
) -> np.ndarray:
    """Quantile functions [..., knot], which are `ours` at the `levels`, bent to pass through `wanted` there."""
    values = values + (wanted - ours) @ interpolation(np.array(levels), knots)
    for index, level in enumerate(levels):  # the other knots must not cross these
        below, above = (
            values[..., : np.searchsorted(knots, level, "right")],
            values[..., np.searchsorted(knots, level) :],
        )
        np.minimum(below, wanted[..., index, None], out=below)
        np.maximum(above, wanted[..., index, None], out=above)
    return np.sort(values, axis=-1)


def stretched_to_mean(values: np.ndarray, knots: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Quantile functions [cell, knot] with their upper half scaled, to keep their median and get that mean."""
    weights = integration(knots)
    above = np.maximum(values - values[:, knots == 0.5], 0)
    change = (mean - values @ weights) / np.maximum(above @ weights, 1e-300)
    return np.asarray(values + change.clip(1 / _MOST_STRETCH - 1, _MOST_STRETCH - 1)[:, None] * above)


def shift_to_mean(
    values: np.ndarray, knots: np.ndarray, mean: np.ndarray, floor: np.ndarray, whole: np.ndarray
) -> np.ndarray:
    """Clipping and rounding change the `mean` of quantile functions [..., knot]. This shift [...] restores it.

    A mean on the floor is left alone, since only a distribution without any width could have it.
    """
    low, high = values[..., 0], values[..., -1]
    rounded = whole & (high - np.maximum(low, floor) < _WIDE)
    cells = np.flatnonzero(((low < floor) | rounded) & (mean > floor) & (high > low))
    rows, shift = values.reshape(-1, len(knots)), np.zeros(mean.size)
    by_cell = [np.broadcast_to(each, mean.shape).ravel() for each in (mean, floor, rounded)]
    for part in chunks(len(cells), len(knots), 1 << 15):
        shift[cells[part]] = _solve_shift(rows[cells[part]], knots, *(each[cells[part]] for each in by_cell))
    return shift.reshape(mean.shape)


def _solve_shift(
    values: np.ndarray, knots: np.ndarray, mean: np.ndarray, floor: np.ndarray, rounded: np.ndarray
) -> np.ndarray:
    """[cell]. The mean is convex in the shift, so Newton's method undoes the clip. Bisection undoes the rounding."""
    weights, shift = integration(knots), np.zeros(len(mean))
    for _ in range(_NEWTON_STEPS):
        clipped = np.maximum(values + shift[:, None], floor[:, None])
        slope = (clipped > floor[:, None]) @ weights
        shift -= (clipped @ weights - mean) / np.maximum(slope, weights[-1])
    values, floor, mean, own = values[rounded], floor[rounded, None], mean[rounded], shift[rounded]
    # The mean jumps where a flat stretch crosses a half, so the last shift that was tried may be far from the best.
    best, least_error = own.copy(), np.full(len(own), np.inf)
    for halving in range(_BISECTIONS):
        error = mean - _mean_when_rounded(np.maximum(values + own[:, None], floor), knots)
        best, least_error = np.where(abs(error) < least_error, own, best), np.minimum(abs(error), least_error)
        own += np.sign(error) / 2 ** (halving + 2)
    shift[rounded] = best
    return shift


def _mean_when_rounded(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """[cell], exactly, from values [cell, knot]."""
    values = values - (start := values[:, :1].round())  # small numbers keep their digits
    nearest = values.round()
    area = nearest * (values - nearest / 2)  # the integral of round(x) from 0
    rise = np.diff(values)
    by_segment = np.divide(np.diff(area), rise, out=nearest[:, 1:].copy(), where=rise > 1e-9)
    return np.asarray(start[:, 0] + by_segment @ np.diff(knots))
