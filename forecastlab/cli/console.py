"""What every entry shares: plain log lines, and a user's mistake in two lines."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from forecastlab.errors import UserError, is_disk_fault
from forecastlab.support.garbage import search_less_often
from forecastlab.support.logs import printing


@contextmanager
def console() -> Iterator[None]:
    atexit.register(gc.freeze)  # else Python searches the libraries' objects for garbage as it exits, which is slow
    search_less_often()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.getcwd() not in sys.path:  # as under python -m, for a user's own model; last, so that it hides no library
        sys.path.append(os.getcwd())
    try:
        with printing():
            yield
        sys.stdout.flush()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        if error.filename is None and not is_disk_fault(error):
            raise
        sys.exit(f"Error: {_file_fault(error)}")
    except MemoryError:
        sys.exit("Error: The machine ran out of memory.\nLower jobs, or raise task.stride.")
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        sys.exit(130)


def _file_fault(error: OSError) -> UserError:
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        remedy = "Change its permissions, or set out to a folder that you can write to."
    elif is_disk_fault(error):
        remedy = "Free some space, or set out to another disk. Finished runs are kept, and the same command resumes."
    else:
        remedy = "Check that path, or set out to another folder."
    return UserError(f"{error.strerror}: {error.filename or 'the output folder'}", remedy)
