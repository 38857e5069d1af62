"""Runs in; tables, figures and the report out."""

import argparse
from pathlib import Path

from forecastlab.cli.console import console


def main() -> None:
    parser = argparse.ArgumentParser("python -m forecastlab.aggregate", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="OUT", help="a study's folder; the first gets report/")
    folders = parser.parse_args().folders
    with console():
        from forecastlab.workflows.aggregate import aggregate

        print(aggregate(folders).text)
