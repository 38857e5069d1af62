"""How often does the paired test call equally good models different, and how often does it find a real gap?

python benchmarks/calibration.py [--pairs 500]
"""

import argparse
from dataclasses import dataclass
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


def _mixed(draws: np.ndarray, correlation: float) -> np.ndarray:
    """Turn 1 + n independent draws into n correlated ones, by mixing the first into each of the others."""
    return np.sqrt(correlation) * draws[:1] + np.sqrt(1 - correlation) * draws[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    pairs = parser.parse_args().pairs
    rows = []
    for horizon, origins, autocorrelation in product((1, 24), (100, 500), (0.5, 0.9)):
        cases = [(0.0, False), (0.02, False), (0.1, False), (0.1, True)]
        shares = [
            World(origins, horizon, 4, autocorrelation, seed_noise=noise).called_different(pairs, paired)
            for noise, paired in cases
        ]
        rows.append([horizon, origins, autocorrelation, *(f"{share:.1%}" for share in shares)])
    headers = ["Horizon", "Origins", "Autocorrelation", "No seed noise", "2%", "10%", "10%, seeds paired"]
    print(f"Equally good models called different, of {pairs} pairs:\n{tabulate(rows, headers, 'github')}")
    print(f"RMSEs 10% apart, found: {GAP.called_different(pairs):.1%}")


if __name__ == "__main__":
    main()
