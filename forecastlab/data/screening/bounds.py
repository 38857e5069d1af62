"""What a series' coming values can be: a floor, a ceiling, a reading that never falls, and steps that are always zero.

Each rule is learnt from the training rows or, for a forecast from the data's end, from all rows. It holds from one
origin to the next until a value breaks it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import Forecast, floor_at
from forecastlab.data.panel import Panel, first_true, forward_fill, stated_range
from forecastlab.data.screening.closed_seasons import closed_seasons
from forecastlab.data.screening.guard import guarded, hindsight
from forecastlab.data.special_days.closed import count_by
from forecastlab.data.special_days.holidays import worked_steps
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, WEEK

_FEWEST_VISITS = 4  # separate stays at the highest value. One long stay is a level, and no ceiling
_MISSING_ABOVE = 6.0  # values that would be expected above the highest, if nothing held them back
_FEWEST_STEPS, _FEWEST_RISES = 30, 12  # without a fall, before a series counts as a meter's reading
# A time of day or of the week is always zero after this many zeros, at this Bonferroni-corrected significance level.
_FEWEST_ZEROS, _CHANCE = 4, 0.001


class ValueBounds(NamedTuple):
    floor: np.ndarray  # [origin, 1, series]
    ceiling: np.ndarray  # [origin, step, series]; 0 at a step that is always zero
    never_falls: np.ndarray  # [origin, 1, series]
    open_share: np.ndarray | None = None  # [origin, step, series]: below 1 at the edges of a closed season

    @staticmethod
    def none(origins: int, series: int) -> "ValueBounds":
        shape = (origins, 1, series)
        return ValueBounds(np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool))

    def clip(self, forecast: Forecast) -> Forecast:
        return forecast.transformed(lambda values: np.clip(values, self.floor, self.ceiling))


def bounds_at(panel: Panel, task: Task, origins: np.ndarray) -> ValueBounds:
    """From the rows before each origin, or as `data.bounds` states them."""
    bounds = ValueBounds.none(len(origins), panel.series)._replace(floor=floor_at(panel, origins))
    if panel.bounds != "auto" or not len(origins):
        return bounds._replace(ceiling=np.full_like(bounds.floor, stated_range(panel.bounds)[1]))

    cutoff = hindsight(panel, task, origins)
    seen, at = guarded(panel, task, cutoff), origins[:, None, None]
    rules = _Rules.learn(seen, cutoff, task.horizon)
    never_falls = at <= rules.rises_until
    floor = np.where(never_falls, seen.last_values(origins)[:, None], bounds.floor)
    ceiling = np.where(at <= rules.ceiling_until, rules.ceiling, np.inf)
    if rules.zero_steps is not None:
        rows = origins[:, None] + np.arange(task.horizon)
        ceiling = np.where(rules.zero_steps[rows] & (at <= rules.zero_steps_until) & (floor == 0), 0, ceiling)
    if (seasons := closed_seasons(panel)) is None:
        return ValueBounds(floor, ceiling, never_falls)
    open_share = np.ones((len(origins), task.horizon, panel.series))
    open_share[..., seasons.series] = seasons.open_share(origins, task.horizon)
    open_share = np.where(floor == 0, open_share, 1)
    return ValueBounds(floor, np.where(open_share == 0, 0, ceiling), never_falls, open_share)


def known_ceilings(panel: Panel, task: Task) -> np.ndarray:
    """[series], at the data's end: infinite where there is none."""
    return _Rules.learn(guarded(panel, task, panel.rows), panel.rows, task.horizon).ceiling


@dataclass(frozen=True, eq=False)
class _Rules:
    """Each `until` [series] is the first row that breaks the rule, or -1 where the rule never held."""

    ceiling: np.ndarray  # [series]
    ceiling_until: np.ndarray
    rises_until: np.ndarray
    zero_steps: np.ndarray | None  # [time + horizon, series]
    zero_steps_until: np.ndarray

    @staticmethod
    @per_panel
    def learn(panel: Panel, cutoff: int, horizon: int) -> "_Rules":
        target = panel.target
        ceiling = by_blocks(_ceilings, target[:cutoff])
        earlier = panel.earlier_ceilings
        ceiling = np.where(
            (target[:cutoff] > earlier).any(axis=0), ceiling, np.where(np.isinf(earlier), ceiling, earlier)
        )
        zero_steps = _zero_steps(panel, cutoff, horizon)
        zero_steps_until = np.full(panel.series, -1)
        if zero_steps is not None:
            zero_steps_until = first_true(zero_steps[: panel.rows] & ((target > 0) | (target < 0)))
        rises_until = by_blocks(lambda values: _rises_until(values, cutoff), target)
        return _Rules(ceiling, first_true(target > ceiling), rises_until, zero_steps, zero_steps_until)


def _ceilings(values: np.ndarray) -> np.ndarray:
    """[time, series] -> [series]. Values pile up at a ceiling, while the highest of a free series is rare."""
    highest = np.fmax.reduce(values, axis=0, initial=-np.inf)
    at_highest = values == highest
    next_highest = np.fmax.reduce(np.where(at_highest, np.nan, values), axis=0, initial=-np.inf)
    hits, visits = at_highest.sum(axis=0), (at_highest[1:] & ~at_highest[:-1] & ~np.isnan(values[:-1])).sum(axis=0)
    # Counts thin out from one value to the next, and a little faster each time.
    decay = np.minimum(hits / np.maximum((values == next_highest).sum(axis=0), 1), 1)
    return np.where((visits >= _FEWEST_VISITS) & (hits * decay**2 >= _MISSING_ABOVE), highest, np.inf)


def _rises_until(target: np.ndarray, cutoff: int) -> np.ndarray:
    filled = forward_fill(target)
    earlier, later = filled[:-1], filled[1:]
    first_fall, known = first_true(later < earlier) + 1, slice(0, max(cutoff - 1, 0))
    rises, values = (later[known] > earlier[known]).sum(axis=0), (~np.isnan(target[:cutoff])).sum(axis=0)
    is_reading = (first_fall >= cutoff) & (rises >= _FEWEST_RISES) & (values > _FEWEST_STEPS)
    if is_reading.any():  # a straight line is a formula, and no meter's reading
        steps = np.diff(target[:cutoff, is_reading], axis=0)
        is_reading[is_reading] = ~np.isclose(np.fmin.reduce(steps), np.fmax.reduce(steps))
    return np.where(is_reading, first_fall, -1)


def _zero_steps(panel: Panel, cutoff: int, horizon: int) -> np.ndarray | None:
    """The local times of day or of the week at which a series has had only zeros since its first sale."""
    clock, known = panel.clock, panel.target[:cutoff]
    if not clock.dated or clock.seconds > DAY or not (known == 0).any():
        return None
    offsets = np.broadcast_to(clock.offsets - clock.first_step, panel.series)
    steps = panel.rows + horizon
    local = clock.dates(clock.first_step, clock.first_step + steps + int(offsets.max())).tz_localize(None)
    seconds = local.as_unit("s").to_numpy().astype(np.int64)
    sale = (known > 0) | (known < 0)
    zero = (known == 0) & (np.arange(cutoff)[:, None] > first_true(sale))

    found = np.zeros((steps, panel.series), bool)
    for cycle in (cycle for cycle in (DAY, WEEK) if clock.seconds < cycle):
        for offset in np.unique(offsets):
            series = np.flatnonzero(offsets == offset)
            phase = np.unique(seconds[offset : offset + steps] % cycle, return_inverse=True)[1]
            always = _always_zero(phase, zero[:, series], sale[:, series], panel.series)[phase]
            if always.any():
                found[:, series] |= always & ~_under_new_flags(panel, series, phase, cutoff)
    found &= ~worked_steps(panel, horizon)
    return found if found.any() else None


def _always_zero(phase: np.ndarray, zero: np.ndarray, sale: np.ndarray, tested: int) -> np.ndarray:
    """[phase, series]: it has zeros alone, and too many for chance."""
    zeros, sales = (
        count_by(phase[: len(zero)], phase.max() + 1, zero),
        count_by(phase[: len(sale)], phase.max() + 1, sale),
    )
    # How often a value is zero at the times that do have sales tells how likely a zero is by chance.
    usual = (np.sum(zeros, axis=0, where=sales > 0) + 1) / (np.sum(zeros + sales, axis=0, where=sales > 0) + 2)
    return np.asarray((sales == 0) & (zeros >= _FEWEST_ZEROS) & (usual**zeros * len(zeros) * tested < _CHANCE))


def _under_new_flags(panel: Panel, series: np.ndarray, phase: np.ndarray, cutoff: int) -> np.ndarray:
    """[step, series]: a known-future flag, such as `open`, has a value that it never had at this time of the cycle."""
    new, phases = np.zeros((len(phase), len(series)), bool), phase.max() + 1
    for values in panel.future.values():
        off, on, missing = (
            flags[: len(phase), series % values.shape[1]] for flags in (values == 0, values == 1, np.isnan(values))
        )
        if (off | on | missing)[:cutoff].all():
            for state in (off, on):
                new[: len(state)] |= (
                    state & (count_by(phase[:cutoff], phases, state[:cutoff]) == 0)[phase[: len(state)]]
                )
    return new
