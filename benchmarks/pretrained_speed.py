"""The pretrained models beside chronos-forecasting on PyTorch: whole processes on one core, loading included.

FORECASTLAB_DATA=... python benchmarks/pretrained_speed.py PEER_PYTHON [one] [chronos_bolt] [chronos2] [together]

A backtest is our whole command on the bike file, with an empty kernel cache, against a script that only forecasts the
same windows. `one` is our command on the air passengers, its small backtest included, with a warm cache, against a
script that makes one forecast. Both sides find the weights on disk.

`together` is Chronos-2's cross-learning on windows of the bike file, as series in groups of 100. It times the
forecasting alone, after the weights are loaded.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from accuracy import forecastlab_command, load, table
from timing import ONE_THREAD, timed

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context
from forecastlab.models.pretrained.chronos import Chronos2, ChronosBolt
from forecastlab.support.settings import DeviceSettings

MODELS = {"chronos_bolt": ChronosBolt(), "chronos2": Chronos2()}


def measure(command, folder):
    """Wall seconds, CPU seconds and peak MB."""
    settings = ONE_THREAD | {"HF_HUB_OFFLINE": "1", "CACHEDB": str(folder / "kernels.db")}
    timing = timed(command, env=os.environ | settings, capture="both")
    return f"{timing.seconds:.1f} s ({timing.cpu_seconds:.1f} s of CPU), {timing.megabytes:.0f} MB"


def compare(name, arguments, windows, horizon, options, warm=False):
    MODELS[name].file_hashes()["checkpoint"]  # downloads the weights, so that neither side is timed doing it
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ours = forecastlab_command(f"model={name}", *arguments, f"out={folder / 'study'}", "force=true")
        np.savez(folder / "windows.npz", history=windows[:, None], future=np.zeros((len(windows), 0, horizon)))
        theirs = [options.peer, Path(__file__).with_name("chronos_reference.py"), MODELS[name].checkpoint]
        theirs += [str(horizon), str(options.batch), folder / "windows.npz", folder / "quantiles.npy"]
        for side, command in (("forecastlab", ours), ("PyTorch", theirs)):
            if warm:
                measure(command, folder)
            print(f"{name}, {len(windows)} x {windows.shape[1]} rows, {side}: {measure(command, folder)}")


def backtest(name, options):
    arguments = table("bike_hour.csv", 24, "data.time=[dteday,hr]", "data.target=cnt")
    # One origin in validation, one beyond the data, and the rest in the test period.
    test_rows = options.windows - 2 + 23
    arguments += [f"task.validation_end={-test_rows}", f"task.train_end={-test_rows - 24}"]
    panel, _, origins = load(arguments)
    windows = panel.target[np.append(origins, panel.rows)[:, None] + np.arange(-options.context, 0), 0]
    compare(name, [*arguments, f"model.context={options.context}"], windows, 24, options)


def one(options):
    arguments = table("air_passengers.csv", 12)
    compare("chronos_bolt", arguments, load(arguments)[0].target.T, 12, options, warm=True)


def together(options):
    bike = load(table("bike_hour.csv", 24, "data.time=[dteday,hr]", "data.target=cnt"))[0].target[:, 0]
    series = max(100, options.windows // 100 * 100)
    ends = np.linspace(options.context, len(bike), series).astype(int)
    windows = bike[ends[:, None] + np.arange(-options.context, 0)]
    panel, end = Panel(windows.T, tuple(f"{index:06}" for index in range(series))), np.array([options.context])
    model, task = Chronos2(context=options.context, cross_learning=True), Task(1, 24, 24, *[panel.rows] * 3)
    forecaster = model.fit(panel, task, Context(device=DeviceSettings(threads=1)))
    forecaster.forecast(panel.of_series(slice(2)), end)  # loads the weights
    started = time.process_time()
    medians = forecaster.forecast(panel, end).mean[0].T
    ours = time.process_time() - started
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "windows.npz"), Path(folder, "quantiles.npy")
        np.savez(source, history=windows[:, None], future=np.zeros((series, 0, 24)))
        command = [options.peer, Path(__file__).with_name("chronos_reference.py"), model.checkpoint, "24", "100"]
        theirs = float(subprocess.check_output([*command, source, result, "together"], env=os.environ | ONE_THREAD))
        difference = abs(medians - np.load(result)[..., forecaster.network.levels.index(0.5)]).max(axis=1)
    print(
        f"chronos2, {series} x {options.context} rows together: {ours:.1f} s of CPU, and PyTorch {theirs:.1f} s. "
        f"The medians differ by up to {(difference / np.nanstd(windows, axis=1)).max():.4%} of a standard deviation"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("parts", nargs="*", default=["one", *MODELS, "together"])
    parser.add_argument("--windows", type=int, default=1000)
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--batch", type=int, default=32, help="windows in one of PyTorch's batches")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for part in options.parts:
        if part == "one":
            one(options)
        elif part == "together":
            together(options)
        else:
            backtest(part, options)
