"""Fit one peer on a task that accuracy.py wrote, and save its forecasts [origin, step, series].

    PEER_PYTHON benchmarks/peers.py nhits|lightgbm rmse|mae TASK.npz FORECASTS.npz

The interpreter needs neuralforecast and lightgbm, and not forecastlab. Both peers learn from the training rows alone.
"""

import logging
import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd

LOOKBACK = 168
MOST_TREE_ROWS = 400_000


def filled(values):
    """[time, series], with each gap holding the last value before it."""
    return pd.DataFrame(values).ffill().fillna(0).to_numpy(np.float32)


def nhits(task, metric):
    """Lookback 168, 1,000 steps of 256 windows, the standard scaler, and otherwise the library's defaults."""
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MAE, MSE
    from neuralforecast.models import NHITS

    logging.disable(logging.INFO)
    rows, series = task.target.shape
    known = {f"known{index}": filled(values).T.ravel() for index, values in enumerate(task.known)}
    table = pd.DataFrame(
        {
            "unique_id": np.repeat(np.arange(series), rows),
            "ds": np.tile(np.arange(rows), series),
            "y": filled(task.target).T.ravel(),
            "available_mask": 1.0 - np.isnan(task.target).T.ravel(),
        }
        | known
    )
    model = NHITS(
        h=task.horizon,
        input_size=LOOKBACK,
        max_steps=1000,
        windows_batch_size=256,
        scaler_type="standard",
        loss=MAE() if metric == "mae" else MSE(),
        futr_exog_list=list(known) or None,
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    made = NeuralForecast([model], freq=1).cross_validation(table, n_windows=None, test_size=rows - task.train_end)
    forecasts = made.sort_values(["unique_id", "cutoff", "ds"])["NHITS"].to_numpy().reshape(series, -1, task.horizon)
    return forecasts.transpose(1, 2, 0)[task.origins - task.train_end]


def lightgbm(task, metric):
    """One model for all series and steps, on lags, rolling means, the calendar and the known columns.

    Validation chooses the number of trees.
    """
    import lightgbm

    horizon, series = task.horizon, task.target.shape[1]
    values = filled(task.target)
    means = [pd.DataFrame(values).rolling(n, min_periods=1).mean().to_numpy(np.float32) for n in (6, 24, LOOKBACK)]

    def features(origin, step, column):
        def at(table, row):
            return np.where(row >= 0, table[np.maximum(row, 0), column], np.nan)

        row = origin + step
        recent = [at(values, origin - lag) for lag in (1, 2, 3, 4, 5, 6, 12, 24)]
        seasonal = [at(values, row - season * (step // season + n)) for season in task.seasons for n in (1, 2, 3)]
        known = [table[row, column] for table in (*task.known, *task.calendar)]
        levels = [at(table, origin - 1) for table in means]
        return np.stack([column, step, *recent, *seasonal, *levels, *known], axis=1, dtype=np.float32)

    def cells(origins):
        return np.stack(np.meshgrid(origins, range(horizon), range(series), indexing="ij")).reshape(3, -1)

    def sample(first, end, most):
        origin, step, column = where = cells(np.arange(first, end - horizon + 1))
        label = task.target[origin + step, column]
        kept = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(label)))[:most]
        return lightgbm.Dataset(features(*where[:, kept]), label[kept])

    settings = {"objective": "l1" if metric == "mae" else "l2", "learning_rate": 0.05, "num_leaves": 63, "verbose": -1}
    model = lightgbm.train(
        settings,
        sample(24, task.train_end, MOST_TREE_ROWS),
        num_boost_round=600,
        valid_sets=[sample(task.train_end, task.validation_end, MOST_TREE_ROWS // 8)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return model.predict(features(*cells(task.origins))).reshape(-1, horizon, series)


if __name__ == "__main__":
    peer, metric, source, destination = sys.argv[1:]
    stored = {name: values if values.ndim else values.item() for name, values in np.load(source).items()}
    forecasts = {"nhits": nhits, "lightgbm": lightgbm}[peer](SimpleNamespace(**stored), metric)
    np.savez(destination, mean=forecasts, cpu_seconds=time.process_time())
