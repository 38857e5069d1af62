"""A blend of distributions: each member is calibrated, and their quantiles are averaged level by level."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress

import numpy as np
from scipy.special import ndtri

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.screening.guard import guarded
from forecastlab.data.task import Task
from forecastlab.evaluation.blend_weights import Evidence, MemberKinds, loss_powers, memory_half_lives
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.calibrator import Calibrator
from forecastlab.evaluation.known_errors import evenly_spread, fading_sums
from forecastlab.evaluation.metrics import Scorer
from forecastlab.evaluation.variability import Variability

_CELLS_AT_ONCE, _SAMPLED_CELLS = 1 << 16, 100_000
_LARGEST_ERROR = 5.0  # naive errors; a cell that most members miss by more is scaled down to it
_DERIVED = 0.25  # a factor on a member's weight in the blend's mean, where its own mean was derived from a median
Forecasts = Iterable[Callable[[], Forecast]]  # each member's, read only where it has weight


def blend_levels(task: Task) -> tuple[float, ...]:
    """A blend needs a median and a width, whatever quantiles the task asks for."""
    return tuple(sorted({0.1, 0.5, 0.9, *task.quantiles}))


@dataclass(frozen=True, eq=False)
class Blend:
    """The weights and the members' calibrations as of one row. A rolling task's goes on learning on newer data."""

    members: MemberKinds
    calibrations: list[Calibration | None]  # None leaves a member's forecast as it is
    evidence: Evidence
    end_step: int  # that row, on the clock, since newer data may start at another row
    prior: np.ndarray  # [step or 1, series or 1, member]: a further factor on the weights

    @staticmethod
    def untested(members: MemberKinds, calibrations: list[Calibration | None], series: int) -> "Blend":
        """Without a backtest, the models count equally."""
        count = len(calibrations)
        evidence = Evidence(
            np.zeros((1, 2, series, count)), np.zeros((1, 2, series)), np.ones((1, series)), np.zeros((1, count, count))
        )
        return Blend(members, calibrations, evidence, np.iinfo(np.int32).max, np.ones((1, 1, count)))

    def to_stored(self) -> Columns:
        arrays = vars(self.members) | vars(self.evidence) | {"end_step": np.array([self.end_step]), "prior": self.prior}
        for index, calibration in enumerate(self.calibrations):
            arrays |= {
                f"{index}.{name}": each for name, each in (calibration.to_stored() if calibration else {}).items()
            }
        return arrays

    @staticmethod
    def from_stored(arrays: Columns) -> "Blend":
        members = MemberKinds(arrays["starting_weights"], arrays["is_pretrained"])
        stored = [with_prefix(arrays, f"{index}.") for index in range(len(members.is_pretrained))]
        calibrations = [Calibration.from_stored(each) if each else None for each in stored]
        evidence = Evidence(arrays["losses"], arrays["cells"], arrays["unit"], arrays["products"])
        return Blend(members, calibrations, evidence, int(arrays["end_step"][0]), arrays["prior"])

    def shares(self, task: Task) -> np.ndarray:
        """[member]: the weights, averaged over steps and series."""
        return np.asarray(self._weights(self.evidence, task).mean(axis=(0, 1, 2)))

    def forecast(self, forecasts: Forecasts, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        """Where the origins lie past its end, each one's weights take in the losses at the earlier ones."""

        def distribution(read: Callable[[], Forecast], calibration: Calibration | None) -> Forecast:
            if calibration is None:
                return read().clipped(panel, origins) if task.clip else read()
            return _sketch(read(), panel, task, origins, [(np.arange(len(origins)), calibration)])

        sketches: Forecasts = [partial(distribution, *pair) for pair in zip(forecasts, self.calibrations, strict=True)]
        evidence, end = self.evidence, self.end_step - panel.clock.first_step
        if task.rolling and end <= origins[0] < origins[-1]:
            sketches = [cache(sketch) for sketch in sketches]
            actual = guarded(panel, task, panel.rows).actuals(origins, task.horizon)
            new = _evidence([_losses(sketch(), actual, task) for sketch in sketches], task, origins, origins)
            left = 0.5 ** ((origins - end)[:, None, None] / memory_half_lives(task)[:, None])  # [row, memory, 1]
            losses, cells = left[..., None] * evidence.losses + new[0], left * evidence.cells + new[1]
            evidence = replace(evidence, losses=losses, cells=cells)
        return _blended(sketches, self._weights(evidence, task), task)

    def _weights(self, evidence: Evidence, task: Task) -> np.ndarray:
        """[row, step or 1, series, member]"""
        weights = evidence.weights(task, self.members)[:, None] * self.prior
        weights += self.prior * ~weights.any(axis=-1, keepdims=True)
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class Blender:
    """Learns from the members' forecasts over a backtest. It reads them one at a time, and keeps only sums."""

    def __init__(
        self, panel: Panel, task: Task, members: MemberKinds, forecasts: Forecasts, origins: np.ndarray, at: np.ndarray
    ) -> None:
        """The `forecasts` are from `origins`, and blends are wanted at the rows `at`."""
        self.panel, self.task, self.members, self._rows = panel, task, members, np.union1d(origins, at)
        self._calibrators: list[Calibrator] = []
        seen = guarded(panel, task, task.train_end)
        actual = task.actuals(seen, "validation", origins)

        unit = _units(seen, task, self._rows)
        sample, errors = evenly_spread(panel.series, max(1, _SAMPLED_CELLS // actual[..., 0].size)), []

        def losses() -> Iterator[np.ndarray]:
            for read in forecasts:
                self._calibrators.append(calibrator := Calibrator(panel, task, origins, forecast := read(), at))
                sketch = self._sketch(forecast, calibrator, origins)
                errors.append((actual - _point(sketch, task))[..., sample])
                parts = chunks(len(origins), task.horizon * panel.series, _CELLS_AT_ONCE)
                yield np.concatenate([_losses(sketch[part], actual[part], task) for part in parts], axis=1)
                del forecast, sketch  # before the next member's are made

        sums = _evidence(losses(), task, origins, self._rows)
        own_unit = unit[np.searchsorted(self._rows, origins)][:, None, sample]
        self._evidence = Evidence(*sums, unit, _products(np.stack(errors, -1), own_unit, task, origins, self._rows))

    def weights(self, at: np.ndarray) -> np.ndarray:
        """[row, series, member]"""
        return self._evidence[np.searchsorted(self._rows, at)].weights(self.task, self.members)

    def forecast(self, forecasts: Forecasts, origins: np.ndarray) -> Forecast:
        pairs = zip(forecasts, self._calibrators, strict=True)
        sketches = [lambda pair=pair: self._sketch(pair[0](), pair[1], origins) for pair in pairs]
        return _blended(sketches, self.weights(origins)[:, None], self.task)

    def blend(self, row: int) -> tuple[Blend, np.ndarray]:
        """As of that row, and which [member] are in it."""
        at = np.array([row])
        evidence = self._evidence[np.searchsorted(self._rows, at)]
        kept = evidence.worth_keeping(self.task, self.members)
        calibrations: list[Calibration | None] = [each.calibration(at) for each in compress(self._calibrators, kept)]
        evidence, end_step = evidence.of_members(kept), row + self.panel.clock.first_step
        return Blend(self.members[kept], calibrations, evidence, end_step, np.ones((1, 1, kept.sum()))), kept

    def _sketch(self, forecast: Forecast, calibrator: Calibrator, origins: np.ndarray) -> Forecast:
        return _sketch(forecast, self.panel, self.task, origins, calibrator.calibrations(origins, _CELLS_AT_ONCE))


def _units(panel: Panel, task: Task, rows: np.ndarray) -> np.ndarray:
    """[row, series]: what a series' loss is measured in, so that a large one does not choose for the others.

    That is its naive error or, under a metric of percentages, its level.
    """
    if task.metric in ("mape", "smape"):
        return Variability.before(panel, task, rows).level
    unit = Scorer(panel, task).naive_error(rows)
    return np.nan_to_num(np.where(unit > 0, unit, 0.1 * abs(panel.last_values(rows))))


def _sketch(
    forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray, parts: Iterable[tuple[np.ndarray, Calibration]]
) -> Forecast:
    """A member's mean and quantiles, from its calibration at each run of origins."""
    levels = blend_levels(task)
    return Forecast.joined([own.at_levels(forecast[at], panel, task, origins[at], levels) for at, own in parts])


def _point(forecast: Forecast, task: Task) -> np.ndarray:
    """The mean or the median, whichever the metric scores."""
    if task.wants_mean or forecast.levels is None:
        return forecast.mean if forecast.expected is None else forecast.expected
    median = forecast.arrays["quantiles"][..., forecast.levels.index(0.5)]
    return np.where(np.isnan(median), forecast.mean, median)


def _products(errors: np.ndarray, unit: np.ndarray, task: Task, origins: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Those of an Evidence, from errors [origin, step, series, member] and their `unit` [origin, 1, series]."""
    errors = np.nan_to_num(errors) / np.where(unit > 0, unit, np.inf)[..., None]
    errors /= np.maximum(np.median(abs(errors), axis=-1, keepdims=True) / _LARGEST_ERROR, 1)
    products = (errors.swapaxes(2, 3) @ errors).reshape(*errors.shape[:2], -1)
    return fading_sums(products, origins, at, memory_half_lives(task)[0]).reshape(len(at), errors.shape[-1], -1)


def _losses(forecast: Forecast, actual: np.ndarray, task: Task) -> np.ndarray:
    """[memory, origin, step, series], on the scale of an absolute error, raised to the `loss_powers`.

    The slow memory takes the quantile loss, with extra weight on the point that the metric scores. The fast one takes
    that point's error alone, since a member that fails also widens its quantiles, which would hide the failure.
    """
    point_loss = quantile_loss = abs(actual - _point(forecast, task))
    if forecast.levels is not None:
        levels, miss = np.array(forecast.levels), actual[..., None] - forecast.arrays["quantiles"]
        for_normal_errors = np.exp(-(ndtri(levels) ** 2) / 2).sum() / 2
        quantile_loss = (miss @ levels - np.minimum(miss, 0) @ np.ones(len(levels))) / for_normal_errors
    slow, fast = loss_powers(task)
    return np.array([((quantile_loss + 2 * point_loss) / 3) ** slow, point_loss**fast])


def _evidence(
    losses: Iterable[np.ndarray], task: Task, origins: np.ndarray, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `losses` and the `cells` of an Evidence, from each member's `_losses`."""

    def sums(by_memory: np.ndarray) -> np.ndarray:
        pairs = zip(by_memory, memory_half_lives(task), strict=True)
        return np.stack([fading_sums(values, origins, at, life) for values, life in pairs], axis=1)

    by_member = []
    for loss in losses:
        by_member.append(sums(np.where(np.isnan(loss), 0, loss)))
    return np.stack(by_member, axis=-1), sums(~np.isnan(loss))


def _blended(forecasts: Forecasts, weights: np.ndarray, task: Task) -> Forecast:
    """Level by level, with weights [origin or 1, step or 1, series, member]. The point is the metric's own."""
    pairs = zip(forecasts, np.moveaxis(weights, -1, 0), strict=True)
    blend = weighted_mean(((read(), weight) for read, weight in pairs if weight.any()), 1e-6 if task.rolling else 0.5)
    if task.wants_mean or blend.levels is None:
        return blend
    return replace(blend, mean=_point(blend, task), is_median=True, expected=blend.mean)


def weighted_mean(weighted: Iterable[tuple[Forecast, np.ndarray]], least: float = 1e-6) -> Forecast:
    """The weights broadcast to [origin, step, series], and add up to 1.

    Quantiles are those of the forecasts that have any, and NaN where those hold less than `least` of the weight.
    """
    mean = mean_weight = quantiles = share = np.zeros(())
    are_medians, levels = True, None
    for forecast, weight in weighted:
        own, own_weight = (
            (forecast.mean, weight) if forecast.expected is None else (forecast.expected, weight * _DERIVED)
        )
        mean, mean_weight = mean + own_weight * own, mean_weight + own_weight
        are_medians, levels = are_medians and forecast.is_median and forecast.expected is None, forecast.levels
        if forecast.quantiles is not None:
            has_own = ~np.isnan(forecast.quantiles[..., 0])
            given = forecast.quantiles if has_own.all() else np.nan_to_num(forecast.quantiles)
            quantiles, share = quantiles + weight[..., None] * given, share + weight * has_own
    if np.max(share) < least:
        return Forecast(mean / mean_weight, is_median=are_medians)
    quantiles /= np.where(share >= least, share, np.nan)[..., None]
    return Forecast(mean / mean_weight, quantiles, is_median=are_medians, levels=levels)


def mean_over_seeds(forecasts: list[Forecast]) -> Forecast:
    if len(forecasts) == 1:
        return forecasts[0]
    first = max(forecasts, key=lambda forecast: len(forecast.arrays))
    arrays = {name: [each.arrays[name] for each in forecasts if name in each.arrays] for name in first.arrays}
    return first.with_arrays({name: np.mean(seeds, axis=0) for name, seeds in arrays.items()})
