"""Real sweeps in processes of their own, for faults.py and parallel.py."""

import subprocess
import sys
from pathlib import Path

import pandas as pd


def sweep_command(arguments, out):
    return [sys.executable, "-m", "forecastlab", "--multirun", *arguments, f"out={out}"]


def start(arguments, out, under=(), **options):
    """`under` is a command that runs the sweep, such as setpriv."""
    command = [*under, *sweep_command(arguments, out)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def run(arguments, out, succeeds=True, **options):
    """Run a sweep to its end, and return what it printed."""
    sweep = start(arguments, out, **options)
    said = sweep.communicate()[0]
    assert (sweep.returncode == 0) == succeeds and "Traceback" not in said, said
    return said


def leaderboard(out):
    """The leaderboard without its timings, as text, so that a comparison is exact to the last digit."""
    board = pd.read_csv(Path(out, "report", "leaderboard.csv"), dtype=str)
    return board.drop(columns=board.filter(like="seconds")).to_csv()
