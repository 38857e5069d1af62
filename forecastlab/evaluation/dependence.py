"""How the cells of a forecast move together: a Gaussian copula over a tree of series, groups and the whole panel.

Each series has a process of its own over the steps. At every level, the members of a group are given one correlation:
by a common factor, with its own process, where that is positive, and by cancelling a part of their sum where it is
negative. All are fitted so that sums of the backtest's errors would have had the variance that they did have.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecastlab.data.hierarchy import Level
from forecastlab.evaluation.variance_ratios import Measured, StepProcess, across_steps, shrunk_ratios, windows

_MOST_CORRELATION = 0.995
_PRIOR_POWER = 0.4  # without evidence, the variance ratio of a sum of n series is n to this power


class Errors(NamedTuple):
    values: np.ndarray  # [origin, step, node], in standard deviations, and 0 where not known
    known: np.ndarray  # [origin, step, node]
    weights: np.ndarray  # [origin]: lower for one that overlaps its neighbours


class Nodes(NamedTuple):
    """The series, or the groups of one level. Each [node]."""

    deviation: np.ndarray  # of its value at one step
    linearity: np.ndarray  # the share of its variance that follows its normal score; the rest weakens correlations
    ratios: np.ndarray  # [node, window]: the variance ratios of its sums over steps


@dataclass(frozen=True, eq=False)
class _Mixing:
    """Gives independent members of variance 1 their groups' correlation, and keeps their variance.

    member = kept x member - cancelled x (the group's sum of direction x member) + root(shared) x the group's factor
    """

    groups: Level
    shared: np.ndarray  # [group]
    # Each [member].
    kept: np.ndarray
    cancelled: np.ndarray
    direction: np.ndarray
    weight: np.ndarray  # of the independent member in its group's standardised sum
    loading: np.ndarray  # the correlation of the mixed member with that sum
    factor_weight: np.ndarray  # [group]: of the factor in that sum
    deviation: np.ndarray  # [group]

    @staticmethod
    def of(groups: Level, deviation: np.ndarray, correlation: np.ndarray) -> "_Mixing":
        """`deviation` is each member's, and `correlation` each group's."""
        of_group, shared = groups.codes, correlation.clip(0, _MOST_CORRELATION)
        apart, together = groups.sum(deviation**2), groups.sum(deviation)
        direction = deviation / np.sqrt(apart)[of_group]

        def coefficients(share: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Where that share [group] of the sum is cancelled."""
            kept = np.sqrt((1 - shared[of_group]) / (1 - (share * (2 - share))[of_group] * direction**2))
            cancelled = kept * share[of_group] * direction
            return kept, cancelled, deviation * kept - direction * groups.sum(deviation * cancelled)[of_group]

        wanted, share = apart + correlation * (together**2 - apart), np.where(correlation < 0, 0.5, 0)
        for halving in range(2, 14):  # bisection
            share += (correlation < 0) * np.sign(groups.sum(coefficients(share)[2] ** 2) - wanted) / 2**halving
        kept, cancelled, weight = coefficients(share)
        total = np.sqrt(groups.sum(weight**2) + shared * together**2)
        weight, factor_weight = weight / total[of_group], np.sqrt(shared) * together / total
        loading = kept * weight - cancelled * groups.sum(direction * weight)[of_group]
        loading += (np.sqrt(shared) * factor_weight)[of_group]
        return _Mixing(groups, shared, kept, cancelled, direction, weight, loading, factor_weight, total)


@dataclass(frozen=True, eq=False)
class Dependence:
    horizon: int
    own: StepProcess  # of each series
    mixings: list[_Mixing]  # the finest level first
    factors: list[StepProcess]  # of each level's groups

    @staticmethod
    def learn(errors: Errors, changes: Errors, series: Nodes, levels: list[Level]) -> "Dependence":
        """The `ratios` of the series are a prior. So are the correlations of the history's `changes`."""
        horizon = errors.values.shape[1]
        nodes, mixings = [series._replace(ratios=_step_ratios(errors, series))], []
        for groups in _nested(levels):
            members = nodes[-1]
            parts = groups.sum(members.deviation) ** 2 / groups.sum(members.deviation**2)  # the effective number
            ratio = parts**_PRIOR_POWER
            for evidence, lasting in ((changes, np.ones(1)), (errors, members.ratios[:, -1] / max(horizon, 2))):
                ratio = shrunk_ratios(_across_members(evidence, members, groups, lasting), parts, ratio)
            variance = members.deviation**2
            linearity, *prior = groups.sum(variance * [members.linearity, *members.ratios.T]) / groups.sum(variance)
            correlation = np.where(parts > 1.001, ratio - 1, 0) / np.maximum(parts - 1, 1e-3)
            mixings.append(mixing := _Mixing.of(groups, members.deviation, _of_scores(correlation, linearity)))
            errors, changes = (_summed(each, members, mixing) for each in (errors, changes))
            summed = Nodes(mixing.deviation, (1 - (1 - linearity) / ratio).clip(0.2, 1), np.transpose(prior))
            nodes.append(summed._replace(ratios=_step_ratios(errors, summed)))
        return Dependence(horizon, *_processes(nodes, mixings, horizon))

    def normal_scores(self, blocks: list[np.ndarray], count: int, seed: int) -> Iterator[np.ndarray]:
        """[series, step, path] for each block of series in turn. Every value is standard normal."""
        finest = self.mixings[0]

        def own(index: int) -> np.ndarray:
            return self.own.draw(blocks[index], self.horizon, count, np.random.default_rng([seed, 0, index]))

        # The series are drawn twice, first for their groups' sums, so that they are never all held at once.
        sums = np.zeros((2, finest.groups.totals, self.horizon, count), np.float32)
        for index, block in enumerate(blocks):
            _add_to_sums(sums, finest, block, own(index))
        terms = self._group_terms(0, sums, seed)
        for index, block in enumerate(blocks):
            yield _mixed(finest, block, own(index), terms)

    def _group_terms(self, level: int, sums: np.ndarray, seed: int) -> np.ndarray:
        """[3, group, step, path]: the sum to cancel, the factor, and what the coarser levels add to the group."""
        mixing, random = self.mixings[level], np.random.default_rng([seed, 1, level])
        factor = self.factors[level].draw(slice(None), self.horizon, sums.shape[-1], random)
        standardised = sums[1] + _column(mixing.factor_weight) * factor
        added = np.zeros_like(factor)
        if level + 1 < len(self.mixings):
            coarser, every = self.mixings[level + 1], np.arange(len(factor))
            coarser_sums = np.zeros((2, coarser.groups.totals, *factor.shape[1:]), np.float32)
            _add_to_sums(coarser_sums, coarser, every, standardised)
            added = (
                _mixed(coarser, every, standardised, self._group_terms(level + 1, coarser_sums, seed)) - standardised
            )
        return np.array([sums[0], _column(np.sqrt(mixing.shared)) * factor, added])


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None, None]


def _add_to_sums(sums: np.ndarray, mixing: _Mixing, members: np.ndarray, values: np.ndarray) -> None:
    """`sums` [2, group, step, path] are by `direction` and by `weight`. The members come in their groups' order."""
    groups, starts = np.unique(mixing.groups.codes[members], return_index=True)
    weights = np.array([mixing.direction[members], mixing.weight[members]], np.float32)
    for group, start, end in zip(groups, starts, [*starts[1:], len(members)], strict=True):
        sums[:, group] += np.tensordot(weights[:, start:end], values[start:end], 1)


def _mixed(mixing: _Mixing, members: np.ndarray, values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    to_cancel, factor, added = terms[:, mixing.groups.codes[members]]
    factor += _column(mixing.kept[members]) * values
    factor -= _column(mixing.cancelled[members]) * to_cancel
    factor += _column(mixing.loading[members]) * added
    return np.asarray(factor)


def _nested(levels: list[Level]) -> Iterator[Level]:
    """From the finest level up, each as a grouping of the one before it. One that joins nothing is left out."""
    finer = np.arange(len(levels[0].codes))
    for level in reversed(levels):
        if level.totals <= finer.max() or level is levels[0]:
            codes = np.zeros(finer.max() + 1, int)
            codes[finer] = level.codes
            finer = level.codes
            yield Level(level.name, codes, {})


def _step_ratios(errors: Errors, nodes: Nodes) -> np.ndarray:
    """[node, window], of the normal scores."""
    ratios = []
    for width, prior in zip(windows(errors.values.shape[1]), nodes.ratios.T, strict=True):
        measured = across_steps(*errors, width)
        correlation = _of_scores(measured.correlation, nodes.linearity)
        ratios.append(shrunk_ratios(measured._replace(correlation=correlation), width, prior))
    return np.transpose(ratios)


def _of_scores(correlation: np.ndarray, linearity: np.ndarray) -> np.ndarray:
    """The correlation of normal scores, from that of values. Skew and rounding make the second weaker."""
    return np.asarray((correlation / (linearity + (1 - linearity) * correlation.clip(0, 1))).clip(-1, 1))


def _across_members(errors: Errors, members: Nodes, groups: Level, lasting: np.ndarray) -> Measured:
    """`lasting` [member or 1] is the share of an error that stays through the horizon, which makes steps alike."""
    values, sizes = errors.values * members.deviation, errors.known * members.deviation
    squares, apart = groups.sum(values**2), groups.sum(sizes**2)
    pairs = (groups.sum(sizes) ** 2 - apart) / np.where(apart > 0, apart, np.inf)
    products, energy, cells = (
        errors.weights @ each.sum(axis=1) for each in (groups.sum(values) ** 2 - squares, squares * pairs, pairs > 1e-9)
    )
    samples = cells / (1 + (errors.values.shape[1] - 1) * np.mean(lasting) ** 2)
    return Measured(products / np.maximum(energy, 1e-300), samples, energy / groups.sum(members.deviation**2))


def _summed(errors: Errors, members: Nodes, mixing: _Mixing) -> Errors:
    """The groups' errors."""
    values = mixing.groups.sum(errors.values * members.deviation) / mixing.deviation
    return Errors(values, mixing.groups.sum(errors.known) > 0, errors.weights)


def _processes(
    nodes: list[Nodes], mixings: list[_Mixing], horizon: int
) -> tuple[StepProcess, list[_Mixing], list[StepProcess]]:
    """From the top down: the factors, and the series' own processes, that give every node its `ratios`."""
    factors, unmixed, most = [], nodes[-1].ratios, windows(horizon)
    for mixing, members, summed in reversed(list(zip(mixings, nodes, nodes[1:], strict=False))):
        groups, shared = mixing.groups, mixing.shared[:, None]
        # What the coarser levels add to a group reaches each member through its loading.
        mixed = members.ratios - mixing.loading[:, None] ** 2 * (summed.ratios - unmixed)[groups.codes]
        variance = members.deviation**2
        apart, of_members = groups.sum(variance)[:, None], groups.sum(variance * mixed.T).T
        pairs = np.maximum(shared * (groups.sum(members.deviation)[:, None] ** 2 - apart), 1e-9 * apart)
        of_factor = (unmixed * mixing.deviation[:, None] ** 2 - of_members) / pairs
        of_factor = of_factor.clip(0, np.minimum(most, of_members / apart / np.maximum(shared, 1e-9)))
        factors.append(StepProcess.fit(of_factor, horizon))
        unmixed = ((mixed - (shared * of_factor)[groups.codes]) / (1 - shared[groups.codes])).clip(0, most)
    return StepProcess.fit(unmixed, horizon), mixings, factors[::-1]
