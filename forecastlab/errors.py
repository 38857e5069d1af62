"""Mistakes that a user can mend. The entries print them in two lines, with no traceback."""

import errno

from forecastlab.messages.base import Reason, StatedReason


class UserError(ValueError):
    """A mistake in the data or the settings. Its message gives the cause, and then the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}".strip()


class Unsuitable(UserError):
    """The model does not suit the data. A sweep skips it, and that is no failure."""

    def __init__(self, reason: Reason | str, remedy: str = "") -> None:
        """A user's own model may give a cause and a remedy in words."""
        self.reason = StatedReason(reason, remedy) if isinstance(reason, str) else reason
        super().__init__(self.reason.cause, self.reason.remedy)


class ForeignFile(UserError):
    """A file of the user's is where one of ours would go."""

    def __init__(self, path: object, remedy: str = "Move or rename it, or set out to another folder.") -> None:
        super().__init__(f"{path} would be lost, and forecastlab did not write it.", remedy)


class TooLarge(UserError):
    """A backtest is past the limit on its size. That stops a sweep before any run starts."""


class NoOverlap(UserError):
    """Newer data has no value for any row of the forecast that it is to score."""


class Diverged(UserError):
    """Training or a forecast left the finite numbers. The run fails and is never ranked."""


def is_disk_fault(error: BaseException) -> bool:
    """True where the disk is at fault, not the job: no later job would fare better, and nothing can be recorded."""
    faults = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
    return isinstance(error, OSError) and error.errno in faults


def reason_of(error: BaseException) -> Reason:
    """What is recorded and shown of a job's failure."""
    if isinstance(error, Unsuitable):
        return error.reason
    if isinstance(error, UserError):
        return StatedReason(error.cause, error.remedy)
    first_line, _, rest = f"{type(error).__name__}: {error}".strip().partition("\n")
    return StatedReason(first_line, rest)
