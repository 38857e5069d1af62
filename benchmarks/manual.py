"""Follow the tutorial and the guides as a reader would: save their files, and run their code and commands in order.

python benchmarks/manual.py [PAGE ...]

hydra.md needs MLflow. studies.md takes hours, so it runs only where it is named.
"""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
GUIDES = (
    "plan-stock",
    "prices-and-holidays",
    "forecast-each-week",
    "sweeps",
    "networks",
    "extending",
    "external",
    "hydra",
)
_BLOCK = re.compile(r"(?:Save this as\s+`([^`]+)`:\s+)?```(\w*)\n(.*?)```", re.DOTALL)


class Block(NamedTuple):
    file: str  # where the reader is to save it, if anywhere
    language: str
    text: str


def blocks(page):
    """A block without a language shows output, and is left out."""
    return [Block(*found) for found in _BLOCK.findall((DOCS / page).read_text("utf-8")) if found[1]]


def follow(page, folder):
    """Returns all that was printed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for file, language, text in blocks(page):
        if file:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)
            continue
        command = {"sh": ["bash", "-ec", text], "python": [sys.executable, "-c", text]}[language]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"In {page}, this failed:\n{text}\n{done.stdout}\n{done.stderr}")
        printed.append(done.stdout)
    return "".join(printed)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        with closing(sqlite3.connect(Path(scratch, "shop.db"))) as database:  # extending.md takes it as given
            pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=99), "y": range(99)}).to_sql(
                "sales", database, index=False
            )
        for page in sys.argv[1:] or [f"{name}.md" for name in ("tutorial", *GUIDES)]:
            print(f"== {page}\n{follow(page, Path(scratch))}", flush=True)
