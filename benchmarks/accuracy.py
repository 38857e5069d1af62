"""sweep=compare beside NHITS and LightGBM on five public tasks. The peers are scored through model=external.

    FORECASTLAB_DATA=... python benchmarks/accuracy.py OUT --peer-python PATH [--period development]

Whatever OUT already holds is not made again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.cli.config import Composer
from forecastlab.core.spec import data_source
from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.forecast_table import forecast_table
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.data.task_settings import TaskSettings

DATA = Path(os.environ.get("FORECASTLAB_DATA", "."))
PEERS = ("nhits", "lightgbm")
PERIODS = {
    "test": ["task.rolling=false"],
    "development": ["task.train_end=0.6", "task.validation_end=0.7", "task.test_end=0.8"],
}


def table(name, horizon, *keys):
    return ["data=table", f"data.path='{DATA / name}'", f"task.horizon={horizon}", *keys]


TASKS = {
    "bike": table(
        "bike_hour.csv",
        24,
        "data.time=[dteday,hr]",
        "data.target=cnt",
        "data.future=[workingday,weathersit,temp,hum,windspeed]",
    ),
    "electricity": table(
        "electricity-short-with-ex-vars.csv",
        24,
        "data.align=end",
        "data.future=[Exogenous1,Exogenous2]",
        f"data.future_path='{DATA / 'electricity-short-future-ex-vars.csv'}'",
    ),
    "deok": table("DEOK_hourly.csv", 24, "data.duplicates=mean"),
    "los_angeles": table(
        "los_speed.csv", 3, "data.freq=5min", f"data.edges='{DATA / 'los_adj.csv'}'", "data.edge_weight=affinity"
    ),
    "montevideo": ["data=montevideo"],
}


def load(arguments):
    """The panel, the task and the scored origins."""
    settings = Composer().settings([*arguments, "model=zero"])
    panel = data_source(settings["data"]).load()
    task, _ = TaskSettings(**settings["task"]).resolve(panel)
    return panel, task, np.concatenate([task.origins(panel, split) for split in SCORED_SPLITS])


def write_task(path, panel, task, origins):
    """Save the data, the splits and the origins in the form that peers.py reads."""
    panel = panel.head(task.test_end)
    steps = panel.clock.steps(np.arange(panel.rows))
    dates = panel.clock.dates(0, steps.max() + 1)
    calendar = [np.asarray(field)[steps] for field in (dates.hour + dates.minute / 60, dates.day_of_week)]

    def stacked(columns):
        shape = panel.target.shape
        return np.array([np.broadcast_to(column, shape) for column in columns], np.float32).reshape(-1, *shape)

    ends = {key: getattr(task, key) for key in ("horizon", "train_end", "validation_end")}
    known, seasons = stacked(panel.future.values()), panel.clock.seasons
    np.savez(
        path, target=panel.target, known=known, calendar=stacked(calendar), seasons=seasons, origins=origins, **ends
    )


def peer_command(python, peer, metric, source, destination):
    return [python, Path(__file__).with_name("peers.py"), peer, metric, source, destination]


def forecastlab_command(*arguments):
    return [sys.executable, "-m", "forecastlab", *arguments]


def peer_score(options, name, peer, metric, arguments):
    folder, stem = options.out / "peers", f"{name}-{options.period}"
    source, made = folder / f"{stem}.npz", folder / f"{stem}-{peer}-{metric}.npz"
    scored = made.with_suffix("")
    if not any(scored.glob("*/result.json")):
        folder.mkdir(parents=True, exist_ok=True)
        panel, task, origins = load(arguments)
        if not made.exists():
            write_task(source, panel, task, origins)
            subprocess.run(peer_command(options.peer_python, peer, metric, source, made), check=True)
        forecasts = forecast_table(panel, task, origins, Forecast(np.load(made)["mean"]), np.True_, cutoff=True)
        path = made.with_suffix(".parquet")
        forecasts.rename(columns={"mean": peer}).to_parquet(path)
        command = forecastlab_command(*arguments, "model=external", f"model.path='{path}'", f"out='{scored}'")
        subprocess.run(command, check=True, stdout=sys.stderr)
    return json.loads(next(scored.glob("*/result.json")).read_text())["metrics"]["test"][metric]


def our_score(options, name, metric, arguments):
    out = options.out / f"{name}-{options.period}-{metric}"
    if not (out / "report" / "leaderboard.csv").exists():
        subprocess.run(forecastlab_command("sweep=compare", *arguments, f"out='{out}'"), check=True, stdout=sys.stderr)
    winner = pd.read_csv(out / "report" / "leaderboard.csv").iloc[0]
    return {"winner": winner["model"], "ours": winner[f"test_{metric}"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--peer-python", required=True, help="an interpreter with neuralforecast and lightgbm")
    parser.add_argument("--period", choices=PERIODS, default="test")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--metrics", nargs="+", choices=("rmse", "mae"), default=["rmse", "mae"])
    options = parser.parse_args()
    rows = []
    for metric in options.metrics:
        for name in options.tasks:
            arguments = [*TASKS[name], *PERIODS[options.period], f"task.metric={metric}"]
            peers = {peer: peer_score(options, name, peer, metric, arguments) for peer in PEERS}
            ours = our_score(options, name, metric, arguments)
            change = ours["ours"] / min(peers.values()) - 1
            rows.append({"task": name, "metric": metric} | peers | ours | {"against the better peer": f"{change:+.1%}"})
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".4g"))


if __name__ == "__main__":
    main()
