"""Exponential smoothing: statsmodels fits each series' forms, which are then run forward and averaged by AICc."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from forecastlab.data.clock import DAY
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.messages.models import TooLongForEts, TooManySeriesForEts, TooManyZerosForEts
from forecastlab.models.base import Context, Solved, State

_FEWEST_VALUES = 8
_FEWEST_FOR_FORM = 16  # rows; a form that was chosen on fewer is chosen again
_FITTED_ROWS, _FITTED_SEASONS = 400, 6  # the larger of these, from the end of the training rows
_LONGEST_SEASON = 168
_LONGEST_ESTIMATED_SEASON = 12  # longer ones start from a decomposition
_KEPT_FORMS = 3
_LEAST_FAVOURED_WEIGHT = 0.1
_MOST_SERIES = 1000
_MOST_ZEROS = 0.5
_WEIGHT, _ALPHA, _BETA, _GAMMA, _PHI, _MULTIPLIES, _LEVEL, _TREND, _SEASON = range(9)  # a form's columns
Form = tuple[bool, str | None]  # whether there is a damped trend, and the kind of season


@dataclass(frozen=True)
class Ets(Solved):
    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        values = task.training_rows(panel)
        if 0 < panel.clock.seconds < DAY or (not panel.clock.seconds and len(values) > 2 * _FITTED_ROWS):
            raise Unsuitable(TooLongForEts())
        if (values == 0).sum() > _MOST_ZEROS * (~np.isnan(values)).sum():
            raise Unsuitable(TooManyZerosForEts())
        if panel.series > _MOST_SERIES:
            raise Unsuitable(TooManySeriesForEts(_MOST_SERIES))

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        period = task.season if task.season <= _LONGEST_SEASON else 1
        first = max(task.train_start, task.train_end - max(_FITTED_ROWS, _FITTED_SEASONS * period))
        history = panel.target[first : task.train_end]
        forms = np.zeros((panel.series, _KEPT_FORMS, _SEASON + period))
        start, size = np.zeros(panel.series, np.int64), np.ones(panel.series)
        for series, values in enumerate(history.T):
            seen = np.flatnonzero(~np.isnan(values))
            if len(seen) >= _FEWEST_VALUES:
                start[series], size[series] = seen[0], abs(values[seen]).mean() or 1.0
                bridged = np.interp(np.arange(seen[0], seen[-1] + 1), seen, values[seen])
                candidates = _candidates(bridged, period)
                if context.chosen is not None and task.rolling:  # a rolling study refits nearly every model
                    candidates = _still_worth_fitting(candidates, context.chosen, series, period)
                fitted = _best_forms(bridged / size[series], period, candidates)
                forms[series, : len(fitted)] = fitted
        unfitted = forms[:, 0, _WEIGHT] == 0
        first_step = np.broadcast_to(panel.clock.offsets + first, panel.series).copy()
        arrays = {"forms": forms, "start": start, "size": size, "history": history, "first_step": first_step}
        return State(arrays | {"unfitted": unfitted}, {"parameters": int(np.count_nonzero(forms[..., _ALPHA:]))})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        arrays = state.arrays
        # Time counts from the first fitted row. The stored rows bridge the way to data that starts later.
        shift = panel.clock.offsets - arrays["first_step"]
        times = origins[:, None] + shift  # [origin, series]
        values = np.full((max(int(times.max()), len(arrays["history"])) + 1, panel.series), np.nan)
        values[: len(arrays["history"])] = arrays["history"]
        row, series = np.nonzero(panel.observed[: origins[-1]] & (np.arange(origins[-1])[:, None] + shift >= 0))
        values[row + shift[series], series] = panel.target[row, series]

        mean = np.repeat(panel.filled[origins - 1, None], task.horizon, axis=1)
        smoother = _Smoother(arrays["forms"], arrays["start"])
        for time in range(int(times.max()) + 1):
            at, series = np.nonzero((times == time) & (time >= arrays["start"]))
            if len(at):
                mean[at, :, series] = (smoother.forecast(time, task.horizon) * arrays["size"][:, None])[series]
            smoother.update(time, values[time] / arrays["size"])
        return Forecast(mean)


class _Smoother:
    """The state-space recursions of every form of every series at once. A gap leaves the state on its course."""

    def __init__(self, forms: np.ndarray, start: np.ndarray) -> None:
        self.forms, self.start = np.moveaxis(forms, -1, 0), start  # [column, series, form]
        self.level, self.trend, self.season = self.forms[_LEVEL], self.forms[_TREND], forms[..., _SEASON:].copy()
        self.multiplies = self.forms[_MULTIPLIES] > 0

    def _phases(self, time: int, steps: int) -> np.ndarray:
        return (time - self.start[:, None, None] + np.arange(steps)) % self.season.shape[-1]

    def forecast(self, time: int, horizon: int) -> np.ndarray:
        """[series, step]."""
        reach = np.cumsum(self.forms[_PHI][..., None] ** np.arange(1, horizon + 1), axis=-1)
        base = self.level[..., None] + self.trend[..., None] * reach
        season = np.take_along_axis(self.season, self._phases(time, horizon), axis=-1)
        made = np.where(self.multiplies[..., None], base * season, base + season)
        return np.einsum("nf,nfh->nh", self.forms[_WEIGHT], made)

    def update(self, time: int, values: np.ndarray) -> None:
        phase, begun = self._phases(time, 1), (time >= self.start)[:, None]
        season = np.take_along_axis(self.season, phase, axis=-1)[..., 0]
        trend = self.forms[_PHI] * self.trend
        base = self.level + trend
        error = np.nan_to_num(values[:, None] - np.where(self.multiplies, base * season, base + season)) * begun
        of_level = self._relative(error, season)
        self.level = np.where(begun, base + self.forms[_ALPHA] * of_level, self.level)
        self.trend = np.where(begun, trend + self.forms[_BETA] * of_level, self.trend)
        season = season + self.forms[_GAMMA] * self._relative(error, self.level)
        np.put_along_axis(self.season, phase, season[..., None], axis=-1)

    def _relative(self, error: np.ndarray, factor: np.ndarray) -> np.ndarray:
        # Newer data may reach zero, which a multiplicative form never saw.
        return error / np.where(self.multiplies, np.maximum(factor, 0.01), 1)


def _best_forms(values: np.ndarray, period: int, candidates: list[Form]) -> np.ndarray:
    """[form, column], weighted by AICc; none where no form could be fitted."""
    fitted = sorted(_fitted_forms(values, period, candidates), key=lambda pair: pair[0])[:_KEPT_FORMS]
    forms = np.array([form for _, form in fitted]).reshape(-1, _SEASON + period)
    weights = np.exp([(fitted[0][0] - score) / 2 for score, _ in fitted])
    forms[:, _WEIGHT] = weights / weights.sum()
    return forms


def _candidates(values: np.ndarray, period: int) -> list[Form]:
    seasonals: list[str | None] = [None]
    if period > 1 and len(values) >= _rows_for_season(period):
        seasonals += ["add", "mul"] if values.min() > 0 else ["add"]
    return list(product((False, True), seasonals))


def _rows_for_season(period: int) -> int:
    return max(2 * period, period + 10)


def _still_worth_fitting(candidates: list[Form], earlier: State, series: int, period: int) -> list[Form]:
    """The forms that an earlier fit gave weight, and the seasonal ones if the series was then too short for them."""
    if (
        len(earlier.arrays["history"]) - earlier.arrays["start"][series] < _FEWEST_FOR_FORM
        or earlier.arrays["unfitted"][series]
    ):
        return candidates
    favoured: list[Form] = []
    for form in earlier.arrays["forms"][series]:
        if form[_WEIGHT] >= _LEAST_FAVOURED_WEIGHT:
            seasonal = "mul" if form[_MULTIPLIES] else "add"
            favoured.append((bool(form[_PHI]), seasonal if form[_SEASON:].any() else None))
    if len(earlier.arrays["history"]) - earlier.arrays["start"][series] < _rows_for_season(period):
        favoured += [(trend, seasonal) for trend, seasonal in candidates if seasonal]
    return [form for form in candidates if form in favoured] or candidates


def _fitted_forms(values: np.ndarray, period: int, candidates: list[Form]) -> Iterator[tuple[float, np.ndarray]]:
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    for trend, seasonal in candidates:
        decomposed = seasonal and period > _LONGEST_ESTIMATED_SEASON
        with warnings.catch_warnings(action="ignore"):
            try:
                result = ETSModel(
                    values,
                    error="mul" if seasonal == "mul" else "add",
                    trend="add" if trend else None,
                    damped_trend=trend,
                    seasonal=seasonal,
                    seasonal_periods=period if seasonal else None,
                    initialization_method="heuristic" if decomposed else "estimated",
                ).fit(disp=False, maxiter=50)
            except (ValueError, ArithmeticError):
                continue
            score = result.aicc + (2 * period if decomposed else 0)  # statsmodels does not count a decomposition
        form = np.zeros(_SEASON + period)
        form[[_ALPHA, _LEVEL, _MULTIPLIES]] = result.smoothing_level, result.initial_level, seasonal == "mul"
        if trend:
            form[[_BETA, _PHI, _TREND]] = result.smoothing_trend, result.damping_trend, result.initial_trend
        if seasonal:
            form[_GAMMA], form[_SEASON:] = result.smoothing_seasonal, result.initial_seasonal
        if np.isfinite([score, *form]).all():
            yield score, form
