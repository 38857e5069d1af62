"""The local models beside statsforecast's: MASE on each series' last horizon, and the CPU time of a fit and backtest.

    python benchmarks/local_models.py FILE OUT --peer-python PATH --frequency MS --season 12 --horizon 18

FILE has the columns unique_id, ds and y, and its series end together. Both sides fit once and then run forward through
the origins. The peer's results in OUT are not made again.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.cli.config import Composer
from forecastlab.core.spec import data_source
from forecastlab.data.task import Task
from forecastlab.models.base import Context, build_model
from forecastlab.models.fitted import Fitted
from forecastlab.support.settings import DeviceSettings

MODELS = ("ets", "theta", "arima", "intermittent", "decomposition")


def mase(history, truth, forecast, season):
    scale = history.groupby("unique_id").y.diff(season).abs().groupby(history.unique_id).mean()
    both = truth.merge(forecast, on=["unique_id", "ds"], validate="1:1")
    return ((both.y - both["mean"]).abs().groupby(both.unique_id).mean() / scale[scale > 0]).mean()


def ours(name, history, dates, options):
    settings = Composer().settings(["data=table", f"model={name}"])
    panel, model = data_source(settings["data"]).read_frame(history), build_model(settings)

    def forecast(origins):
        task = Task(1, options.horizon, options.season, *[int(origins[0])] * 3)
        return Fitted.fit(model, panel, task, Context(device=DeviceSettings(threads=1))).forecast(panel, origins)

    table = pd.DataFrame(forecast(np.array([panel.rows])).mean[0], pd.Index(dates, name="ds"), panel.ids)
    started = time.process_time()
    forecast(np.arange(1 - max(options.origins, 1), 1) + panel.rows - options.horizon)
    return table.rename_axis(columns="unique_id").stack().rename("mean").reset_index(), time.process_time() - started


def theirs(name, history, options):
    source, made, timing = (options.out / file for file in ("history.csv", f"{name}.csv", f"{name}.json"))
    if not timing.exists():
        history.to_csv(source, index=False)
        script = Path(__file__).with_name("statsforecast_reference.py")
        arguments = [source, options.frequency, options.season, options.horizon, name, options.origins, made]
        timing.write_bytes(subprocess.check_output([options.peer_python, script, *map(str, arguments)]))
    return pd.read_csv(made, parse_dates=["ds"], dtype={"unique_id": str}), json.loads(timing.read_text())["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--frequency", required=True)
    parser.add_argument("--season", type=int, required=True)
    parser.add_argument("--horizon", type=int, required=True)
    parser.add_argument("--origins", type=int, default=20, help="of the timed backtest; 0 leaves out the peer's")
    parser.add_argument("--every", type=int, default=1, help="take every Nth series")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["ets", "theta"])
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    table = pd.read_csv(options.file, parse_dates=["ds"], dtype={"unique_id": str})[["unique_id", "ds", "y"]]
    table = table[table.unique_id.isin(table.unique_id.unique()[:: options.every])]
    dates = np.sort(table.ds.unique())[-options.horizon :]
    history, truth, rows = table[table.ds < dates[0]], table[table.ds >= dates[0]], []
    for name in options.models:
        sides = {"statsforecast": theirs(name, history, options), "forecastlab": ours(name, history, dates, options)}
        for tool, (forecast, seconds) in sides.items():
            score = mase(history, truth, forecast, options.season)
            rows.append({"model": name, "tool": tool, "MASE": score, "seconds": seconds})
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".4g"))


if __name__ == "__main__":
    main()
