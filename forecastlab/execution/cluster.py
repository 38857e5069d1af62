"""The jobs that submitit has started. Hydra's launcher keeps no handle on them, so they are found by their files."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path


def new_folder(study: Path) -> Path:
    """Where one submission's scripts and output go."""
    (study / ".cluster").mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=study / ".cluster"))


def submitted(folder: Path) -> dict[str, Path]:
    """The folder of each job, by its id: Slurm's, or under the local executor that of a child process."""
    return {path.name.removesuffix("_submitted.pkl"): path.parent for path in folder.rglob("*_submitted.pkl")}


def wait(folder: Path, kind: str) -> None:
    from submitit import SlurmJob

    for job, home in submitted(folder).items():
        if kind == "slurm":
            SlurmJob(home, job).wait()
        else:
            with suppress(ChildProcessError):
                os.waitpid(int(job), 0)


def cancel(folder: Path, kind: str) -> None:
    if kind == "slurm":
        if arrays := {job.partition("_")[0] for job in submitted(folder)}:
            subprocess.run(["scancel", *arrays], check=False)
        return
    for job in map(int, submitted(folder)):
        with suppress(ChildProcessError):
            if os.waitpid(job, os.WNOHANG) == (0, 0):  # still our child, so the id is not another process's by now
                os.kill(job, signal.SIGINT)
