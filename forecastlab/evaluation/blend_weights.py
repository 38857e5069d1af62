"""The weights of a blend, from the members' exponentially weighted losses as known at each origin.

A weight falls as a power of the member's loss over the panel; otherwise poor members would count as much as good ones.
Each series then tilts the weights by its own losses, more so the longer its record. Last, a member that has just failed
on a series loses its weight there at once; otherwise a change of level would not be followed.
"""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.task import Task
from forecastlab.evaluation.known_errors import half_life

_PANEL_POWER = 16.0  # a weight is proportional to the member's loss over the panel, to minus this power
# The same for a series' own loss, which counts half once its record is so many horizons long. Without this term,
# quantile loss is 0.4% higher on the public tasks of docs/accuracy.md, on their rows before the hidden ones.
_SERIES_POWER, _SERIES_HORIZONS = 12.0, 4.0
_FAILURE_POWER, _FAILURE_RATIO = 20.0, 2.0  # the same for the very latest loss, from so many times the best member's
_RATES = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.125)  # learning rates: factors on the first two powers
_LEAST_GAIN = 0.1  # a rate below 1 is taken only if it lowers the blend's squared error by this share
_FAIR_RATIO = 2.0  # a baseline under this multiple of the best member's loss is kept in reserve
_ORDINARY = 2.0  # in naive errors: the most that counts as an ordinary loss, in the test for failure
_SHORTEST_HORIZON = 4  # rows; evidence is counted in horizons, or in these
# A member is dropped below the first weight on average, unless a series gives it the second.
_NEGLIGIBLE, _NOTABLE = 0.02, 0.15
# Pretrained models err unlike the others, so they keep nearly half the weight unless they are far behind.
_GROUP_POWER, _PRETRAINED_ODDS = 6.0, 0.75


def memory_half_lives(task: Task) -> np.ndarray:
    """[memory], in rows: the slow memory sets the weights, and the fast one detects a failure."""
    return np.array([half_life(task, 5.0, 30), half_life(task, 0.1, 1.5)])


def loss_powers(task: Task) -> np.ndarray:
    """[memory]: each takes a power mean. The slow one follows the metric, and the fast one resists a single outlier."""
    return np.array([2.0 if task.wants_mean else 1.0, 0.5])


@dataclass(frozen=True, eq=False)
class MemberKinds:
    """What the weights need to know of them. Each [member]."""

    starting_weights: np.ndarray  # until an error is known
    is_pretrained: np.ndarray

    @staticmethod
    def of(kinds: list[str], baselines: list[bool], pretrained: list[bool]) -> "MemberKinds":
        """At first the models count equally. The baselines count only if they are alone, and `zero` last of all."""
        rank = np.array(baselines, int) + [kind == "zero" for kind in kinds]
        return MemberKinds(1e-9**rank, np.array(pretrained))

    @property
    def is_baseline(self) -> np.ndarray:
        return self.starting_weights < 1

    def __getitem__(self, kept: np.ndarray) -> "MemberKinds":
        return MemberKinds(self.starting_weights[kept], self.is_pretrained[kept])


@dataclass(frozen=True, eq=False)
class Evidence:
    """The members' losses as known at some rows: fading sums over a slow and a fast memory."""

    losses: np.ndarray  # [row, memory, series, member]
    cells: np.ndarray  # [row, memory, series]
    unit: np.ndarray  # [row, series]: what a series' loss is divided by in the panel's, 0 to leave it out
    products: np.ndarray  # [row, member, member]: of their errors in those units, over the slow memory

    def __getitem__(self, rows: slice | np.ndarray) -> "Evidence":
        return Evidence(*(values[rows] for values in vars(self).values()))

    def of_members(self, kept: np.ndarray) -> "Evidence":
        return replace(self, losses=self.losses[..., kept], products=self.products[:, kept][..., kept])

    def weights(self, task: Task, members: MemberKinds) -> np.ndarray:
        """[row, series, member]"""
        slow, fast = self._mean_losses(task)
        horizons = self.cells[:, 0, :, None] / max(task.horizon, _SHORTEST_HORIZON)
        of_panel = self._panel_loss(slow, horizons)
        usual_best = slow.min(axis=-1, keepdims=True)
        own = np.log(slow / usual_best)
        trust = horizons / (horizons + _SERIES_HORIZONS)
        lasting = _PANEL_POWER * of_panel + _SERIES_POWER * trust * (own - of_panel)
        lasting *= self._learning_rate(of_panel)
        # A few lucky hits must not make the others look broken, so a loss below the ordinary is not believed. A change
        # of level raises the slow loss too, so the naive error bounds the ordinary.
        ordinary = np.minimum(usual_best, _ORDINARY * self.unit[..., None] + 1e-150)
        lately = fast / np.maximum(fast.min(axis=-1, keepdims=True), ordinary)
        passing = _FAILURE_POWER * np.log(np.maximum(lately / _FAILURE_RATIO, 1))

        prior = np.where(horizons.any(axis=1, keepdims=True), 1.0, members.starting_weights)
        if members.is_pretrained.any() and not members.is_pretrained.all():
            lasting = _by_group(prior, lasting, of_panel, members.is_pretrained)
        weights = _normalised(prior, lasting + passing)
        # One that has only just failed is kept, since it may be the best again on newer data.
        weights *= _needed(weights) | _needed(_normalised(prior, lasting))
        return weights / weights.sum(axis=-1, keepdims=True)

    def worth_keeping(self, task: Task, members: MemberKinds) -> np.ndarray:
        """[member], at the last row. A fair baseline costs nothing, and may be the one to follow a later change."""
        horizons = self.cells[:, 0, :, None] / max(task.horizon, _SHORTEST_HORIZON)
        is_fair = self._panel_loss(self._mean_losses(task)[0], horizons)[-1, 0] < np.log(_FAIR_RATIO)
        in_reserve = task.rolling & members.is_baseline & is_fair
        return np.asarray(self.weights(task, members)[-1].any(axis=0) | in_reserve)

    def prior_for_cycle(self, task: Task, members: MemberKinds, change: np.ndarray) -> np.ndarray:
        """[series, member]: a factor on the weights of the baselines, which miss a yearly cycle's `change` [series].

        The backtest may hold none of its peaks, so their losses are taken to be as they would be over a whole year.
        """
        least_loss = self._mean_losses(task)[0, -1].min(axis=-1)
        loss_ratio = np.hypot(1, np.minimum(change / 2 / least_loss, _FAIR_RATIO))
        return np.where(members.is_baseline, loss_ratio[:, None] ** -_PANEL_POWER, 1.0)

    def _learning_rate(self, of_panel: np.ndarray) -> np.ndarray:
        """[row, 1, 1]. Members whose errors differ gain from being averaged, so their weights should stay closer.

        Without this, a blend of three dissimilar baselines is 25% worse.
        """
        rates = np.array(_RATES)
        weights = _normalised(np.ones(1), _PANEL_POWER * rates[:, None] * of_panel)  # [row, rate, member]
        squared_error = np.einsum("rkm,rmn,rkn->rk", weights, self.products, weights)
        squared_error[:, 0] *= 1 - _LEAST_GAIN
        return np.asarray(rates[squared_error.argmin(axis=1), None, None])

    def _mean_losses(self, task: Task) -> np.ndarray:
        """[memory, row, series, member], never quite zero."""
        mean = (self.losses / np.maximum(self.cells, 1e-300)[..., None]) ** (1 / loss_powers(task)[:, None, None])
        mean += 0.01 * np.median(mean, axis=-1, keepdims=True) + 1e-6 * mean.max(axis=-1, keepdims=True) + 1e-150
        return mean.swapaxes(0, 1)

    def _panel_loss(self, slow: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """[row, 1, member]: the logarithm of its loss over the best member's."""
        scaled = slow / np.where(self.unit > 0, self.unit, np.inf)[..., None]
        # A series on which most members are far off is scaled down, so that a few cannot decide.
        typical = np.median(scaled, axis=-1, keepdims=True)
        limit = 10 * np.quantile(typical, 0.9, axis=1, keepdims=True) + 1e-100
        total = np.log((horizons * scaled * limit / np.maximum(typical, limit)).sum(axis=1, keepdims=True) + 1e-200)
        return np.asarray(total - total.min(axis=-1, keepdims=True))


def _by_group(prior: np.ndarray, penalty: np.ndarray, of_panel: np.ndarray, is_pretrained: np.ndarray) -> np.ndarray:
    """Penalties that keep the ratios within each group, and set the groups' shares by their best members' losses."""
    grouped = np.empty_like(penalty)
    for group, odds in ((is_pretrained, _PRETRAINED_ODDS), (~is_pretrained, 1.0)):
        own, own_prior = penalty[..., group], np.broadcast_to(prior, penalty.shape)[..., group]
        own = own - own.min(axis=-1, keepdims=True)
        total = (own_prior * np.exp(-own)).sum(axis=-1, keepdims=True) / own_prior.max(axis=-1, keepdims=True)
        grouped[..., group] = (
            own + np.log(total / odds) + _GROUP_POWER * of_panel[..., group].min(axis=-1, keepdims=True)
        )
    return grouped


def _normalised(prior: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    weights = prior * np.exp(-np.minimum(penalty - penalty.min(axis=-1, keepdims=True), 200))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _needed(weights: np.ndarray) -> np.ndarray:
    """[row, 1, member]. One that is dropped at the data's end need not be refitted, stored or run."""
    mean = weights.mean(axis=1, keepdims=True)
    enough = mean >= np.minimum(_NEGLIGIBLE, mean.max(axis=-1, keepdims=True))
    return np.asarray(enough | (weights.max(axis=1, keepdims=True) >= _NOTABLE))
