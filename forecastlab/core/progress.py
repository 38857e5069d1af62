"""How far a sweep is: one line that redraws itself on a terminal, and a line for each run in a log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from forecastlab.core.spec import RunSpec
from forecastlab.runs.run import Run

log = logging.getLogger(__name__)
_NETWORK_COST = 20  # in baselines; only the estimate of the time left depends on it


def on_terminal() -> bool:
    return sys.stdout.isatty() and log.isEnabledFor(logging.INFO)


@contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    """Twice a second, beside the block."""
    stop = threading.Event()

    def repeat() -> None:
        with suppress(BrokenPipeError):  # the main thread meets it too
            while not stop.wait(0.5):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Progress:
    def __init__(self, specs: list[RunSpec], what: str = "runs", shown: bool = True) -> None:
        self.what, self.shown = what, shown
        self.total, self.done = len(specs), 0
        self.work, self.work_done = sum(map(_cost, specs)), 0
        self.can_estimate = not any(spec.is_network for spec in specs)  # baselines say nothing of a network's time
        self.started = time.monotonic()
        self.running = self.left = ""
        layout = "{n}/{total} " + what + " |{bar:20}| {elapsed}{desc}"
        drawn = shown and on_terminal()
        self.bar = tqdm(total=self.total, bar_format=layout, file=sys.stdout, disable=not drawn, dynamic_ncols=True)

    def start(self, spec: RunSpec) -> None:
        self.running = f"; {spec.label}"
        self.redraw()

    def finish(self, spec: RunSpec, run: Run) -> None:
        self.done += 1
        self.work_done += _cost(spec)
        seconds = (time.monotonic() - self.started) * (self.work / self.work_done - 1)
        self.can_estimate |= spec.is_network
        known = self.can_estimate and self.done < self.total
        self.left = f", about {tqdm.format_interval(seconds)} left" if known else ""
        self.running = ""
        if self.shown and self.bar.disable:
            result = _result(run) if self.what == "runs" else _refit_result(run)
            log.info("[%d/%d%s] %s: %s", self.done, self.total, self.left, spec.label, result)
        self.redraw()

    def redraw(self) -> None:
        if not self.bar.disable:
            self.bar.n = self.done
            self.bar.set_description_str(self.left + self.running)

    def close(self) -> None:
        self.bar.close()


def _cost(spec: RunSpec) -> int:
    return _NETWORK_COST if spec.is_network else 1


def _result(run: Run) -> str:
    score = run.score("validation")
    return run.status if score is None else f"validation {run.task.metric} {score:.6g}"


def _refit_result(run: Run) -> str:
    return "refitted on all rows" if run.refit else "not refitted"
