"""Each metric is a function of sums of elementwise losses, so any subset of origins can be scored again."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.evaluation.crps import crps
from forecastlab.evaluation.marginals import Marginals
from forecastlab.evaluation.naive_errors import naive_errors
from forecastlab.evaluation.own_metrics import own_losses

Sums = Mapping[str, Any]  # loss name -> a number, or arrays of one shape

# Each metric's formula, and the sums that it takes.
_FORMULAS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "rmse": (lambda squared, cells: np.sqrt(squared / cells), ("squared", "cells")),
    "mse": (np.divide, ("squared", "cells")),
    "mae": (np.divide, ("absolute", "cells")),
    "mase": (np.divide, ("scaled", "scaled_cells")),
    "mape": (lambda loss, cells: 100 * loss / cells, ("relative", "relative_cells")),
    "smape": (lambda loss, cells: 200 * loss / cells, ("symmetric", "symmetric_cells")),
    "wape": (lambda loss, size: 100 * loss / size, ("raw_absolute", "raw_size")),
    "r2": (
        lambda squared, total, squares, cells: 1 - squared / (squares - total**2 / cells),
        ("squared", "actual", "actual_squared", "cells"),
    ),
    "same_sign": (np.divide, ("same_sign", "cells")),
    "direction": (np.divide, ("direction", "direction_cells")),
    "pinball": (np.divide, ("pinball", "cells")),
    "coverage": (np.divide, ("covered", "cells")),
    "bias": (np.divide, ("signed", "cells")),
    "crps": (np.divide, ("crps", "cells")),
}
METRICS = tuple(_FORMULAS)
_OWN = "own_"  # the prefix of the sum of a user's metric
_ROUNDING = 1e-14  # of the actual value. A smaller error is none, or a blend of exact forecasts would lose to them


def metric_names(task: Task) -> tuple[str, ...]:
    return (*METRICS, *task.own_metrics)


def _formula(name: str) -> tuple[Callable[..., Any], tuple[str, ...]]:
    return _FORMULAS.get(name) or (np.divide, (_OWN + name, "cells"))


def needed(name: str, sums: Sums) -> Sums:
    """Only the sums that the metric reads."""
    return {loss: sums[loss] for loss in _formula(name)[1]}


def metric(name: str, sums: Sums) -> np.ndarray:
    """NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.asarray(_formula(name)[0](*needed(name, sums).values()), np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def totals(sums: Sums) -> dict[str, np.float64]:
    return {name: np.sum(values, dtype=np.float64) for name, values in sums.items()}


def scores(sums: Sums) -> dict[str, Any]:
    """Every metric over all cells, None where undefined, and the counts of cells that some had to skip."""
    total = totals(sums)
    own = [loss.removeprefix(_OWN) for loss in sums if loss.startswith(_OWN)]
    values = {name: float(metric(name, total)) for name in (*METRICS, *own)}
    skipped = {"mase": "scaled_cells", "mape": "relative_cells", "smape": "symmetric_cells"}
    return (
        {"cells": int(total["cells"])}
        | {name: None if np.isnan(value) else value for name, value in values.items()}
        | {f"{name}_skipped_cells": int(total["cells"] - total[cells]) for name, cells in skipped.items()}
    )


class Scorer:
    """The elementwise losses of one task."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.panel, self.task = panel, task
        self.training = _training_scaler(panel, task.train_start, task.train_end)
        standardised = task.units == "standardised"
        self.per_unit = 1 / self.training.scale if standardised else None
        # R² does not depend on a common centre, and one keeps its sums exact for large values.
        self.centre = self.training.mean if standardised else self.training.mean.mean()
        self.lag = task.season if task.season < task.train_end else 1  # of MASE's naive forecast
        self.flat = self.naive_error(np.array([task.train_end]))[0] == 0  # [series]: MASE is undefined

    def naive_error(self, origins: np.ndarray) -> np.ndarray:
        """[origin, series]: the mean absolute change over a season, before each origin; NaN if none is known."""
        return naive_errors(self.panel, self.lag, origins)

    def losses(
        self,
        split: str,
        origins: np.ndarray,
        forecast: Forecast,
        median: np.ndarray | None = None,
        marginals: Marginals | None = None,
    ) -> dict[str, np.ndarray]:
        """Each [origin, step, series], and 0 in cells that are not scored. A `median` takes the absolute errors."""
        actual = self.task.actuals(self.panel, split, origins)
        if forecast.mean.shape != actual.shape:
            raise ValueError(f"Forecasts of shape {forecast.mean.shape} cannot be scored against {actual.shape}.")
        mean, scored = forecast.mean, ~np.isnan(actual)
        complete = scored.all()

        def kept(values: np.ndarray) -> np.ndarray:
            return values if complete else np.where(scored, values, 0)

        def in_units(values: np.ndarray) -> np.ndarray:
            return values if self.per_unit is None else values * self.per_unit

        def errors(point: np.ndarray) -> np.ndarray:
            signed = kept(point - actual)
            signed[abs(signed) <= _ROUNDING * size] = 0
            return signed

        size = kept(abs(actual))
        raw_signed = errors(mean)
        raw_error = abs(raw_signed if median is None else errors(median))
        both = size + kept(abs(mean if median is None else median))
        signed, centred = in_units(raw_signed), in_units(kept(actual - self.centre))
        naive = np.where(self.flat, 0, np.nan_to_num(self.naive_error(origins)))[:, None]
        last = self.panel.last_values(origins)[:, None]
        change = np.diff(actual, axis=1, prepend=last)
        # Where a denominator is zero, 1 is added to it and the loss is 0. That is faster than np.where.
        has_size, has_both = size > 0, both > 0
        losses = {
            "cells": scored,
            "signed": signed,
            "absolute": in_units(raw_error),
            "squared": signed * signed,
            "actual": centred,
            "actual_squared": centred * centred,
            "raw_absolute": raw_error,
            "raw_size": size,
            "scaled": raw_error * ((naive > 0) / (naive + (naive == 0))),
            "scaled_cells": scored & (naive > 0),
            "relative": raw_error * has_size / (size + ~has_size),
            "relative_cells": has_size,
            "symmetric": raw_error / (both + ~has_both),
            "symmetric_cells": has_both,
            "same_sign": scored & ((mean > self.training.mean) == (actual > self.training.mean)),
            "direction": np.sign(np.diff(mean, axis=1, prepend=last)) == np.sign(change),
            "direction_cells": ~np.isnan(change),
        }
        quantiles = forecast.quantiles
        if quantiles is None:
            quantiles = np.broadcast_to(mean[..., None], (*mean.shape, len(self.task.quantiles)))
        pinball = np.zeros_like(actual)
        for index, level in enumerate(self.task.quantiles):
            miss = actual - quantiles[..., index]
            pinball += np.maximum(level * miss, (level - 1) * miss)
        losses["pinball"] = in_units(kept(pinball)) / len(self.task.quantiles)
        losses["covered"] = (quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])
        if marginals is None:  # a sketch, to choose a checkpoint by
            losses["crps"] = losses["absolute"] if forecast.quantiles is None else 2 * losses["pinball"]
        elif self.task.is_large(self.panel) and "crps" not in (
            self.task.metric,
            *(each.name for each in self.task.metrics),
        ):
            losses["crps"] = np.full(actual.shape, np.nan)  # it would take longer than all other metrics
        else:
            losses["crps"] = in_units(kept(crps(marginals, np.nan_to_num(actual))))
        for name, own in self.task.own_metrics.items():
            losses[_OWN + name] = own_losses(own, actual, Forecast(mean, quantiles, levels=self.task.quantiles))
        return losses


@per_panel
def _training_scaler(panel: Panel, start: int, end: int) -> Scaler:
    return Scaler.fit(panel.target[start:end])


class Tally:
    """Loss sums by origin, by step and by series, added up a run of origins at a time."""

    def __init__(self) -> None:
        self._by_origin_and_step: dict[str, list[np.ndarray]] = {}
        self._by_series: dict[str, np.ndarray] = {}

    def add(self, losses: dict[str, np.ndarray]) -> None:
        for name, values in losses.items():
            values = values.astype(np.int32 if values.dtype == bool else np.float64, copy=False)
            # With few series, `sum` takes several times as long over the last axis, or over the first two at once.
            self._by_origin_and_step.setdefault(name, []).append(np.einsum("oks->ok", values))
            self._by_series[name] = self._by_series.get(name, 0.0) + values.sum(axis=0).sum(axis=0)

    def by_axis(self) -> dict[str, dict[str, np.ndarray]]:
        joined = {name: np.concatenate(parts, dtype=np.float64) for name, parts in self._by_origin_and_step.items()}
        return {
            "origin": {name: values.sum(axis=1) for name, values in joined.items()},
            "step": {name: values.sum(axis=0) for name, values in joined.items()},
            "series": self._by_series,
        }
