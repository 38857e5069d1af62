"""CPU time, memory and disk of sweep=compare on made-up daily sales of a retailer's size.

    python benchmarks/retail.py SERIES ROWS [--price] [--long COUNT ROWS] [KEY=VALUE ...]

As in: 10000 1100 study.time_limit=300 jobs=2. With --long, so many more series have that many rows.
"""

import argparse
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

HORIZON = 28
END = "2022-01-04"


def sales(series: int, rows: int, price: bool = False, name: str = "item") -> pd.DataFrame:
    """Counts with a week, a year and a drifting level. Half of the items are launched on the way.

    A `price` is cut in a tenth of the weeks, which raises the sales. It is known for a horizon beyond them.
    """
    random, days = np.random.default_rng(0), np.arange(rows)[:, None]
    rate = random.normal(0, 0.015 * min(1, 2000 / rows) ** 0.5, (rows, series)).cumsum(axis=0)  # its logarithm
    rate += random.uniform(0, 0.4, series) * np.sin(2 * np.pi * days / 7)
    rate += random.uniform(0, 0.4, series) * np.sin(2 * np.pi * days / 365.25 + random.uniform(0, 6, series))
    rate += random.normal(0.5, 1.2, series)
    steps = rows + HORIZON * price
    if price:
        cuts = np.where(random.random((steps // 7 + 1, series)) < 0.1, 0.8, 1.0).repeat(7, axis=0)[:steps]
        rate -= 1.5 * np.log(cuts[:rows])
    sold = random.poisson(np.exp(rate))
    launch = np.where(random.random(series) < 0.5, 0, random.integers(0, rows - 60, series))
    item, day = np.nonzero((np.arange(steps)[:, None] >= launch).T)
    dates = pd.date_range(pd.Timestamp(END) - pd.DateOffset(days=rows - 1), periods=steps).strftime("%Y-%m-%d")
    table = {
        "unique_id": pd.Categorical.from_codes(item, [f"{name}_{number}" for number in range(series)]),
        "ds": pd.Categorical.from_codes(day, dates),
        "y": pd.arrays.IntegerArray(sold[day.clip(max=rows - 1), item], day >= rows),
    }
    if price:
        table["price"] = (random.uniform(1, 20, series)[item] * cuts[day, item]).round(2)
    return pd.DataFrame(table)


def write_sales(file: Path, series: int, rows: int, price: bool, long: tuple[int, int] | None) -> None:
    table = sales(series, rows, price)
    if long:
        table = pd.concat([table, sales(*long, price, name="long")])
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), file, options)


def usage(process: psutil.Popen) -> tuple[float, int]:
    """CPU seconds and peak bytes, of the process and its workers together, until it ends."""
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.02)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("series", type=int)
    parser.add_argument("rows", type=int)
    parser.add_argument("--price", action="store_true")
    parser.add_argument("--long", type=int, nargs=2, metavar=("COUNT", "ROWS"))
    options, settings = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "sales.csv"), Path(folder, "study")
        with ProcessPoolExecutor(1) as writer:  # its memory is gone before the comparison starts
            writer.submit(write_sales, file, options.series, options.rows, options.price, options.long).result()
        command = [sys.executable, "-m", "forecastlab", "sweep=compare", "data=table", f"data.path={file}"]
        command += [f"task.horizon={HORIZON}", f"out={out}", *["data.future=price"] * options.price, *settings]
        started = time.perf_counter()
        process = psutil.Popen(command)
        (cpu_seconds, memory), seconds = usage(process), time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        disk = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        forecast = pd.read_csv(out / "report" / "forecast.csv", usecols=["unique_id"])["unique_id"].nunique()
    print(f"{forecast:,} series forecast in {seconds:.0f} s and {cpu_seconds:.0f} s of CPU time, ", end="")
    print(f"{memory / 1e9:.2f} GB of memory and {disk / 1e9:.2f} GB of disk")


if __name__ == "__main__":
    main()
