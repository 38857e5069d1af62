"""Make one run, unless its store has it: backtest the model, score it, and refit it where that is asked for."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from forecastlab.core.backtest import backtest_model, fit_on_all_rows
from forecastlab.core.results import BacktestOutput, FitOutput, saved_fit, scored_run
from forecastlab.core.spec import RunSpec
from forecastlab.data.summary import describe
from forecastlab.errors import Unsuitable, UserError, is_disk_fault, reason_of
from forecastlab.messages.base import Reason, StatedReason
from forecastlab.messages.studies import NoTimeLeft
from forecastlab.models.base import State
from forecastlab.runs.run import Run, Status
from forecastlab.runs.store import Store
from forecastlab.support.code import conflicts, is_current
from forecastlab.support.logs import captured
from forecastlab.support.memory import release_freed_memory

log = logging.getLogger(__name__)


def make_run(spec: RunSpec, backtest: Callable[[RunSpec], BacktestOutput] = backtest_model) -> Run:
    """A failure is returned as a run with its reason, and never takes a finished run's place in the store."""
    try:
        if time.time() + spec.seconds_needed > spec.deadline:
            return give_up(spec, "skipped", NoTimeLeft())
        with spec.blas_threads(), spec.store.claim(spec.name):
            run = _found_or_made(spec, backtest)
            if spec.options.job.refit and run.finished and run.looks_ahead and not run.refit:
                return add_refit(spec, run, lambda chosen: fit_on_all_rows(spec, chosen))
            return run
    except UserError as error:
        return failure(spec, reason_of(error))
    finally:
        release_freed_memory(spec.panel.target.size)


def add_refit(spec: RunSpec, run: Run, fit: Callable[[State], FitOutput]) -> Run:
    """`fit` is given the state of the backtest's fit, whose scores and intervals stay. Hold the run's claim."""
    if not run.task.backtested:  # no row was kept back
        return run
    saved = run.saved_model()
    with captured() as lines:
        try:
            refit = saved_fit(fit(saved.state), saved.calibration, spec.panel, run.task)
        except Exception as error:
            if is_disk_fault(error):
                raise
            kept = f"The backtest and its forecast{_place(run)} are kept."
            raise UserError(f"The refit failed: {reason_of(error).cause}", kept) from error
    return spec.store.add_refit(run, refit, lines.getvalue())


def refit_earlier_run(store: Store, run: Run) -> None:
    """Of an earlier command. Today's code adds nothing to a run of other code."""
    spec = RunSpec.of(run.config(), run.panel(), store)
    if is_current(run.code) and not conflicts(run.code, spec.code()):
        with store.claim(run.name):
            if not (run := store.latest(run)).refit:
                add_refit(spec, run, lambda chosen: fit_on_all_rows(spec, chosen))


def give_up(spec: RunSpec, status: Status, reason: Reason) -> Run:
    """Record a run that was not started, or whose process died. A finished one stays, and serves if it was skipped."""
    with spec.store.claim(spec.name):
        if earlier := spec.store.finished(spec.name):
            return earlier if status == "skipped" else failure(spec, reason)
        return spec.store.save(_unfinished(spec, status, reason, f"{reason}\n"))


def failure(spec: RunSpec, reason: Reason) -> Run:
    """One that the store does not hold."""
    return _unfinished(spec, "failed", reason, "")


def _found_or_made(spec: RunSpec, backtest: Callable[[RunSpec], BacktestOutput]) -> Run:
    earlier = spec.store.finished(spec.name)
    spec.store.keep_data(spec.panel)
    if earlier and spec.reuses(earlier):
        log.info("Finished earlier; force=true repeats it.")
        return earlier
    run = _attempt(spec, backtest)
    if earlier and run.reason:
        return failure(spec, StatedReason(run.reason.cause, f"The earlier run{_place(earlier)} is kept."))
    return spec.store.save(run)


def _attempt(spec: RunSpec, backtest: Callable[[RunSpec], BacktestOutput]) -> Run:
    with captured() as lines:
        try:
            log.debug("\n".join([*describe(spec.panel, spec.task), *map(str, spec.warnings)]))
            run = scored_run(spec, backtest(spec))
        except Exception as error:
            if is_disk_fault(error):
                raise
            log.debug("The run ended here:", exc_info=True)
            status: Status = "skipped" if isinstance(error, Unsuitable) else "failed"
            return _unfinished(spec, status, reason_of(error), lines.getvalue())
    return replace(run, outputs=replace(run.outputs.in_memory(), log=lines.getvalue()))


def _unfinished(spec: RunSpec, status: Status, reason: Reason, lines: str) -> Run:
    run = spec.blank_run()
    return replace(run, status=status, reason=reason, outputs=replace(run.outputs.in_memory(), log=lines))


def _place(run: Run) -> str:
    return f" in {run.folder}" if run.folder else ""
