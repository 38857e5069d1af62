"""Test each variant against the control that `study.control` names, as an ablation does."""

from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Comparisons, PairedComparison, Ranking
from forecastlab.selection.comparisons import adjusted


def controls_named(ranking: Ranking, name: str) -> list[Candidate]:
    return [each for each in ranking.ranked if name in (each.model, each.label, each.name)]


def is_paired(variant: Candidate, control: Candidate, controls: list[Candidate]) -> bool:
    """Where the control was swept too, a variant meets the one that has its settings."""
    return len(controls) == 1 or all(variant.values.get(key, value) == value for key, value in control.varied.items())


def against_control(ranking: Ranking, comparisons: Comparisons, name: str | None) -> list[PairedComparison]:
    """Every model but the baselines is a variant. Holm's correction counts these pairs and no others."""
    controls = [each for each in controls_named(ranking, name) if each in ranking.tested] if name else []
    variants = [each for each in ranking.tested if each not in controls and not each.baseline]
    family = [
        comparisons.between(variant, control)._replace(headline=False)
        for variant in sorted(variants, key=lambda each: each.name)
        for control in controls
        if is_paired(variant, control, controls)
    ]
    return adjusted(family)
