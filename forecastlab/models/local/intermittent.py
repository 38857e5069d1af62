"""The method of Teunter, Syntetos and Babai: the chance of a sale and its size are smoothed apart."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.screening.zeros import mostly_zero
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.decomposition import mean_of
from forecastlab.messages.models import TooFewZeros
from forecastlab.models.base import Context, Solved, State
from forecastlab.models.local.history import History, fit_by_series
from forecastlab.models.local.smoothing import ALPHA, LEVEL, SEASON, WEIGHT, Bounds, Smoother, fit_form

_CHANCE = Bounds(alpha=(0.02, 0.3), level=(0.0, 1.0))
_SIZE_ALPHA = 0.1  # a series has too few sales to choose its own
_SPARSE = 0.2  # the share of zeros from which a series is intermittent


@dataclass(frozen=True)
class Intermittent(Solved):
    traits = replace(Solved.traits, new_series="fitted anew", needs_covariate_effects=True)

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if not mostly_zero(task.training_rows(panel), _SPARSE).any():
            raise Unsuitable(TooFewZeros())

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        arrays = fit_by_series(_fit, panel, task, context)
        chance = Smoother.fitted(arrays | {"forms": arrays["chance"], "size": np.ones(panel.series)}, _sold(panel))
        size = Smoother.fitted(arrays | {"forms": arrays["sale"]}, _sizes(panel))
        own = {name: arrays[name] for name in ("unfitted", "spread")}
        facts = {"parameters": chance.parameters + size.parameters}
        return State(chance.arrays("chance.") | size.arrays("sale.") | own, facts)

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        chance = Smoother.of(state.arrays, "chance.").forecast(_sold(panel), origins, 1)
        size = np.nan_to_num(Smoother.of(state.arrays, "sale.").forecast(_sizes(panel), origins, 1))
        point = chance * size
        if not task.wants_mean:
            # The median is zero, or else the quantile of a log-normal size that brings the chances up to one half.
            spread, rank = state.arrays["spread"], 1 - 0.5 / np.maximum(chance, 0.501)
            point = np.where(chance > 0.5, size * np.exp(spread * ndtri(rank) - spread**2 / 2), 0)
            counts = (panel.first_fractional >= origins[:, None])[:, None]
            point = np.where(counts, np.sign(point) * np.maximum(abs(point).round(), 1), point)
        return Forecast(np.repeat(point, task.horizon, axis=1), is_median=not task.wants_mean)


def _sold(panel: Panel) -> Panel:
    """1 or 0 for whether there was a sale."""
    return replace(panel, target=np.where(panel.observed, panel.target != 0, np.nan))


def _sizes(panel: Panel) -> Panel:
    """The sales alone, with gaps between them."""
    return replace(panel, target=np.where(panel.target == 0, np.nan, panel.target))


def _fit(history: History) -> Columns:
    sold = np.where(np.isnan(history.values), np.nan, history.values != 0)
    sizes = np.where(history.values == 0, np.nan, history.values)
    mean = mean_of(sizes, axis=1)
    sale = np.zeros((len(history), 1, SEASON + 1))
    sale[..., WEIGHT], sale[..., ALPHA], sale[:, 0, LEVEL] = 1, _SIZE_ALPHA, np.where(mean == 0, 1, mean)
    variation = mean_of((sizes - mean[:, None]) ** 2, axis=1) / np.maximum(mean**2, 1e-12)
    chance = fit_form(replace(history, values=sold), _CHANCE)[0][:, None]
    return {"chance": chance, "sale": sale, "spread": np.sqrt(np.log1p(variation))}
