"""The few lines with which a run says what it understood."""

import numpy as np

from forecastlab.data.panel import Panel, first_true
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.messages.base import Names


def named(panel: Panel, chosen: np.ndarray) -> Names:
    """The ids of the series that a mask [series] chooses."""
    return Names.of(panel.ids[index] for index in np.flatnonzero(chosen))


def describe(panel: Panel, task: Task) -> list[str]:
    clock = panel.clock
    spans = np.maximum(panel.rows - first_true(panel.observed[::-1]) - panel.first_observed, 0)
    observed = np.count_nonzero(panel.observed)
    whose = f" (dates of {panel.ids[0]})" if len(np.unique(clock.offsets)) > 1 else ""
    lines = [
        f"Data: {panel.series:,} series, {panel.rows:,} rows, frequency {clock.freq or 'unknown'}, "
        f"{clock.label(0)} to {clock.label(panel.rows - 1)}{whose}; "
        f"{observed:,} values of {panel.target_name}, {int(spans.sum()) - observed:,} gaps.",
        *map(str, panel.notes),
    ]
    if panel.graph is not None:
        lines.append(f"Graph: {len(panel.graph):,} directed edges.")
    splits = ""
    if task.backtested:
        periods = []
        for split in ("train", *SCORED_SPLITS):
            origins = task.origins(panel, split)
            last = clock.label(origins[-1] + task.horizon - 1)
            if split == "train":
                periods.append(f"train {clock.label(task.train_start)} to {last}")
            else:
                noun = "origins" if len(origins) > 1 else "origin"
                periods.append(f"{split} {clock.label(origins[0])} to {last} ({len(origins):,} {noun})")
        splits = "; " + ", ".join(periods)
    return [*lines, f"Task: horizon {task.horizon}, season {task.season}, ranked by {task.metric}{splits}."]
