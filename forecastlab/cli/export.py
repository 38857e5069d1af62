"""A run in, its backtest out, as a table: unique_id, ds, cutoff, split, y, mean and the quantiles."""

import argparse
from pathlib import Path

from forecastlab.cli.console import console


def main() -> None:
    parser = argparse.ArgumentParser("python -m forecastlab.export", description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN_FOLDER")
    parser.add_argument("file", type=Path, metavar="FILE", help="ends in .csv, .tsv, .csv.gz or .parquet")
    arguments = parser.parse_args()
    with console():
        from forecastlab.workflows.export import export

        print(f"Wrote {export(arguments.run, arguments.file):,} rows to {arguments.file}")
