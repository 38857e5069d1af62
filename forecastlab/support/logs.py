"""The package's log: printed, muted or kept for a run, whatever the user's own handlers have asked for."""

import io
import logging
import sys
import threading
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


class _Lines(logging.Handler):
    """Unlike StreamHandler, it lets a closed pipe end the program."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr if record.levelno >= logging.ERROR else sys.stdout, flush=True)


@contextmanager
def printing() -> Iterator[None]:
    """The package's log as plain lines."""
    with listening(_Lines(logging.INFO), logging.INFO):
        yield


@contextmanager
def muted() -> Iterator[None]:
    """While a study's run is made, its lines go to its own log alone."""
    handlers = [handler for handler in PACKAGE_LOG.handlers if isinstance(handler, _Lines)]
    for handler in handlers:
        handler.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for handler in handlers:
            handler.setLevel(logging.INFO)


@contextmanager
def captured() -> Iterator[io.StringIO]:
    """Every line of this thread's, for a run's own log."""
    handler, thread = logging.StreamHandler(lines := io.StringIO()), threading.get_ident()
    handler.addFilter(lambda _: threading.get_ident() == thread)
    with listening(handler, logging.DEBUG):
        yield lines


def is_muted() -> bool:
    """Unless lines are being printed."""
    return not any(isinstance(each, _Lines) and each.level <= logging.INFO for each in PACKAGE_LOG.handlers)
