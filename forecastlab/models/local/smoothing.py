"""Exponential smoothing's recursion, which ets, theta, intermittent and decomposition all fit and run forward.

A form is one row of numbers: its weight among its series' forms, its rates, and its states, the season's last.
"""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Columns, Panel
from forecastlab.features.decomposition import repeated, straight_line
from forecastlab.models.local.history import CELLS_A_BLOCK, History

WEIGHT, ALPHA, BETA, GAMMA, PHI, MULTIPLIES, LEVEL, TREND, SEASON = range(9)  # as in smoothing_run.c
Range = tuple[float, float]
FREE, ZERO, ONE, RATE = (-np.inf, np.inf), (0.0, 0.0), (1.0, 1.0), (1e-4, 0.9999)
_FIRST_GUESSES = (0.3, 0.1, 0.1, 0.95)  # of the rates
_FIRST_ROWS = 10  # whose line is the first guess of the level and the trend


@dataclass(frozen=True)
class Bounds:
    """Of a form's parameters, in the order of smoothing_fit.c. By default, simple smoothing."""

    alpha: Range = RATE
    trend_share: Range = ZERO  # of alpha
    season_share: Range = ZERO  # of 1 - alpha
    phi: Range = ZERO
    level: Range = FREE
    trend: Range = ZERO

    @property
    def free(self) -> int:
        return sum(low < high for low, high in vars(self).values())


def fit_form(
    history: History,
    bounds: Bounds,
    season: np.ndarray | None = None,
    multiplies: bool = False,
    relative_errors: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' form [series, column], and its sum of squared errors. `season` [series, phase] is the first one."""
    from forecastlab.kernels.statistical.by_series import run_by_series

    series, rows = history.values.shape
    season = np.zeros((series, 1)) if season is None else np.ascontiguousarray(season)
    start = history.values[:, : max(_FIRST_ROWS, season.shape[1])]
    start = start / repeated(season, start.shape[1]) if multiplies else start - repeated(season, start.shape[1])
    level, slope = straight_line(start)
    if bounds.trend == ZERO:
        level = np.nanmean(start, axis=1)
    low, high = (np.tile(ends, (series, 1)) for ends in np.array([*vars(bounds).values(), ZERO]).T)
    parameters = np.column_stack([np.tile(_FIRST_GUESSES, (series, 1)), level, slope, np.zeros(series)]).clip(low, high)
    squares = np.empty(series)
    arrays = [history.values, history.lengths, season, parameters, low, high, squares]
    run_by_series("smoothing_fit", arrays, [rows, season.shape[1], multiplies, relative_errors])
    alpha, trend_share, season_share, phi, level, trend, _ = parameters.T
    rates = [alpha, alpha * trend_share, (1 - alpha) * season_share, phi]
    return np.column_stack([np.ones(series), *rates, np.full(series, multiplies), level, trend, season]), squares


def with_period(forms: np.ndarray, period: int) -> np.ndarray:
    """Forms [series, column] without a season, widened to hold one of zeros."""
    return np.pad(forms, ((0, 0), (0, SEASON + period - forms.shape[1])))


@dataclass(frozen=True, eq=False)
class Smoother:
    """Every series' forms at its first fitted row, and at the training rows' end, for data that lacks those rows."""

    forms: np.ndarray  # [series, form, column], in units of `size`
    end_forms: np.ndarray
    start: np.ndarray  # [series]: steps of the clock
    end: np.ndarray
    size: np.ndarray

    @staticmethod
    def fitted(arrays: Columns, panel: Panel) -> "Smoother":
        """From what `fit_by_series` gave, with `forms` among it."""
        begun = Smoother(arrays["forms"], arrays["forms"], arrays["start"], arrays["end"], arrays["size"])
        ends = (begun.end - panel.clock.offsets)[:, None]
        return replace(begun, end_forms=begun._run(panel, begun.forms, begun.start, ends, 0)[1])

    @staticmethod
    def of(arrays: Columns, prefix: str = "") -> "Smoother":
        return Smoother(*(arrays[prefix + name] for name in ("forms", "end_forms", "start", "end", "size")))

    def arrays(self, prefix: str = "") -> Columns:
        return {prefix + name: values for name, values in vars(self).items()}

    @property
    def parameters(self) -> int:
        return int(np.count_nonzero(self.forms[..., ALPHA:]))

    def forecast(self, panel: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        """[origin, step, series]"""
        offsets = panel.clock.offsets
        from_end = (offsets > self.start) & (origins[0] + offsets >= self.end)
        forms = np.where(from_end[:, None, None], self.end_forms, self.forms)
        at = np.broadcast_to(origins, (panel.series, len(origins)))
        mean = self._run(panel, forms, np.where(from_end, self.end, self.start), at, horizon)[0].transpose(1, 2, 0)
        too_early = origins[:, None] + offsets < self.start  # the first state would know later rows
        return np.where(too_early[:, None], panel.last_values(origins)[:, None], mean)

    def _run(
        self, panel: Panel, forms: np.ndarray, steps: np.ndarray, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forecasts [series, origin, step] by forms that stand at those steps; and the forms at the last origin."""
        from forecastlab.kernels.statistical.by_series import run_by_series

        forms, mean, first = forms.copy(), np.zeros((*origins.shape, horizon)), steps - panel.clock.offsets
        low = int(np.clip(first.min(), 0, panel.rows))
        rows = panel.target[low : origins.max()]
        for block in chunks(panel.series, len(rows), CELLS_A_BLOCK):
            values = np.ascontiguousarray((rows[:, block] / self.size[block]).T)
            at = np.ascontiguousarray(origins[block] - low)
            sizes = [len(rows), forms.shape[1], forms.shape[2] - SEASON, origins.shape[1], horizon]
            run_by_series("smoothing_run", [values, first[block] - low, at, forms[block], mean[block]], sizes)
        mean *= self.size[:, None, None]
        return mean, forms
