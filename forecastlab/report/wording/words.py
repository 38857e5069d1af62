"""Numbers, metrics and units as a reader sees them."""

import math
import re
from collections.abc import Iterable

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.metrics import METRICS

BLANK = "-"
_MEANINGS = {
    "rmse": "root mean squared error: the typical size of a miss, with large misses counting extra",
    "mse": "mean squared error: the average squared miss",
    "mae": "mean absolute error: the average size of a miss",
    "mase": "mean absolute scaled error: the average miss, relative to that of repeating the last season",
    "mape": "mean absolute percentage error: the average miss, in percent of the actual value",
    "smape": "symmetric percentage error: the average miss, in percent of the mean of actual value and forecast",
    "wape": "weighted percentage error: all misses, in percent of all actual values",
    "pinball": "quantile loss: it rewards ranges that are both narrow and honest",
    "crps": "continuous ranked probability score: the average miss of the whole forecast distribution",
}
_NAMES = {"smape": "sMAPE", "pinball": "pinball loss", "r2": "R²"}


def metric_name(metric: str) -> str:
    """A user's own keeps its spelling."""
    return _NAMES.get(metric, metric.upper() if metric in METRICS else metric)


def meaning(metric: str) -> str:
    return _MEANINGS.get(metric, "mean of a loss that task.metrics defines")


def metric_with_unit(metric: str, panel: Panel, task: Task) -> str:
    if metric not in METRICS:
        return metric
    unit = "standard deviations" if task.units == "standardised" else f"units of {panel.target_name}"
    unit = unit.replace("units of units", "units")
    special = {"mse": f"{unit}, squared", "mase": "1 = seasonal naive", "mape": "%", "smape": "%", "wape": "%"}
    return f"{metric_name(metric)} ({special.get(metric, unit)})"


def number(value: float, like: float | None = None, sign: str = "") -> str:
    """With the decimals that give `like`, by default the value itself, five digits, or four below 1."""
    if not math.isfinite(value):
        return BLANK
    size = abs(like or value) or 1
    if not 1e-4 <= size < 1e9:
        return f"{value:{sign}.4g}"
    decimals = max(0, (4 if size >= 1 else 3) - math.floor(math.log10(size)))
    return f"{value:{sign},.{decimals}f}"


def brief(value: float, sign: str = "") -> str:
    """Three digits, for a difference or a cost."""
    if not math.isfinite(value):
        return BLANK
    return f"{value:{sign},.0f}" if 100 <= abs(value) < 1e9 else f"{value:{sign if value else ''}z.3g}"


def amount(value: float, sign: str = "") -> str:
    """A quantity to plan with: whole from 100 up, and else with three digits."""
    return brief(value, sign) if abs(value) < 1e9 or not math.isfinite(value) else f"{value:{sign},.0f}"


def time(stamp: object) -> str:
    """Text is as it was written, and a date at midnight loses its hour."""
    return stamp if isinstance(stamp, str) else str(stamp).removesuffix(" 00:00:00")


def percent(share: float, sign: str = "") -> str:
    if not math.isfinite(share):
        return BLANK
    return f"{share:{sign if share else ''},.{2 if 0 < abs(share) < 0.001 else 1}%}"


def change(gain: float) -> str:
    """A share by which an error fell, such as `12.5% lower`."""
    if not math.isfinite(gain) or not gain:
        return "no lower"
    return f"{percent(abs(gain))} {'lower' if gain > 0 else 'higher'}"


def p_value(p: float) -> str:
    return BLANK if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_statement(p: float) -> str:
    return f"p = {p_value(p)}" if p >= 0.001 else f"p {p_value(p)}"


def listed(items: Iterable[str], most: int = 5) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def total_name(labels: Iterable[str]) -> str:
    """From its labels, coarsest first."""
    return " / ".join(filter(None, labels)) or "All series"


def natural_order(name: str) -> list[str | int]:
    """A key that sorts s2 before s10."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d{1,18})", name))]
