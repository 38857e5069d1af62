"""What aggregating a large study costs, beside one baseline run on the same data.

python benchmarks/aggregation.py [--runs 200] [OVERRIDE ...]

Every run is a setting of its own, which gives the most pairs to compare.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measured(*arguments: str) -> tuple[float, float]:
    """The wall seconds and peak megabytes of `python -m ...`."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed.")
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    run = ("forecastlab", "model=seasonal_naive", *arguments.overrides)
    with tempfile.TemporaryDirectory() as folder:
        measured(*run, "--multirun", f"model.season=range(1,{arguments.runs + 1})", f"out={folder}/study")
        baseline, _ = measured(*run, f"out={folder}/single")
        seconds, megabytes = measured("forecastlab.aggregate", f"{folder}/study")
        page = Path(folder, "study", "report", "report.html").stat().st_size / 1e6
    print(f"One baseline run: {baseline:.1f} s")
    print(f"Aggregating {arguments.runs} runs: {seconds:.1f} s ({seconds / baseline:.1f} times), {megabytes:.0f} MB")
    print(f"report.html: {page:.1f} MB")


if __name__ == "__main__":
    main()
