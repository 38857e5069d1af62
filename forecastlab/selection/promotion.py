"""Apply the promotion rule to a control and its variants."""

import numpy as np

from forecastlab.evaluation.promotion import PROMOTION_METRICS, passes
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Promotion, Ranking
from forecastlab.selection.control import controls_named, is_paired

_USUAL_CONTROL = "diffusion_unit"  # of the weighted diffusion networks, where the study names none


def decide_promotions(ranking: Ranking, control_name: str | None) -> list[Promotion]:
    """The variants are the other models of the control's kind, or, if a named control has none, all but baselines."""
    controls = controls_named(ranking, control_name or _USUAL_CONTROL)
    others = [each for each in ranking.ranked if each not in controls and not each.baseline]
    variants = [each for each in others if any(each.kind == control.kind for control in controls)]
    if control_name and not variants:
        variants = others
    promotions = []
    for variant in sorted(variants, key=lambda each: each.name):
        for control in controls:
            if is_paired(variant, control, controls) and (seeds := _shared_seeds(variant, control)):
                promotions.append(_decide(variant, control, seeds))
    return promotions


def _shared_seeds(variant: Candidate, control: Candidate) -> list[int | None]:
    """A deterministic model pairs with any seed."""
    if variant.seeds and control.seeds:
        return [seed for seed in variant.seeds if seed in control.seeds]
    return list(variant.seeds or control.seeds or [None])


def _decide(variant: Candidate, control: Candidate, seeds: list[int | None]) -> Promotion:
    def paired(candidate: Candidate, split: str, metric: str) -> np.ndarray:
        at = [candidate.seeds.index(seed) if candidate.seeds else 0 for seed in seeds]
        return candidate.scores(split, metric)[at]

    def deltas_on(split: str) -> dict[str, np.ndarray]:
        return {name: paired(variant, split, name) - paired(control, split, name) for name in PROMOTION_METRICS}

    deltas = {"validation": deltas_on("validation")}
    enough_seeds = len(seeds) > 1 or seeds == [None]
    qualifies, confirmed = enough_seeds and passes(deltas["validation"]), None
    if qualifies:
        deltas["test"] = deltas_on("test")
        confirmed = passes(deltas["test"])
    return Promotion(variant, control, seeds, deltas, enough_seeds, qualifies, confirmed)
