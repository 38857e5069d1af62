"""joblib's worker processes, which one command keeps from its first run to its last picture."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from forecastlab.support.parent_watch import follow_parent

if TYPE_CHECKING:
    from joblib import Parallel

Result = TypeVar("Result")
_starting: list[threading.Thread] = []


def pool_options() -> dict[str, Any]:
    """joblib reuses its workers only for a call with the same options, and as many workers."""
    return {"batch_size": 1, "max_nbytes": None, "initializer": follow_parent, "initargs": (os.getpid(),)}


def workers(count: int, **options: Any) -> "Parallel":
    from joblib import Parallel

    return Parallel(count, return_as="generator_unordered", **pool_options(), **options)


@contextmanager
def started_early(count: int, module: str) -> Iterator[None]:
    """The workers import that module while this process reads its settings and data. They end with the block."""
    from joblib import delayed

    def start() -> None:
        with suppress(Exception):  # their first run meets the fault again, and reports it
            list(workers(count)(delayed(_load)(module) for _ in range(count)))

    _starting.append(threading.Thread(target=start, daemon=True))
    _starting[-1].start()
    try:
        yield
    finally:
        stop_workers()


def wait_until_started() -> None:
    while _starting:
        _starting.pop().join()


def stop_workers() -> None:
    """Idle ones would hold their memory, and an old working folder into the next sweep."""
    from joblib.externals.loky import get_reusable_executor

    wait_until_started()
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def alongside(count: int, work: Callable[[], Result], chores: Sequence[Callable[[], object]]) -> Result:
    """On `count` cores: workers begin the chores, and once this process has done the work it meets them from the end.

    So a chore may be called twice, also at once, and must return quickly where it is done.
    """
    from joblib import delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    wait_until_started()
    helpers = count - 1
    done = workers(count)([delayed(_call_each)(chores[first::helpers]) for first in range(helpers)])
    try:
        result = work()
        _call_each(chores[::-1])
        with suppress(TerminatedWorkerError):  # as for lack of memory; this process has done that worker's chores
            list(done)
    finally:
        with warnings.catch_warnings(action="ignore"):  # of the chores that a fault has cut short
            done.close()
    return result


def _call_each(chores: Sequence[Callable[[], object]]) -> None:
    for chore in chores:
        chore()


def _load(module: str) -> None:
    import_module(module)
