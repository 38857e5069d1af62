"""What aggregating a large study costs, beside one baseline run on the same data.

python benchmarks/aggregation.py [--runs 200] [OVERRIDE ...]

Each run has a different model.season, so the report has as many pairs to compare as the runs allow.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    run = (sys.executable, "-m", "forecastlab", "model=seasonal_naive", *arguments.overrides)
    with tempfile.TemporaryDirectory() as folder:
        timed([*run, "--multirun", f"model.season=range(1,{arguments.runs + 1})", f"out={folder}/study"])
        baseline = timed([*run, f"out={folder}/single"]).seconds
        report = timed([sys.executable, "-m", "forecastlab.aggregate", f"{folder}/study"])
        page = Path(folder, "study", "report", "report.html").stat().st_size / 1e6
    print(f"One baseline run: {baseline:.1f} s")
    ratio = report.seconds / baseline
    print(f"Aggregating {arguments.runs} runs: {report.seconds:.1f} s ({ratio:.1f} times), {report.megabytes:.0f} MB")
    print(f"report.html: {page:.1f} MB")


if __name__ == "__main__":
    main()
