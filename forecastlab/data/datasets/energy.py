"""The synthetic hourly demand of four zones from BaseAttentive's benchmarking notebook."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.panel import Panel, Source
from forecastlab.data.scaling import Scaler
from forecastlab.data.time.clock import Clock
from forecastlab.messages.data import PublishedSplitLeaks, SyntheticEnergy

_HOURS, _ZONES = 5000, 4
_BASE = np.array([80, 100, 120, 140])
_DAILY_SWING = np.array([25, 15, 15, 25])
_WEATHER_GAIN = np.array([2, 1.5, 3, 2.5])
_WEEKEND_DIP = np.array([-8, -2, -2, -8])
_ECHO, _ECHO_LAG = 0.3, 48
_PUBLISHED_ORIGINS = 48 + 19 * np.arange(250)
_PUBLISHED_SPLITS = {"train": slice(680), "validation": slice(680, 800), "test": slice(800, None)}
_PUBLISHED_NOISE = (1, 3, 6, 10)


class Simulation(NamedTuple):
    temperature: np.ndarray  # [time, 1], for as long again after the demand's end
    demand: np.ndarray  # [time, zone], as observed
    expected: np.ndarray  # [time, zone]: the true mean, which an oracle would forecast up to 48 hours ahead
    shuffle: np.ndarray  # of the notebook's windows, which it stacks zone by zone


@dataclass(frozen=True)
class Energy(Source):
    """Demand follows the hour, the weekend, the temperature and itself two days earlier."""

    seed: NonNegativeInt = 42
    noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # the deviation of an error in the meter, not in demand

    def simulate(self) -> Simulation:
        """The draws come in the notebook's order."""
        random = np.random.default_rng(self.seed)
        weather = random.normal(0, 2, _HOURS)
        shocks = random.normal(0, 3, (_ZONES, _HOURS)).T
        shuffle = random.permutation(_ZONES * len(_PUBLISHED_ORIGINS))
        errors = random.normal(0, 1, (len(_PUBLISHED_NOISE), _ZONES, _HOURS))
        error = errors[_PUBLISHED_NOISE.index(self.noise) if self.noise in _PUBLISHED_NOISE else 0].T
        weather = np.append(weather, random.normal(0, 2, _HOURS))

        day, hour = _days_and_hours()
        temperature = 15 + 10 * np.sin(2 * np.pi * day / 365) + weather[:, None]
        expected = _BASE + _DAILY_SWING * np.sin(2 * np.pi * (hour - 6) / 24) + _WEEKEND_DIP * (day % 7 >= 5)
        expected = (expected + _WEATHER_GAIN * (temperature - 20) ** 2 / 100)[:_HOURS]
        demand = np.empty((_HOURS, _ZONES), np.float32)
        for now in range(_HOURS):
            if now >= _ECHO_LAG:
                expected[now] += _ECHO * demand[now - _ECHO_LAG]
            demand[now] = np.maximum(0, expected[now] + shocks[now])
        return Simulation(temperature.astype(np.float32), demand + self.noise * error, expected, shuffle)

    def load(self) -> Panel:
        simulation = self.simulate()
        return _panel(simulation.demand, simulation.temperature)


@dataclass(frozen=True)
class PublishedEnergy(Energy):
    """The notebook's own scaling and its shuffled split of overlapping windows."""

    def load(self) -> Panel:
        temperature, demand, _, shuffle = self.simulate()
        zone, window = np.divmod(shuffle, len(_PUBLISHED_ORIGINS))
        pairs = np.stack([_PUBLISHED_ORIGINS[window], zone], axis=1)
        return replace(
            _panel(Scaler.fit(demand)(demand), temperature),
            examples={split: pairs[part] for split, part in _PUBLISHED_SPLITS.items()},
            target_name="standardised demand",
            warnings=(PublishedSplitLeaks(),),
        )


def _days_and_hours() -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.arange(2 * _HOURS)[:, None], 24)


def _panel(demand: np.ndarray, temperature: np.ndarray) -> Panel:
    day, hour = _days_and_hours()
    known = {
        "temperature": temperature,
        "hour_sin": np.sin(2 * np.pi * hour / 24),
        "hour_cos": np.cos(2 * np.pi * hour / 24),
    }
    lagged = np.concatenate([np.full((_ECHO_LAG, _ZONES), np.nan), demand[:-_ECHO_LAG]])
    past = known | {"weekday_sin": np.sin(2 * np.pi * (day % 7) / 7), "demand_lag48": lagged}
    position = np.arange(_ZONES) / (_ZONES - 1)
    return Panel(
        target=demand,
        ids=tuple(f"zone{index}" for index in range(_ZONES)),
        clock=Clock("2024-01-01T00:00:00", "h"),  # a Monday
        past={name: values[:_HOURS] for name, values in past.items()},
        future={f"known_{name}": values for name, values in known.items()} | {"weekend": (day % 7 >= 5) * 1.0},
        static={
            "zone": position,
            "zone_again": position,  # the notebook gives it twice
            "growth": np.array([0.02, 0.01, 0.03, 0.015]),
            "efficiency": np.array([0.8, 0.6, 0.9, 0.7]),
        },
        target_name="demand",
        notes=(SyntheticEnergy(),),
    )
