"""Estimate the yearly profile of series from how well each year has foretold the next.

A series is split into bands: quick changes, slower ones, and events that stand out. Each band's profile is the mean
of the years so far, times a gain: the slope of its values on those of earlier years, shrunk to a prior.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from forecastlab.data.time.year_positions import PHASES, YearCalendar

_WINDOW_WEEKS = (1, 5, 17)  # of the moving averages that part the bands
_HALF_LIVES = (1.5, 4.0, 12.0)  # in years; the one that has foretold best is taken
_EVIDENCE_HALF_LIFE = 4.0  # years
_SETTLED = 0.4  # of a year. Later rows show the present level, which is the models' to judge
_GAIN_DEVIATION = 0.4  # of a gain around its prior
_EVENT_DEVIATIONS = (3.0, 4.5)  # a value counts as an event in part from the first, and in full from the second
_EVENT_PRIOR, _EVENT_PRIOR_YEARS = 0.75, 0.3
# A pattern mostly either returns or does not, so a slope beyond these gives the gain 0 or 1.
_SLOPES, _EVENT_SLOPES = (0.15, 0.85), (0.2, 0.8)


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
    for window in (9, 17 * calendar.week) if calendar.week > 1 else (17,):
        excess = np.zeros_like(values)
        excess[known] = values[known] - median_filter(values[known], (window, 1), mode="mirror")
        deviation = 1.48 * np.median(abs(excess[excess != 0])) if excess.any() else 1.0
        events = excess * np.interp(abs(excess) / deviation, _EVENT_DEVIATIONS, (0, 1))
        bands.append(Band(np.where(known[:, None], events, np.nan), 1, is_event=True))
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
    """[series], and the squared error that is left with it, as a share."""
    values, known = np.nan_to_num(band.values), ~np.isnan(band.values)
    total, count = np.zeros((2, *values.shape))
    for years, earlier in enumerate(calendar.earlier):
        weight = 0.5 ** (years / half_life) * (earlier >= 0)[:, None]
        total += weight * values[earlier]
        count += weight * known[earlier]
    past = total / np.maximum(count, 1e-9)
    weight = (known & (count > 0)) * 0.5 ** (calendar.age[:, None] / _EVIDENCE_HALF_LIFE)
    past_squares, products, squares, periods = (
        (weight * each).sum(0) for each in (past**2, past * values, values**2, 1)
    )

    if band.is_event:  # too few to show their own variance, so the prior is worth a part of a year's
        prior_weight = _EVENT_PRIOR_YEARS * calendar.year * (values**2).mean(axis=0) + 1e-12
        gain = (products + _EVENT_PRIOR * prior_weight) / (past_squares + prior_weight)
        gain = np.interp(gain, _EVENT_SLOPES, (0, 1))
    else:
        observations = periods / band.periods
        residual = (squares - products**2 / np.maximum(past_squares, 1e-12)).clip(0)
        # A few observations fit any slope well, so two more are added that fit none.
        typical = (values**2).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        variance = (residual / band.periods + 2 * typical) / (observations + 1) * band.periods + 1e-12
        precision, evidence = past_squares / variance, products / variance
        if values.shape[1] > 1:  # each series' prior is the gain of all
            prior = (evidence.sum() + prior / _GAIN_DEVIATION**2) / (precision.sum() + _GAIN_DEVIATION**-2)
            deviation = _GAIN_DEVIATION * np.clip(prior, 0.1, 0.5)
        else:
            deviation = _GAIN_DEVIATION
        gain = (evidence + prior / deviation**2) / (precision + deviation**-2)
        gain = np.interp(gain, _SLOPES, (0, 1))
    left = (squares - 2 * gain * products + gain**2 * past_squares) / np.maximum(squares, 1e-12)
    return gain, float(left.sum())


def _mean_by_phase(values: np.ndarray, calendar: YearCalendar, half_life: float) -> np.ndarray:
    """[phase, series], with 0 for a phase that was never seen."""
    by_phase = calendar.covers() * 0.5 ** (calendar.age / half_life) * np.clip(calendar.age / _SETTLED, 0.01, 1) ** 2
    return np.asarray(by_phase @ np.nan_to_num(values) / np.maximum(by_phase @ ~np.isnan(values), 1e-12))
