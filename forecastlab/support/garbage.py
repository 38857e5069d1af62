"""Python's search for cyclic garbage, which by default takes a tenth of a small comparison's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_SEARCHES = 20_000  # Python's own is 700, or 2,000


def search_less_often() -> None:
    """Only in a process of our own. Imports, configs and figures make many objects, and little garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)


@contextmanager
def searching_less_often() -> Iterator[None]:
    """In the user's process, for the length of an import."""
    before = gc.get_threshold()
    if before[0]:  # 0: never
        gc.set_threshold(max(before[0], _OBJECTS_BETWEEN_SEARCHES))
    try:
        yield
    finally:
        gc.set_threshold(*before)
