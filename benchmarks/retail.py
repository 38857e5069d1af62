"""Time, memory and disk of sweep=compare on made-up daily sales of a retailer's size.

python benchmarks/retail.py SERIES ROWS [KEY=VALUE ...], as in: 10000 1100 study.time_limit=300 jobs=2
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

HORIZON = 28


def sales(series: int, rows: int) -> pd.DataFrame:
    """Counts with a week, a year and a drifting level. Half of the items are launched on the way."""
    random, days = np.random.default_rng(0), np.arange(rows)[:, None]
    drift = random.normal(0, 0.015, (rows, series)).cumsum(axis=0)
    week = random.uniform(0, 0.4, series) * np.sin(2 * np.pi * days / 7)
    year = random.uniform(0, 0.4, series) * np.sin(2 * np.pi * days / 365.25 + random.uniform(0, 6, series))
    sold = random.poisson(np.exp(random.normal(0.5, 1.2, series) + drift + week + year))
    launch = np.where(random.random(series) < 0.5, 0, random.integers(0, rows - 60, series))
    item, day = np.nonzero((days >= launch).T)
    ids = pd.Categorical.from_codes(item, [f"item_{number}" for number in range(series)])
    dates = pd.date_range("2019-01-01", periods=rows)
    return pd.DataFrame({"unique_id": ids, "ds": dates[day], "y": sold[day, item]})


def peak_memory(process: psutil.Popen) -> int:
    """In bytes, of the process and its workers together, until it ends."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    return peak


def main() -> None:
    series, rows, settings = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "sales.csv"), Path(folder, "study")
        sales(series, rows).to_csv(file, index=False)
        command = [sys.executable, "-m", "forecastlab", "sweep=compare", "data=table", f"data.path={file}"]
        started = time.perf_counter()
        process = psutil.Popen([*command, f"task.horizon={HORIZON}", f"out={out}", *settings])
        memory, seconds = peak_memory(process), time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        disk = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        forecast = pd.read_csv(out / "report" / "forecast.csv", usecols=["unique_id"])["unique_id"].nunique()
    print(f"{forecast:,} of {series:,} series forecast in {seconds:.0f} s, ", end="")
    print(f"{memory / 1e9:.2f} GB of memory and {disk / 1e9:.2f} GB of disk")


if __name__ == "__main__":
    main()
