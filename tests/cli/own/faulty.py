"""A user's model that goes wrong on request. It notes each fit in the working folder."""

import errno
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from forecastlab.data.forecast import Forecast
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Solved, State


@dataclass(frozen=True)
class Faulty(Solved):
    fault: str = "none"

    deterministic = False

    def check(self, panel, task):
        if self.fault == "unsuitable":
            raise Unsuitable("It needs a crystal ball.", "Set model.fault=none.")

    def learn(self, panel, task, context):
        with open("fits.txt", "a") as fits:
            fits.write(f"{self.fault} {context.seed} {os.getpid()}\n")
        if not Path("mended").exists():
            self._go_wrong(context)
        return State(facts={"shift": context.seed})

    def _go_wrong(self, context):
        match self.fault:
            case "raise":
                raise RuntimeError("out of order")
            case "exit":
                sys.exit(3)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "interrupt":
                raise KeyboardInterrupt
            case "hang":
                time.sleep(120)
            case "preempt" if not context.checkpoint.exists():
                context.checkpoint.touch()
                os.kill(os.getpid(), signal.SIGUSR2)  # what Slurm sends to a submitit job
                time.sleep(120)

    def predict(self, state, panel, task, origins):
        return Forecast(panel.filled[origins - 1, None].repeat(task.horizon, axis=1) + state.facts["shift"])
