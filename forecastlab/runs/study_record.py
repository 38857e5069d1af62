"""What a study was asked by its last finished command, and what it delivers."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from forecastlab.messages.base import Reason
from forecastlab.support.settings import StudySettings


@dataclass(frozen=True)
class Trial:
    """One proposal of a search."""

    values: dict[str, Any]  # of the searched keys
    run: str | None = None  # its name
    refusal: str | None = None  # why it has no run


@dataclass(frozen=True)
class Winner:
    """The candidate that gives a task's forecast."""

    task: str  # its key
    chosen_at: str  # later runs of the task belong to a command that has not finished
    name: str = ""
    runs: tuple[str, ...] | None = None  # one for each seed, if any can forecast; None: whichever then ranked first
    refitted: tuple[str, ...] = ()  # those of its runs that had a refit by then
    failed: tuple[str, ...] = ()  # the models that it was chosen without


@dataclass(frozen=True)
class StudyRecord:
    command: str = ""
    sweep: str | None = None
    options: StudySettings = field(default_factory=StudySettings)
    tasks: tuple[str, ...] = ()  # their keys; the last is the report's headline
    runs: tuple[str, ...] = ()  # their names
    trials: tuple[Trial, ...] = ()  # of the latest search, in order
    winners: tuple[Winner, ...] = ()  # the headline's first, and those of earlier commands last
    finished_at: str = ""
    asked_at: dict[str, str] = field(default_factory=dict)  # by run, when a command last made or reused it
    single: bool = False  # the command was one run

    def after(self, earlier: "StudyRecord | None") -> "StudyRecord":
        """A run that is added to a study does not make it forget its control, its search or its other tasks."""
        if earlier is None:
            return self
        asked_at = earlier.asked_at | self.asked_at
        if self.single and earlier.options.select and not earlier.single:  # a comparison's task stays the headline
            by_task = {winner.task: winner for winner in (*earlier.winners, *self.winners)}
            return replace(earlier, winners=tuple(by_task.values()), asked_at=asked_at)
        decided = {winner.task for winner in self.winners}
        return replace(
            self,
            options=replace(self.options, control=self.options.control or earlier.options.control),
            asked_at=asked_at,
            trials=self.trials or earlier.trials,
            winners=(*self.winners, *(winner for winner in earlier.winners if winner.task not in decided)),
        )


NO_FAULT = ("skipped", "superseded", "other code", "unfinished")  # the statuses that are no failure


class LeftOut(NamedTuple):
    """A run that does not count."""

    model: str
    task: str
    seed: int | None
    status: Literal["failed", "skipped", "superseded", "other code", "unfinished", "damaged", "newer format"]
    reason: Reason
    run: str


def now() -> str:
    """Such times sort as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")
