"""Mistakes that a user can mend. The entries print them in two lines, with no traceback."""


class UserError(ValueError):
    """A cause, and a remedy that names the key to set."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}".strip()


class Unsuitable(UserError):
    """The model does not suit the data. A sweep skips it, and that is no failure."""


class Diverged(UserError):
    """Training or a forecast left the finite numbers. The run fails and is never ranked."""
