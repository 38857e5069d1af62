"""Read the package's log in more detail than the user's own handlers have asked for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from forecastlab.support.turns import FITTING

PACKAGE_LOG = logging.getLogger("forecastlab")


class _Relay(logging.Handler):
    """Passes to the user's handlers the warnings, and other lines only where a logger of ours was given a level."""

    def __init__(self) -> None:
        super().__init__()
        self.users = logging.Logger(PACKAGE_LOG.name, PACKAGE_LOG.level)  # as the user left ours
        self.users.handlers, self.users.propagate = PACKAGE_LOG.handlers, PACKAGE_LOG.propagate
        self.users.parent = logging.root
        self.wanted = PACKAGE_LOG.level or max(logging.WARNING, logging.root.level)

    def emit(self, record: logging.LogRecord) -> None:
        logger = logging.getLogger(record.name)
        while logger is not PACKAGE_LOG and not logger.level and logger.parent:
            logger = logger.parent
        asked_for = logger is not PACKAGE_LOG or record.levelno >= self.wanted
        # With no handler at all Python prints a warning, which one of ours may have done already.
        if asked_for and (self.users.hasHandlers() or PACKAGE_LOG.handlers == [self]):
            self.users.callHandlers(record)


@contextmanager
def own_log() -> Iterator[None]:
    """Within it, the package's logger is ours to change, and this thread has its turn."""
    with FITTING:
        if any(isinstance(handler, _Relay) for handler in PACKAGE_LOG.handlers):
            yield
            return
        relay = _Relay()
        PACKAGE_LOG.handlers, PACKAGE_LOG.propagate = [relay], False
        PACKAGE_LOG.setLevel(relay.wanted)
        try:
            yield
        finally:
            PACKAGE_LOG.setLevel(relay.users.level)
            PACKAGE_LOG.handlers, PACKAGE_LOG.propagate = relay.users.handlers, relay.users.propagate


@contextmanager
def listening(handler: logging.Handler, level: int) -> Iterator[None]:
    with own_log():
        before = PACKAGE_LOG.level
        PACKAGE_LOG.addHandler(handler)
        PACKAGE_LOG.setLevel(min(level, before))
        try:
            yield
        finally:
            PACKAGE_LOG.setLevel(before)
            PACKAGE_LOG.removeHandler(handler)
