"""Estimate the yearly profile of series from how well each year has foretold the next.

A series is split into bands: quick changes, slower ones, and events that stand out. Each band's profile is the mean
of the years so far, times a gain: the share of that mean which is signal and not noise, as in a Wiener filter.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from forecastlab.data.time.year_positions import PHASES, YearCalendar
from forecastlab.evaluation.known_errors import shrink_to_prior

_WINDOW_WEEKS = (1, 5, 17)  # of the moving averages that part the bands
_HALF_LIVES = (1.5, 4.0, 12.0)  # in years; the one that has foretold best is taken
_EVIDENCE_HALF_LIFE = 4.0  # years
_SETTLED = 0.4  # of a year. Later rows show the present level, which is the models' to judge
_PRIOR_OBSERVATIONS, _POOLED_OBSERVATIONS = 2.0, 10.0  # what the prior is worth, and all series' share in one series'
_LEAST_SIGNAL, _FULL_GAIN = 0.2, 0.9  # a pattern mostly either returns or does not, so gains are drawn to 0 and 1
_EVENT_DEVIATIONS = (3.0, 4.5)  # a value counts as an event in part from the first, and in full from the second
_EVENT_PRIOR, _EVENT_PRIOR_YEARS = 0.75, 0.3
_EVENT_SLOPES = (0.2, 0.8)  # beyond these, the gain is 0 or 1


class Band(NamedTuple):
    values: np.ndarray  # [period, series], with NaN for gaps
    periods: int  # that count as one observation
    is_event: bool = False


def smooth_bands(values: np.ndarray, calendar: YearCalendar) -> list[Band]:
    """They add up to the values [period, series]."""
    bands, width, missing = [], 1, np.isnan(values)
    for window in (weeks * calendar.week for weeks in _WINDOW_WEEKS):
        if window > 1:
            smoothed = np.where(missing, np.nan, moving_mean(values, window))
            bands.append(Band(values - smoothed, width))
            values, width = smoothed, window
    return [*bands, Band(values, width)]


def event_bands(values: np.ndarray, calendar: YearCalendar) -> tuple[list[Band], np.ndarray]:
    """Of one series [period, 1]: its odd days and its odd weeks, and the rest of it."""
    bands, known = [], ~np.isnan(values[:, 0])
    odd_weeks = (calendar.week, 17 * calendar.week)
    for length, window in ((1, 9), odd_weeks) if calendar.week > 1 else (odd_weeks,):
        excess = moving_mean(values, length)[known] - median_filter(values[known], (window, 1), mode="mirror")
        deviation = 1.48 * np.median(abs(excess[excess != 0])) if excess.any() else 1.0
        events = np.full_like(values, np.nan)
        events[known] = excess * np.interp(abs(excess) / deviation, _EVENT_DEVIATIONS, (0, 1))
        bands.append(Band(events, length, is_event=True))
        values = values - events
    return bands, values


def profile_of(bands: list[Band], calendar: YearCalendar, prior: float = 0.0) -> np.ndarray:
    """[phase, series]"""
    profile = np.zeros((PHASES, bands[0].values.shape[1]))
    for band in bands:
        half_lives = _HALF_LIVES if len(calendar.earlier) > 3 else _HALF_LIVES[1:2]
        fits = [_gain(band, calendar, life, prior) for life in half_lives]
        best = int(np.argmin([error for _, error in fits]))
        profile += fits[best][0] * _mean_by_phase(band.values, calendar, half_lives[best])
    return profile


def moving_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Centred, over the values [period, series] that are there; NaN where there is none."""
    known = ~np.isnan(values)
    total, count = (uniform_filter1d(each, window, 0, mode="constant") for each in (np.nan_to_num(values), known * 1.0))
    return np.asarray(total / np.where(count > 0.5 / window, count, np.nan))


def _gain(band: Band, calendar: YearCalendar, half_life: float, prior: float) -> tuple[np.ndarray, float]:
    """[series], and the squared error with which the earlier years then foretell the later ones, as a share."""
    values, known = np.nan_to_num(band.values), ~np.isnan(band.values)
    past, noise_in_past = _mean_of_earlier_years(values, known, calendar, half_life)
    recency = known * 0.5 ** (calendar.age[:, None] / _EVIDENCE_HALF_LIFE)
    weight = recency * (noise_in_past > 0)
    variance = (recency * values**2).sum(axis=0) / (recency.sum(axis=0) + 1e-12) + 1e-12

    if band.is_event:
        # They are too few to show a variance, so the gain is a slope whose prior is worth a part of a year's events.
        prior_weight = _EVENT_PRIOR_YEARS * calendar.year * variance
        products, squares = ((weight * past * each).sum(axis=0) for each in (values, past))
        gain = np.interp(shrink_to_prior(products, squares, _EVENT_PRIOR, prior_weight), _EVENT_SLOPES, (0, 1))
    else:
        noise = (weight * (values - past) ** 2 / (1 + noise_in_past)).sum(axis=0) / variance / band.periods
        observations = weight.sum(axis=0) / band.periods
        noise_share = shrink_to_prior(noise.sum(), observations.sum(), 1 - prior, _PRIOR_OBSERVATIONS)
        if values.shape[1] > 1:
            noise_share = shrink_to_prior(noise, observations, noise_share, _POOLED_OBSERVATIONS)
        signal = np.interp(1 - noise_share, (_LEAST_SIGNAL, 1), (0, 1))
        years = np.clip(known.sum(axis=0) / calendar.year - _SETTLED, 1, 2 * half_life)
        gain = np.minimum(signal / (signal + (1 - signal) / years) / _FULL_GAIN, 1)
    errors, squares = ((weight * each**2).sum(axis=0) for each in (values - gain * past, values))
    return gain, float((errors / (squares + 1e-12)).sum())


def _mean_of_earlier_years(
    values: np.ndarray, known: np.ndarray, calendar: YearCalendar, half_life: float
) -> tuple[np.ndarray, np.ndarray]:
    """[period, series] twice: the weighted mean, and the share of one year's noise in it, which is 0 without any."""
    total, weights, squared_weights = np.zeros((3, *values.shape))
    for years, earlier in enumerate(calendar.earlier):
        weight = 0.5 ** (years / half_life) * (earlier >= 0)[:, None] * known[earlier]
        total += weight * values[earlier]
        weights += weight
        squared_weights += weight**2
    weights = np.maximum(weights, 1e-9)
    return total / weights, squared_weights / weights**2


def _mean_by_phase(values: np.ndarray, calendar: YearCalendar, half_life: float) -> np.ndarray:
    """[phase, series], with 0 for a phase that was never seen."""
    by_phase = calendar.covers() * 0.5 ** (calendar.age / half_life) * np.clip(calendar.age / _SETTLED, 0.01, 1) ** 2
    return np.asarray(by_phase @ np.nan_to_num(values) / np.maximum(by_phase @ ~np.isnan(values), 1e-12))
