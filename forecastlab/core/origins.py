"""Thin a rolling comparison's origins to what its costliest candidates and its time limit allow.

All candidates keep the same origins, so that their scores compare.
"""

from contextlib import suppress
from dataclasses import replace

from forecastlab.core.spec import RunSpec
from forecastlab.errors import UserError
from forecastlab.runs.identity import digest

_PRETRAINED_SECONDS = 12.0  # the budget for the pretrained models' whole backtest
# Four origins allow a late one in each period, so they are kept even over budget, unless one takes over 30 seconds.
_ORIGINS_WITH_LATE_ONES, _SECONDS_FOR_LATE_ONES = 4, 30.0
_SHARE_OF_LIMIT = 0.25  # for all candidates' forecasts from past origins


def with_affordable_strides(specs: list[RunSpec]) -> list[RunSpec]:
    """With task.stride filled in, where it is open and the usual one would take too long."""
    by_task: dict[object, list[RunSpec]] = {}
    for spec in specs:
        if spec.study.select and spec.task_settings.stride is None:
            by_task.setdefault((spec.panel.fingerprint, spec.task_settings), []).append(spec)
    thinned: dict[RunSpec, RunSpec] = {}
    for together in by_task.values():
        if stride := _affordable_stride(_costly(together)):
            thinned |= {
                spec: replace(spec, task_settings=replace(spec.task_settings, stride=stride)) for spec in together
            }
    return [thinned.get(spec, spec) for spec in specs]


def _affordable_stride(specs: list[RunSpec]) -> int | None:
    """None where the usual one will do."""
    if not specs or not (specs[0].task.rolling and specs[0].task.backtested):
        return None
    affordable = []  # numbers of origins
    if pretrained := [spec.cost.origin for spec in specs if spec.model.traits.pretrained]:
        fewest = _ORIGINS_WITH_LATE_ONES if sum(pretrained) <= _SECONDS_FOR_LATE_ONES else 0
        affordable.append(max(_PRETRAINED_SECONDS / sum(pretrained), fewest))
    if limit := specs[0].study.time_limit:
        cheap = [spec.cost.origin for spec in specs if spec.cost.fit + 3 * spec.cost.origin < limit]
        affordable += [_SHARE_OF_LIMIT * limit / sum(cheap)] if cheap else [0]
    task, panel = specs[0].task, specs[0].panel
    if not affordable or len(task.backtest_origins(panel)) <= min(affordable):
        return None
    return replace(task, stride=1).thinned(panel, int(min(affordable))).stride


def _costly(specs: list[RunSpec]) -> list[RunSpec]:
    """One for each candidate that will run; without a time limit, for the pretrained ones only."""
    found = []
    for spec in {digest(spec.model_settings): spec for spec in specs}.values():
        with suppress(UserError):  # planning meets it again, and reports it
            if spec.model.traits.pretrained or spec.study.time_limit:
                spec.check_suitable()
                found.append(spec)
    return found
