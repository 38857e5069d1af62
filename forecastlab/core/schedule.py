"""Make a study's runs: in what order, and which of them a comparison can do without."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from forecastlab.core import summary
from forecastlab.core.executor import Executor
from forecastlab.core.origins import with_affordable_strides
from forecastlab.core.progress import Progress, repeating
from forecastlab.core.run import give_up
from forecastlab.core.spec import RunSpec
from forecastlab.core.time_limit import TimeLimit
from forecastlab.errors import TooLarge, Unsuitable, UserError
from forecastlab.messages.base import counted
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.selection.seeds import why_no_more_seeds

log = logging.getLogger(__name__)


@dataclass
class Schedule:
    """A grid gives it all runs at once, and a search batch by batch."""

    executor: Executor = field(default_factory=Executor)
    shown: bool = True  # its progress
    runs: dict[RunSpec, Run] = field(default_factory=dict)  # so far
    limit: TimeLimit | None = None
    _said: set[str] = field(default_factory=set)

    def plan(self, specs: list[RunSpec]) -> list[RunSpec]:
        """The distinct ones. Raises a mistake in any of them, and says what the data was taken to be."""
        distinct: dict[tuple[object, str], RunSpec] = {}
        for spec in with_affordable_strides(specs):
            try:
                key = spec.store, spec.name
            except Unsuitable as error:
                self._say_once(f"Skipped {spec.model_name}: {error.cause} {error.remedy}")
                continue
            if key not in distinct or spec.options.job.refit:
                distinct[key] = spec
            if spec.task_key not in self._said:
                self._said.add(spec.task_key)
                log.info(summary.of_data(spec))
        if not distinct:
            raise UserError("No model of this sweep suits the data.", "Set model to another.")
        for spec in distinct.values():
            _check_size(spec)
        return list(distinct.values())

    def run(self, specs: list[RunSpec]) -> None:
        """`specs` are planned."""
        for spec in {(spec.store, spec.panel.fingerprint): spec for spec in specs}.values():
            spec.store.keep_data(spec.panel)
        runs = {spec: run for spec in specs if (run := _reusable(spec))}
        earlier = len(runs)
        runs |= {spec: Executor().run_one(spec) for spec in specs if spec not in runs and _is_unsuitable(spec)}
        due = [spec for spec in specs if spec not in runs]
        if seconds := specs[0].study.time_limit:
            self.limit = TimeLimit.of(seconds, [spec for spec in specs if spec not in runs or runs[spec].finished])
        for spec in due:
            with suppress(Exception):  # its run meets a model's fault again, and records it
                self._say_once(f"WARNING: {spec.cost.warning}" if spec.cost.warning else "")
        if self.shown:
            log.info("\n".join(["", *summary.skipped(runs.values())]))
            self._announce(earlier, due)
        if due:
            self._run_due(specs, due, runs)
        for line in summary.skipped(runs[spec] for spec in due) if self.shown else ():
            log.info(line)
        self.runs |= {spec: runs[spec] for spec in specs}

    def _run_due(self, specs: list[RunSpec], due: list[RunSpec], runs: dict[RunSpec, Run]) -> None:
        """Every candidate's first seed, and then the other seeds of those that may gain by them."""
        first_seed = {_setting(spec): spec for spec in reversed(specs)}
        due = self.limit.in_order(due) if self.limit else due
        later = [spec for spec in due if spec.study.select and spec is not first_seed[_setting(spec)]]
        waiting = set(later)
        with closing(Progress(due, shown=self.shown)) as progress, repeating(progress.redraw):
            runs.update(self._execute([spec for spec in due if spec not in waiting], progress))
            finished = [run for run in runs.values() if run.finished]
            for spec in later:
                first = runs[first_seed[_setting(spec)]]
                may_stop = first.finished and not spec.study.every_seed
                if may_stop and (reason := why_no_more_seeds(first, finished, spec.panel)):
                    runs[spec] = give_up(spec, "skipped", reason)
                    progress.finish(spec, runs[spec])
            runs.update(self._execute([spec for spec in later if spec not in runs], progress))

    def _execute(self, specs: list[RunSpec], progress: Progress) -> Iterator[tuple[RunSpec, Run]]:
        """One at a time, a time limit learns the machine's pace from each run."""
        batches = [specs] if self.executor.side_by_side else [[spec] for spec in specs]
        for batch in filter(None, batches):
            started = time.time()
            runs = self.executor.run(list(map(self.limit.bound, batch)) if self.limit else batch, progress)
            if self.limit and not self.executor.side_by_side and runs[0].finished:
                self.limit.observe(batch[0], time.time() - started)
            yield from zip(batch, runs, strict=True)

    def _announce(self, earlier: int, due: list[RunSpec]) -> None:
        if earlier:
            log.info("%s finished earlier; force=true repeats them.", counted(earlier, "run"))
        if due:
            models = Counter(spec.model_name for spec in due)
            listed = ", ".join(model if count == 1 else f"{model} x{count}" for model, count in models.items())
            log.info("%s to do%s: %s.", counted(len(due), "run"), self.executor, listed)

    def _say_once(self, line: str) -> None:
        if line and line not in self._said:
            self._said.add(line)
            log.info(line)


def _setting(spec: RunSpec) -> tuple[object, str]:
    """Equal for specs that differ only in their seed."""
    return spec.store, digest([spec.task_key, spec.effective])


def _reusable(spec: RunSpec) -> Run | None:
    with suppress(UserError):  # such as a run of a newer format, which fails when it is due
        earlier = spec.store.finished(spec.name)
        if earlier and spec.reuses(earlier) and (earlier.refit or not spec.options.job.refit):
            return earlier
    return None


def _check_size(spec: RunSpec) -> None:
    if isinstance(spec.obstacle, TooLarge):
        raise spec.obstacle


def _is_unsuitable(spec: RunSpec) -> bool:
    return isinstance(spec.obstacle, Unsuitable)
