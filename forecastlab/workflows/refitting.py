"""What a study's conclusion leaves to the command that runs it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from forecastlab.runs.run import Run

Quiet = Callable[[], AbstractContextManager[None]]  # hides a fit's own lines


class Refitting:
    """Where and whether runs are refitted: by default, all of them, in this process."""

    def on_workers(self, runs: list[Run]) -> None:
        """Refit any of them elsewhere. The others are refitted here."""

    def has_time(self, run: Run) -> bool:
        return True
