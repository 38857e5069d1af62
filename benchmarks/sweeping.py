"""Real sweeps in processes of their own, for faults.py and parallel.py."""

import subprocess
import sys
from pathlib import Path

import pandas as pd


def start(arguments, out, under=(), **options):
    command = [*under, sys.executable, "-m", "forecastlab", "--multirun", *arguments, f"out={out}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def run(arguments, out, succeeds=True, **options):
    """What the sweep printed."""
    sweep = start(arguments, out, **options)
    said = sweep.communicate()[0]
    assert (sweep.returncode == 0) == succeeds and "Traceback" not in said, said
    return said


def leaderboard(out):
    """As text, so that equal means equal to the last digit, and without the columns that are times."""
    board = pd.read_csv(Path(out, "report", "leaderboard.csv"), dtype=str)
    return board.drop(columns=board.filter(like="seconds")).to_csv()
