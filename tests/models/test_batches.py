"""Batches that were gathered ahead, against those gathered one by one."""

import numpy as np
import pandas as pd

import forecastlab
from forecastlab.models.neural.seasonal import SeasonalFeed
from forecastlab.models.training.batches import Batches


def test_gathering_ahead_changes_no_batch(monkeypatch):
    values = np.random.default_rng(0).normal(20, 3, 300)
    values[50:55] = np.nan
    frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=300), "y": values})
    take, found = Batches.take, []

    def checked(batches, chosen, size):
        arrays, total = take(batches, chosen, size)
        wanted, wanted_total = take(Batches(batches._compiled, batches._feed, batches._examples), chosen, size)
        for name, expected in wanted.items():
            np.testing.assert_allclose(arrays[name], expected, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(total, wanted_total, rtol=1e-6)
        found.append(batches._gathered_ahead(chosen) is not None)
        return arrays, total

    monkeypatch.setattr(Batches, "take", checked)
    for cells in (200, 20_000):  # a few batches, and all examples
        monkeypatch.setattr(SeasonalFeed, "cells_gathered_ahead", cells)
        forecastlab.run(frame, "seasonal_mixer", horizon=4, settings={"trainer.epochs": 2})
    assert len(found) > 20 and all(found)
