"""What a comparison costs however small the data: 3 made-up series of 400 days, at horizon 14, on one thread.

python benchmarks/fixed_cost.py [--command-line] [--repeats 2] [CHECKOUT ...]

Each CHECKOUT, such as an earlier release's, takes turns with this one. The cache is empty, then warm, and then warm
but for data of other sizes (horizon 10, in Python only). Start-up is included.
"""

import argparse
import os
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import ONE_THREAD, timed

CALL = "import forecastlab, pandas; forecastlab.compare(pandas.read_csv('sales.csv'), horizon={})"


def sales():
    random, day = np.random.default_rng(0), np.arange(400)
    columns = {}
    for number in range(3):
        level = 50 + 20 * number + 0.02 * day + random.normal(0, 0.5, 400).cumsum()
        columns[f"s{number}"] = level + 8 * np.sin(2 * np.pi * day / 7 + number) + random.normal(0, 3, 400)
    wide = pd.DataFrame(columns, pd.date_range("2023-01-01", periods=400, name="ds")).round(2)
    return wide.reset_index().melt("ds", var_name="unique_id", value_name="y")


def command(horizon, out):
    if out is None:
        return [sys.executable, "-c", CALL.format(horizon)]
    keys = ["sweep=compare", "data=table", "data.path=sales.csv", f"task.horizon={horizon}", f"out={out}"]
    return [sys.executable, "-m", "forecastlab", *keys]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--command-line", action="store_true", help="with folders, pictures and the report")
    parser.add_argument("--repeats", type=int, default=2, help="of the warm case; the least counts")
    parser.add_argument("checkouts", nargs="*", type=Path)
    flags = parser.parse_intermixed_args()
    checkouts, rows = [Path(__file__).resolve().parents[1], *(path.resolve() for path in flags.checkouts)], []
    with TemporaryDirectory() as folder, chdir(folder):
        sales().to_csv("sales.csv", index=False)
        for case in ["cold", *["warm"] * flags.repeats, *["new sizes"] * (not flags.command_line)]:
            for number, checkout in enumerate(checkouts):
                places = {"PYTHONPATH": str(checkout), "CACHEDB": f"{folder}/{number}.db"}
                out = f"study{len(rows)}" if flags.command_line else None
                timing = timed(command(10 if case == "new sizes" else 14, out), env=os.environ | ONE_THREAD | places)
                rows.append((case, str(checkout), timing.cpu_seconds, timing.seconds))
    table = pd.DataFrame(rows, columns=["cache", "checkout", "CPU seconds", "seconds"])
    print(table.groupby(["cache", "checkout"], sort=False).min().reset_index().to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
