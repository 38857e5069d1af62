"""Complete a forecast's tables for its page, which shows totals and running totals also where no key asked for them."""

from dataclasses import replace

import numpy as np

from forecastlab.core.delivery import Delivery
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.delivered import Delivered, Outlook, mean_over_seeds

_MOST_CELLS = 2_000_000  # steps times series; the paths of more take minutes


def outlook(delivered: Delivered, seeds: list[Delivery]) -> Outlook:
    first = seeds[0]
    if first.past is None or first.marginals.mean.size > _MOST_CELLS:
        return Outlook(delivered)
    made = mean_over_seeds([seed.forecast_table()[["mean"]] for seed in seeds])["mean"]
    stored = delivered.forecast["mean"]
    if len(made) != len(stored) or not np.allclose(made, stored, rtol=1e-4):  # an earlier release made the tables
        return Outlook(delivered)
    if delivered.cumulative_totals is None:
        sums = Delivered.mean_over_seeds([seed.sums().as_stored(seed.data, seed.task) for seed in seeds])
        delivered = replace(delivered, **(sums.tables | delivered.tables))
    return Outlook(delivered, mean_over_seeds([seed.total_errors() for seed in seeds]))


def outlook_of(candidate: Candidate) -> Outlook | None:
    """Of the forecast that its runs hold."""
    if (delivered := candidate.delivered()) is None:
        return None
    panel = candidate.first.panel()
    return outlook(delivered, [Delivery.of_run(run, panel) for run in candidate.runs])
