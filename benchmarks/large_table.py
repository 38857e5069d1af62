"""Read a large long table and backtest seasonal_naive on it, beside pandas.read_csv with parsed dates.

    python benchmarks/large_table.py [--series 1000 10000] [--days 1000] [--repeats 3]

Each side is a whole new process, imports included; the time and the peak memory are the fastest repeat's.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import MEGABYTE, timed

_READ_CSV = "import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['ds'])"


def write_table(path: Path, series: int, days: int) -> None:
    random, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=days).astype(str)
    week = 1 + 0.3 * np.sin(2 * np.pi * np.arange(days) / 7)
    for first in range(0, series, 100):
        ids = [f"series{index:05}" for index in range(first, min(first + 100, series))]
        values = random.gamma(20, random.uniform(1, 9, (len(ids), 1)) * week).round(2)
        part = pd.DataFrame({"unique_id": np.repeat(ids, days), "ds": np.tile(dates, len(ids)), "y": values.ravel()})
        part.to_csv(path, mode="a", header=first == 0, index=False)


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds and peak GB."""
    timing = timed([sys.executable, *arguments])
    return timing.seconds, timing.megabytes * MEGABYTE / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--days", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Rows | read_csv, s | GB | forecastlab, s | GB | Ratio |\n| ---: | ---: | ---: | ---: | ---: | ---: |")
    for series in arguments.series:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "long.csv")
            write_table(path, series, arguments.days)
            job = ["-m", "forecastlab", "data=table", f"data.path='{path}'", "model=seasonal_naive"]
            pairs = [
                (measure("-c", _READ_CSV, str(path)), measure(*job, f"out='{folder}/out{repeat}'"))
                for repeat in range(arguments.repeats)
            ]
        theirs, ours = (min(side) for side in zip(*pairs, strict=True))
        figures = " | ".join(f"{figure:.2f}" for figure in (*theirs, *ours, ours[0] / theirs[0]))
        print(f"| {series * arguments.days:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
