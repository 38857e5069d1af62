"""A study or a run in; its backtest out as a table, or its forecast and all its tables as an Excel workbook."""

import argparse
from pathlib import Path

from forecastlab.cli.console import console


def main() -> None:
    parser = argparse.ArgumentParser("python -m forecastlab.export", description=__doc__)
    parser.add_argument("run", type=Path, metavar="FOLDER", help="a study, a run, or for .xlsx the out of predict")
    parser.add_argument("file", type=Path, metavar="FILE", help="ends in .csv, .tsv, .csv.gz, .parquet or .xlsx")
    arguments = parser.parse_args()
    with console():
        from forecastlab.workflows.export import export

        print(f"Wrote {export(arguments.run, arguments.file):,} rows to {arguments.file}")
