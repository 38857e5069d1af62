"""How often does the paired test call equally good models different, and how often does it find a real gap?

python benchmarks/calibration.py [--pairs 500]
"""

import argparse
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from tabulate import tabulate

from forecastlab.evaluation.paired import ALPHA, Pairing, SeedLosses, compare

_WARM_UP = 100


@dataclass(frozen=True)
class World:
    """Two models' errors on the same series. The second's are `ratio` times the first's in size."""

    origins: int = 500
    horizon: int = 1
    series: int = 8
    autocorrelation: float = 0.7
    between_series: float = 0.5
    between_models: float = 0.8
    seeds: int = 3
    seed_noise: float = 0.02  # the deviation of a seed's RMSE, as a share of it
    ratio: float = 1.0

    def errors(self, random: np.random.Generator) -> np.ndarray:
        """[model, origin, step, series]. Step k adds up the shocks of k rows, so neighbouring origins overlap."""
        rows = _WARM_UP + self.origins + self.horizon - 1
        shocks = _mixed(random.normal(size=(3, rows, self.series + 1)), self.between_models)
        shocks = _mixed(shocks.T, self.between_series).T
        shocks = lfilter([1], [1, -self.autocorrelation], shocks, axis=1)[:, _WARM_UP:]
        errors = sliding_window_view(shocks, self.horizon, axis=1).swapaxes(2, 3).cumsum(axis=2)
        return errors * np.array([1, self.ratio])[:, None, None, None]

    def evidence(self, random: np.random.Generator) -> tuple[SeedLosses, SeedLosses, Pairing]:
        cells = np.full(self.origins, float(self.horizon * self.series))
        design = Pairing.of(cells, np.ones(self.series), self.horizon)
        pair = []
        for squared in np.square(self.errors(random)).sum(axis=(2, 3)):
            luck = np.exp(random.normal(0, self.seed_noise, self.seeds))
            pair.append(SeedLosses.of("rmse", design, [{"squared": squared * k**2, "cells": cells} for k in luck]))
        return pair[0], pair[1], design

    def called_different(self, pairs: int, paired_seeds: bool = False) -> float:
        random = np.random.default_rng(0)
        return float(np.mean([compare(*self.evidence(random), paired_seeds).p < ALPHA for _ in range(pairs)]))


GAP = World(series=1, autocorrelation=0, seeds=1, seed_noise=0, ratio=1.1)


@dataclass(frozen=True)
class FewOrigins:
    """Two models' errors on many series of unequal size, part of which is a shock that the series share."""

    origins: int = 1
    series: int = 100
    shock: str = "none"  # one of SHOCKS
    horizon: int = 7
    stride: int = 7
    shock_size: float = 1.0  # relative to a series' own errors
    metric: str = "rmse"
    ratio: float = 1.0

    @property
    def rows(self) -> np.ndarray:
        return self.stride * np.arange(self.origins)[:, None] + np.arange(self.horizon)

    def common(self, random: np.random.Generator) -> np.ndarray:
        """[model, origin, step]"""
        rows = self.rows
        by_row = random.normal(size=(2, _WARM_UP + rows.max() + 1))
        by_origin = np.ones(rows.shape) * random.normal(size=(2, self.origins, 1))
        if self.shock == "in the data":
            return by_origin[[0, 0]]
        if self.shock == "by row":
            return by_row[:, rows]
        if self.shock == "drifting":
            return lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], by_row)[:, _WARM_UP + rows]
        if self.shock == "one day":
            return np.sqrt(self.horizon) * by_row[:, :1, None] * (rows == random.choice(rows.ravel()))
        if self.shock == "whole horizon":
            return by_origin
        if self.shock == "whole period":
            return np.ones(rows.shape) * by_row[:, :1, None]
        return np.zeros((2, *rows.shape))

    def evidence(self, random: np.random.Generator) -> tuple[SeedLosses, SeedLosses, Pairing]:
        own = _mixed(random.normal(size=(3, self.rows.max() + 1, self.series)), 0.8)[:, self.rows]
        exposure, size = random.uniform(0, 2, self.series), random.lognormal(0, 0.5, self.series)
        errors = (own + self.shock_size * self.common(random)[..., None] * exposure) * size
        errors[1] *= self.ratio
        cells = np.full(self.series, float(self.rows.size))
        overlap = min(self.origins, -(-self.horizon // self.stride))
        design = Pairing.of(np.full(self.origins, self.horizon * self.series), cells, overlap, self.rows)
        pair = []
        for model in errors:
            sums = {"squared": np.square(model).sum(axis=(0, 1)), "absolute": abs(model).sum(axis=(0, 1))}
            sums["cells"] = cells
            pair.append(SeedLosses.of(self.metric, design, [sums]).with_common_errors([model], sums))
        return pair[0], pair[1], design

    def called_different(self, pairs: int) -> float:
        random = np.random.default_rng(0)
        return float(np.mean([self._p_value(random) < ALPHA for _ in range(pairs)]))

    def _p_value(self, random: np.random.Generator) -> float:
        """Validation is another period of the same world."""
        (*tested, design), earlier = self.evidence(random), self.evidence(random)[:2]
        pair = (replace(own, validation=before.score) for own, before in zip(tested, earlier, strict=True))
        return compare(*pair, design).p


# But for the first two, each model has a shock of its own.
SHOCKS = ("none", "in the data", "by row", "one day", "drifting", "whole horizon", "whole period")


def _mixed(draws: np.ndarray, correlation: float) -> np.ndarray:
    """Turn 1 + n independent draws into n correlated ones, by mixing the first into each of the others."""
    return np.sqrt(correlation) * draws[:1] + np.sqrt(1 - correlation) * draws[1:]


def over_time(pairs: int) -> str:
    rows = []
    cells = [*product((1, 24), (100, 500), (0.5, 0.9)), *product((1, 3, 7), (30,), (0.5, 0.9, 0.95))]
    for horizon, origins, autocorrelation in cells:
        cases = [(0.0, False), (0.02, False), (0.1, False), (0.1, True)]
        shares = [
            World(origins, horizon, 4, autocorrelation, seed_noise=noise).called_different(pairs, paired)
            for noise, paired in cases
        ]
        rows.append([horizon, origins, autocorrelation, *(f"{share:.1%}" for share in shares)])
    headers = ["Horizon", "Origins", "Autocorrelation", "No seed noise", "2%", "10%", "10%, seeds paired"]
    return tabulate(rows, headers, "github")


def over_series(pairs: int) -> str:
    rows = []
    for origins, series in product((1, 3, 8), (20, 100, 500)):
        worlds = [FewOrigins(origins, series, shock) for shock in SHOCKS] + [
            FewOrigins(origins, series, "whole period", shock_size=3),
            FewOrigins(origins, series, ratio=1.1),
            FewOrigins(origins, series, "whole period", ratio=4),
        ]
        rows.append([origins, series, *(f"{world.called_different(pairs):.1%}" for world in worlds)])
    others = ["Whole period, 3 times as large", "10% apart, found", "4 times apart with a shock, found"]
    return tabulate(rows, ["Origins", "Series", *map(str.capitalize, SHOCKS), *others], "github")


def power(pairs: int) -> str:
    cases = [
        (1, 15, 0, 1.5),
        (1, 30, 0.5, 1.3),
        (7, 30, 0.5, 1.5),
        (1, 100, 0.5, 1.15),
        (1, 100, 0.9, 1.3),
        (14, 134, 0.5, 1.3),
    ]
    worlds = [World(n, horizon, 4, carried, seeds=1, seed_noise=0, ratio=ratio) for horizon, n, carried, ratio in cases]
    rows = [
        [
            each.horizon,
            each.origins,
            each.series,
            each.autocorrelation,
            each.ratio,
            f"{each.called_different(pairs):.1%}",
        ]
        for each in (GAP, *worlds)
    ]
    return tabulate(rows, ["Horizon", "Origins", "Series", "Autocorrelation", "Ratio of RMSEs", "Found"], "github")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    pairs = parser.parse_args().pairs
    print(f"Equally good models called different, of {pairs} pairs:\n{over_time(pairs)}")
    print(f"The same with few origins, by the shock that the series share:\n{over_series(pairs)}")
    print(f"Real gaps:\n{power(pairs)}")


if __name__ == "__main__":
    main()
