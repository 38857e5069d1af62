"""What the pretrained models share: a checkpoint in place of a fit, and forecasts from windows of raw history."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil, gcd
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, ValidationError

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import BACKTEST_SPLITS, Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.features.windows import WindowTable
from forecastlab.kernels.runtime.device import running_on
from forecastlab.messages.base import Message
from forecastlab.messages.models import (
    ForecastsFedBack,
    HistoryLimited,
    LongRunAhead,
    QuantilesExtrapolated,
    TooManyTokens,
)
from forecastlab.models.base import Context, Cost, Forecaster, Model, State, Traits
from forecastlab.models.pretrained.checkpoint import CONFIG, Checkpoint
from forecastlab.models.pretrained.groups import related_groups
from forecastlab.models.pretrained.patched import Patched, Queue

Name = Annotated[str, Field(min_length=1)]
MOST_TOKENS = 32_768  # in one window, over all its variates
_GROUP_TOKENS = 16_384  # a group passes the network at once, and each token takes about 40 kB
_OPERATIONS_A_MINUTE = 60 * 60e9  # of one core
_PATIENT_MINUTES = 5  # a backtest that is estimated to take longer gets a warning, with a stride that fits
_LOADING_SECONDS = 5.0
_HEADROOM = 1.15  # so that one trace also serves newer data
_USUAL_CONTEXT, _LEAST_CONTEXT = 2048, 512
_SECONDS_AN_ORIGIN = 2.0  # a rolling task halves the context until an origin takes no more


@dataclass(frozen=True)
class Pretrained(Model):
    checkpoint: Name
    context: PositiveInt | None = None

    traits = Traits(
        deterministic=True, on_device=True, own_quantiles=True, pretrained=True, per_series=False, new_series="as it is"
    )
    family: ClassVar[type[Patched]]

    def covariates(self, panel: Panel) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The past and the known-future ones that it reads."""
        return [], []

    def group_size(self, panel: Panel, task: Task) -> int:
        """The most series that it forecasts together."""
        return 1

    def file_hashes(self) -> dict[str, str]:
        return {"checkpoint": self._find().digest}

    def rows_read(self, panel: Panel, task: Task) -> int:
        """`context`, or else the usual one as far as a rolling backtest can afford it."""
        if self.context or not task.rolling:
            return self.context or _USUAL_CONTEXT
        network, rows = self._planned(panel, task), _USUAL_CONTEXT
        while rows > _LEAST_CONTEXT and _origin_seconds(network, panel, task, rows) > _SECONDS_AN_ORIGIN:
            rows //= 2
        return rows

    def cost(self, panel: Panel, task: Task) -> Cost:
        network = self._planned(panel, task)
        origin_seconds = _origin_seconds(network, panel, task, self.rows_read(panel, task))
        return Cost(_LOADING_SECONDS, origin_seconds, self._long_run_warning(network, panel, task))

    def check(self, panel: Panel, task: Task) -> None:
        network = self._planned(panel, task)
        tokens = network.variates * network.tokens(min(self.rows_read(panel, task), panel.rows), task.horizon)
        if tokens > MOST_TOKENS:
            raise Unsuitable(TooManyTokens(network.variates - 1, tokens, MOST_TOKENS))

    def _long_run_warning(self, network: Patched, panel: Panel, task: Task) -> Message | None:
        origins = task.backtest_origins(panel)
        windows = int(np.searchsorted(np.sort(panel.first_observed), origins).sum())
        rows = min(self.rows_read(panel, task), panel.rows)
        minutes = windows * network.operations(rows, task.horizon) / _OPERATIONS_A_MINUTE
        if minutes <= _PATIENT_MINUTES or task.stride >= task.test_end - task.validation_end:
            return None
        least = min(ceil(task.stride * minutes / _PATIENT_MINUTES), task.test_end - task.validation_end)
        # A stride that shares a factor with the season would score some hours or weekdays only.
        stride = next(stride for stride in count(least) if gcd(stride, task.season) == 1)
        return LongRunAhead(self.checkpoint, minutes, windows, stride)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        found = self._find()
        chosen = context.chosen.facts if context.chosen else {}
        rows, size = chosen.get("context"), chosen.get("group_size") or self.group_size(panel, task)
        facts = {"checkpoint": found.name, "revision": found.revision, "digest": found.digest}
        state = State(facts=facts | {"context": rows or self.rows_read(panel, task), "group_size": size})
        return _PretrainedForecaster(self, self._network(found, panel, size), state, task, context)

    def filled_in(self, state: State) -> dict[str, int]:
        return {"context": state.facts["context"]}

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        # The state's path is absolute, so it holds in any working folder; the setting may hold on another machine.
        name = state.facts["checkpoint"] if Path(state.facts["checkpoint"]).is_dir() else self.checkpoint
        found = Checkpoint.find(name, self.family.architecture, state.facts["revision"])
        if found.digest != state.facts["digest"]:
            raise UserError(
                f"The weights in {found.name} are not those that the run was made with.",
                "Put the earlier files back, or make the run again.",
            )
        network = self._network(found, panel, state.facts["group_size"])
        return _PretrainedForecaster(self, network, state, task, context)

    def _find(self) -> Checkpoint:
        return Checkpoint.find(self.checkpoint, self.family.architecture)

    def _planned(self, panel: Panel, task: Task) -> Patched:
        """The network that a fit would use."""
        return self._network(self._find(), panel, self.group_size(panel, task))

    def _network(self, checkpoint: Checkpoint, panel: Panel, group_size: int) -> Patched:
        try:
            return self.family(checkpoint, 1 + sum(map(len, self.covariates(panel))), group_size > 1)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(
                f"The {CONFIG} of {checkpoint.name} is not supported at {problem['loc'][-1]}: {problem['msg']}.",
                "Set model.checkpoint to another.",
            ) from None


def _origin_seconds(network: Patched, panel: Panel, task: Task, rows: int) -> float:
    """By the training rows alone, so that no later row changes what is read at an origin."""
    lengths = np.minimum(task.train_end - panel.first_observed, rows).clip(1)
    return 60 * panel.series * network.operations(int(lengths.mean()), task.horizon) / _OPERATIONS_A_MINUTE


class _PretrainedForecaster(Forecaster):
    splits, pretrained = BACKTEST_SPLITS, True

    def __init__(self, model: Pretrained, network: Patched, state: State, task: Task, context: Context) -> None:
        self.model, self.network, self.state, self.task, self.context = model, network, state, task, context
        self.wanted = state.facts.get("context") or model.context or _USUAL_CONTEXT
        self.history = min(self.wanted, network.longest_history)
        self.parameters = network.checkpoint.size
        self.notes = tuple(self._notes())

    def _notes(self) -> Iterator[Message]:
        network, levels = self.network, self.task.quantiles
        if self.history < self.wanted:
            yield HistoryLimited(self.model.checkpoint, self.history)
        if self.task.horizon > network.own_horizon:
            yield ForecastsFedBack(network.own_horizon)
        if levels[0] < network.levels[0] or levels[-1] > network.levels[-1]:
            yield QuantilesExtrapolated(network.levels[0], network.levels[-1])

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        horizon, length = self.task.horizon, min(self.history, panel.rows)
        # Where a window is constant or empty the network has no scale, and the last value is the forecast.
        mean = np.repeat(panel.filled[origins - 1, None], horizon, axis=1).astype(np.float64, copy=False)
        quantiles = np.repeat(mean[..., None], len(self.task.quantiles), axis=-1)
        empty, varying = _kinds_of_window(panel, origins, length)
        quantiles.swapaxes(1, 2)[empty] = np.nan  # left to calibration
        at, series = np.nonzero(varying)
        if not len(at):
            return Forecast(mean, quantiles, is_median=True)

        def table(values: np.ndarray) -> WindowTable:
            return WindowTable(values, -length, panel.rows + horizon, np.nan, np.float64)

        past, known = self.model.covariates(panel)
        of_history = [table(values) for values in (panel.target, *past)]
        of_both = [table(values) for values in known]
        rows = np.minimum(origins[at] - (0 if past or known else panel.first_observed[series]), length)
        groups = self._groups(panel, at, series, rows)
        # Groups with long windows come first, so that each batch is only as long as its own windows need.
        groups.sort(key=lambda group: -rows[group].max())
        order, numbers = np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
        at, series, rows = at[order], series[order], rows[order]
        start, likely = 0, min(self.history, int(_HEADROOM * panel.rows))
        with running_on(self.context.device):
            while start < len(at):
                self.context.check_time()
                size = self.network.prepare(Queue(rows[start:], numbers[start:], likely), horizon, self.context)
                batch = slice(start, start + size)
                place, which, needed = at[batch], series[batch], int(rows[batch].max())
                windows = [variate.take(origins[place] - needed, which, needed) for variate in of_history + of_both]
                history = np.stack(windows, axis=1)  # [window, variate, time]
                future = np.full((*history.shape[:2], horizon), np.nan)
                for index, variate in enumerate(of_both, len(of_history)):
                    future[:, index] = variate.take(origins[place], which, horizon)
                own = self.network.predict(history, future, numbers[batch])[:, 0]
                mean[place, :, which] = own[..., self.network.levels.index(0.5)]
                quantiles[place, :, which] = self.network.at_levels(own, self.task.quantiles)
                start += size
        return Forecast(mean, quantiles, is_median=True)

    def _groups(self, panel: Panel, at: np.ndarray, series: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """Each a list of windows from one origin. The arguments give each window's origin, series and length."""
        windows, most = np.arange(len(at)), self.state.facts["group_size"]
        if most == 1:
            return list(windows[:, None])
        groups = []
        for own in np.split(windows, np.flatnonzero(np.diff(at)) + 1):
            longest = int(rows[own].max())
            fitting = _GROUP_TOKENS // (self.network.variates * self.network.tokens(longest, self.task.horizon))
            related = related_groups(panel, series[own], max(1, min(most, fitting)))
            groups += [own[np.searchsorted(series[own], group)] for group in related]
        return groups


def _kinds_of_window(panel: Panel, origins: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """[origin, series] twice: whether the `length` rows before hold no value, and whether two that differ."""
    windows = [panel.target[max(0, origin - length) : origin] for origin in origins]
    spread = np.array([np.fmax.reduce(window) - np.fmin.reduce(window) for window in windows]).reshape(-1, panel.series)
    return np.isnan(spread), spread > 0
