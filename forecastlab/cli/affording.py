"""Thin a rolling comparison's origins to what its costliest candidates and its time limit allow.

All candidates keep the same origins, so that their scores compare.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.support.settings import Settings
from forecastlab.workflows.plan import Plan

_PRETRAINED_SECONDS = 12.0  # for their whole backtest
# A late origin in each period is worth more than that, as long as an origin takes no longer than this.
_ORIGINS_WITH_LATE_ONES, _SECONDS_FOR_LATE_ONES = 4, 30.0
_SHARE_OF_LIMIT = 0.25  # for all candidates' forecasts from past origins


def set_strides(jobs: list[Settings], panel: Panel) -> None:
    """Fill in task.stride where it is open and the usual one would take too long. The jobs are of one data set."""
    by_task: dict[str, list[Settings]] = {}
    for settings in jobs:
        if settings["study"]["select"] and settings["task"].get("stride") is None:
            by_task.setdefault(json.dumps(settings["task"]), []).append(settings)
    for together in by_task.values():
        plans = list(_costly_plans(together, panel))
        if not plans or not (plans[0].task.rolling and plans[0].task.backtested):
            continue
        affordable = []  # numbers of origins
        if pretrained := [plan.cost.origin for plan in plans if plan.model.traits.pretrained]:
            fewest = _ORIGINS_WITH_LATE_ONES if sum(pretrained) <= _SECONDS_FOR_LATE_ONES else 0
            affordable.append(max(_PRETRAINED_SECONDS / sum(pretrained), fewest))
        if limit := plans[0].study.time_limit:
            cheap = [plan.cost.origin for plan in plans if plan.cost.fit + 3 * plan.cost.origin < limit]
            affordable += [_SHARE_OF_LIMIT * limit / sum(cheap)] if cheap else [0]
        task = plans[0].task
        if affordable and len(task.backtest_origins(panel)) > min(affordable):
            stride = replace(task, stride=1).thinned(panel, int(min(affordable))).stride
            for settings in together:
                settings["task"]["stride"] = stride


def _costly_plans(jobs: list[Settings], panel: Panel) -> Iterator[Plan]:
    """One for each candidate that will run; without a time limit, for the pretrained ones only."""
    for settings in {json.dumps(settings["model"]): settings for settings in jobs}.values():
        with suppress(UserError):  # planning meets it again, and reports it
            plan = Plan.of(settings, panel)
            if plan.model.traits.pretrained or plan.study.time_limit:
                plan.check_suitable()
                yield plan
