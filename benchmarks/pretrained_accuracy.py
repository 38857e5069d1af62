"""Test scores of the pretrained models beside the trained model that is best on validation.

FORECASTLAB_DATA=... python benchmarks/pretrained_accuracy.py OUT [makers] [pretrained] [trained] [--tasks NAME ...]

`makers` scores chronos_bolt on every test origin, beside the MAE that chronos-forecasting gives there.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import TASKS as HOURLY
from accuracy import forecastlab_command, load, table

from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.pretrained.chronos import Chronos2, ChronosBolt

CONTEXT = 1024
MAKERS_MAE = {"electricity": 6.5517, "bike": 42.9499}
TRAINED = ("linear", "ets", "seasonal_mixer", "dense")
# The hourly strides share no factor with 24, so the origins fall on every hour of the day.
TASKS = {
    "air_passengers": table("air_passengers.csv", 12),
    "electricity": [*HOURLY["electricity"], "task.stride=5"],
    "car_parts": table("carparts.csv", 3, "data.layout=rows", "task.stride=3"),
    "bike": [*HOURLY["bike"], "task.stride=25"],
}


def errors(model, arguments):
    """The errors in every scored test cell: of the raw forecast, and of the forecast clipped at zero."""
    panel, task, _ = load(arguments)
    origins = task.origins(panel, "test")
    made, actual = (
        Fitted.fit(model, panel, task, Context()).backtest(panel, "test"),
        task.actuals(panel, "test", origins),
    )
    return [(forecast.mean - actual)[~np.isnan(actual)] for forecast in (made, made.clipped(panel, origins))]


def makers(name, _):
    if name not in MAKERS_MAE:
        return
    raw, clipped = (abs(error).mean() for error in errors(ChronosBolt(context=CONTEXT), HOURLY[name]))
    print(f"{name}, every origin: MAE {raw:.4f}, clipped {clipped:.4f}; the makers' code gives {MAKERS_MAE[name]}")
    if abs(raw / MAKERS_MAE[name] - 1) > 0.005:
        sys.exit("They differ by more than 0.5%.")


def pretrained(name, _):
    for model in (ChronosBolt(context=CONTEXT), Chronos2(context=CONTEXT)):
        error = errors(model, TASKS[name])[1]
        scores = f"MAE {abs(error).mean():.4f}, RMSE {np.sqrt((error**2).mean()):.4f}"
        print(f"{name}, {model.checkpoint}: {scores}, on {error.size:,} cells")


def trained(name, out):
    models = [model for model in TRAINED if model != "ets" or name == "air_passengers"]
    keys = [f"model=seasonal_naive,{','.join(models)}", "task.metric=mae", f"out='{out / name}'"]
    subprocess.run(forecastlab_command("--multirun", *TASKS[name], *keys), check=True, stdout=subprocess.DEVNULL)
    board = pd.read_csv(out / name / "report" / "leaderboard.csv").set_index("model")
    for model in (board.index[board.index.isin(TRAINED)][0], "seasonal_naive"):
        print(f"{name}, {model}: MAE {board.test_mae[model]:.4f}, RMSE {board.test_rmse[model]:.4f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (makers, pretrained, trained)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    for part in options.parts or parts:
        for name in options.tasks:
            parts[part](name, options.out)
