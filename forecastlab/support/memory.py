"""Give freed memory back to the system."""

import ctypes
import sys

_LEAST_VALUES = 2_000_000  # of a panel. A smaller one frees too little to be worth fetching it again


def release_freed_memory(values: int) -> None:
    """After work on a panel of so many values. glibc keeps what was freed, where the next large table cannot use it."""
    if values >= _LEAST_VALUES and sys.platform == "linux":
        library = ctypes.CDLL(None)
        if hasattr(library, "malloc_trim"):  # musl has none
            library.malloc_trim(0)
