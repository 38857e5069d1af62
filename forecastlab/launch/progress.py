"""How far a sweep is: one line that redraws itself on a terminal, and a line for each job in a log."""

import logging
import sys
import time

from tqdm import tqdm

from forecastlab.launch.jobs import Job, Outcome

log = logging.getLogger(__name__)
_NETWORK_COST = 20  # in baselines; only the estimate of the time left depends on it


def on_terminal() -> bool:
    return sys.stdout.isatty() and log.isEnabledFor(logging.INFO)


class Progress:
    def __init__(self, jobs: list[Job]) -> None:
        self.total, self.done = len(jobs), 0
        self.work, self.work_done = sum(map(_cost, jobs)), 0
        self.started = time.monotonic()
        self.running = ""
        layout = "{n}/{total} runs |{bar:20}| {elapsed}{desc}"
        self.bar = tqdm(
            total=self.total, bar_format=layout, file=sys.stdout, disable=not on_terminal(), dynamic_ncols=True
        )

    def start(self, job: Job) -> None:
        self.running = f"; {job.label}"
        self.redraw()

    def finish(self, outcome: Outcome) -> None:
        self.done += 1
        self.work_done += _cost(outcome.job)
        self.running = ""
        if self.bar.disable:
            log.info("[%d/%d%s] %s: %s", self.done, self.total, self._left(), outcome.job.label, _result(outcome))
        self.redraw()

    def redraw(self) -> None:
        if not self.bar.disable:
            self.bar.n = self.done
            self.bar.set_description_str(self._left() + self.running)

    def close(self) -> None:
        self.bar.close()

    def _left(self) -> str:
        if not 0 < self.done < self.total:
            return ""
        elapsed = time.monotonic() - self.started
        return f", about {tqdm.format_interval(elapsed * (self.work / self.work_done - 1))} left"


def _cost(job: Job) -> int:
    return _NETWORK_COST if job.trained else 1


def _result(outcome: Outcome) -> str:
    if outcome.run is None or outcome.status != "finished":
        return outcome.status
    score = outcome.run.score("validation")
    return "finished" if score is None else f"validation {outcome.run.task.metric} {score:.6g}"
