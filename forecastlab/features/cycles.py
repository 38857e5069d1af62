"""The cycles of a panel's clock, the year among them, and each series' profile over one, less its noise."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel, forward_fill
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, YEAR, Clock
from forecastlab.data.time.year_positions import phases_of
from forecastlab.features.decomposition import mean_of, moving_average
from forecastlab.support.memory import release_freed_memory

_FEWEST_CYCLES = 1.5  # the training rows must hold a cycle this many times for it to get a profile
_MEMORY_CYCLES = 4.0  # a cycle counts half as much as the one this many later
_FEWEST_POOLED = 4  # series


@dataclass(frozen=True)
class Cycle:
    rows: int  # its length
    phases: int
    yearly: bool = False  # it follows the dates, since a year is no whole number of weeks or days

    def position(self, clock: Clock, rows: np.ndarray) -> np.ndarray:
        """rows [...] -> [..., series or 1]: the cycles since some fixed start, times `phases`, plus the phase."""
        steps = clock.steps(rows)
        if not self.yearly:
            return steps
        low = int(steps.min())
        dates = clock.dates(low, int(steps.max()) + 1)
        return (np.asarray(dates.year) * self.phases + phases_of(dates) * self.phases // 365)[steps - low]

    def read(self, profile: np.ndarray, clock: Clock, rows: np.ndarray) -> np.ndarray:
        """profile [phase, series] -> [..., series]"""
        return profile[self.position(clock, rows) % self.phases, np.arange(profile.shape[1])]


def cycles_of(panel: Panel, task: Task) -> list[Cycle]:
    """Those that the training rows hold often enough, shortest first."""
    clock = panel.clock
    cycles = {rows: Cycle(rows, rows) for rows in (task.season, *clock.seasons) if rows > 1}
    if clock.dated and clock.seconds < 27 * DAY:
        rows = round(YEAR / clock.seconds)
        cycles[rows] = Cycle(rows, min(rows, 365), yearly=True)
    return [cycles[rows] for rows in sorted(cycles) if _FEWEST_CYCLES * rows <= task.train_end - task.train_start]


def fit_profile(values: np.ndarray, cycle: Cycle, clock: Clock, rows: np.ndarray) -> np.ndarray:
    """[phase, series], around 0, from values [time, series] at those rows.

    It is the series' multiple of the profile that all share, plus each harmonic of the rest as far as that stands out
    from the differences between cycles. So a peak that recurs stays sharp, and noise is left out.
    """
    position = np.broadcast_to(cycle.position(clock, rows), values.shape)
    blocks = list(chunks(values.shape[1], len(rows), 1 << 18))
    parts = [_mean_and_noise(values[:, block].T, position[:, block].T, cycle) for block in blocks]
    mean, noise = map(np.concatenate, zip(*parts, strict=True))  # each [series, harmonic]
    del parts
    release_freed_memory(values.size)
    shared = np.zeros_like(mean)
    if len(mean) >= _FEWEST_POOLED:
        unit = np.sqrt((abs(mean) ** 2).sum(axis=1, keepdims=True)) + 1e-300
        # Of the other series only, so that a series' own noise is not taken for a shared pattern.
        others = (mean / unit).sum(axis=0) - mean / unit
        size = (abs(others) ** 2).sum(axis=1, keepdims=True) + 1e-300
        multiple = (mean * others.conj()).real.sum(axis=1, keepdims=True) / size
        uncertainty = (noise * abs(others) ** 2).sum(axis=1, keepdims=True) / size / size
        shared = others * multiple * _gain(multiple**2, uncertainty)
        del others
    own = np.subtract(mean, shared, out=mean)
    power, noise = (uniform_filter1d(each, 3, axis=1, mode="nearest") for each in (abs(own) ** 2, noise))
    own *= _gain(power, noise)
    del power, noise
    harmonics = np.pad(np.add(shared, own, out=own), ((0, 0), (1, 0)))
    del mean, own, shared  # each is a third as large as three years of daily values
    return np.ascontiguousarray(np.fft.irfft(harmonics, cycle.phases).T)


def _gain(power: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.maximum(1 - noise / np.maximum(power, 1e-300), 0) * (power > 0)


def _mean_and_noise(values: np.ndarray, position: np.ndarray, cycle: Cycle) -> tuple[np.ndarray, np.ndarray]:
    """[series, harmonic] twice, without the constant: of the mean cycle around the trend, and that mean's variance."""
    trend = forward_fill(moving_average(values, cycle.rows).T)
    around_trend = values - forward_fill(trend[::-1])[::-1].T  # the trend is held level towards both ends
    age = position[:, -1:] // cycle.phases - position // cycle.phases
    shape = (len(values), int(age.max()) + 1, cycle.phases)
    seen = ~np.isnan(around_trend)
    cell = ((np.arange(len(values))[:, None] * shape[1] + age) * cycle.phases + position % cycle.phases)[seen]
    total, count = (np.bincount(cell, each, np.prod(shape)).reshape(shape) for each in (around_trend[seen], None))
    table = total / np.maximum(count, 1)
    weight = (count > 0) * 0.5 ** (np.arange(shape[1])[:, None] / _MEMORY_CYCLES)
    weight /= np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
    mean = (weight * table).sum(axis=1)

    # Each phase's weights add up to one, so the sum of their squares is the share of a cycle's noise in the mean.
    share = (weight**2).sum(axis=1)
    repeats = (share > 0) & (share < 0.999)
    differences = (table - mean[:, None]) * np.sqrt(weight / np.where(repeats, 1 - share, np.inf)[:, None])
    power = (abs(np.fft.rfft(differences)) ** 2).sum(axis=1) / np.maximum(repeats.mean(axis=1), 1e-300)[:, None]
    noise = power * mean_of(np.where(share > 0, share, np.nan), axis=1, keepdims=True)
    harmonics = np.fft.rfft(mean)
    # Without repeats, a profile cannot be told from noise.
    noise = np.where(repeats.mean(axis=1, keepdims=True) < 0.25, abs(harmonics) ** 2, noise)
    return harmonics[:, 1:], noise[:, 1:]
