"""The promotion rule, applied to a control and its variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.evaluation.promotion import PROMOTION_METRICS, passes, wins
from forecastlab.report.contest import Candidate, Ranking

_USUAL_CONTROL = "diffusion_unit"  # of the weighted diffusion networks, where the study names none
_PARTS = [f"{metric}_{part}" for metric in PROMOTION_METRICS for part in ("delta", "wins")]


@dataclass(frozen=True, eq=False)
class Promotion:
    variant: Candidate
    control: Candidate

    @property
    def seeds(self) -> list[int | None]:
        """Those that both ran with. A deterministic model pairs with any."""
        ours, theirs = self.variant.seeds, self.control.seeds
        return [seed for seed in ours or theirs if seed in (theirs or ours)] if ours or theirs else [None]

    def deltas(self, split: str) -> dict[str, np.ndarray]:
        """By metric, [seed]: the variant's score minus the control's."""

        def paired(setting: Candidate, metric: str) -> np.ndarray:
            at = [setting.seeds.index(seed) if setting.seeds else 0 for seed in self.seeds]
            return setting.scores(split, metric)[at]

        return {name: paired(self.variant, name) - paired(self.control, name) for name in PROMOTION_METRICS}

    @property
    def enough_seeds(self) -> bool:
        return len(self.seeds) > 1 or self.seeds == [None]

    @property
    def qualifies(self) -> bool:
        return self.enough_seeds and passes(self.deltas("validation"))

    @property
    def confirmed(self) -> bool | None:
        """Test is consulted only for a variant that qualified."""
        return passes(self.deltas("test")) if self.qualifies else None

    @property
    def splits(self) -> tuple[str, ...]:
        return ("validation", "test") if self.qualifies else ("validation",)

    @property
    def sentence(self) -> str:
        outcome = "qualifies" if self.qualifies else "does not qualify"
        detail = {True: ", and test confirms it", False: ", but test does not confirm it", None: ""}[self.confirmed]
        if not self.enough_seeds:
            detail = ": the rule needs at least two paired seeds"
        return f"{self.variant.name} {outcome} over {self.control.name} on validation{detail}."


def promotions(contest: Ranking, control: str | None) -> list[Promotion]:
    """The variants of a network are the other models of its class; where there are none, all but the baselines."""
    controls = [s for s in contest.ranked if (control or _USUAL_CONTROL) in (s.model, s.label, s.name)]
    others = sorted((s for s in contest.ranked if s not in controls and not s.baseline), key=lambda s: s.name)
    kin = [s for s in others if any(s.kind == c.kind for c in controls)]
    found = [
        Promotion(variant, candidate)
        for variant in (kin or others if control else kin)
        for candidate in controls
        if all(variant.values.get(key, value) == value for key, value in candidate.varied.items()) or len(controls) == 1
    ]
    return [promotion for promotion in found if promotion.seeds]


def promotion_table(contest: Ranking, found: list[Promotion]) -> pd.DataFrame:
    rows = []
    for promotion in found:
        row = _names(contest, promotion) | {"seeds": len(promotion.seeds)}
        for split in promotion.splits:
            for metric, deltas in promotion.deltas(split).items():
                row |= {f"{split}_{metric}_delta": deltas.mean(), f"{split}_{metric}_wins": wins(deltas)}
        rows.append(row | {"qualifies": promotion.qualifies, "confirmed": promotion.confirmed})
    columns = ["model", "control", "task", "seeds", *(f"validation_{part}" for part in _PARTS), "qualifies"]
    table = pd.DataFrame(rows, columns=[*columns, *(f"test_{part}" for part in _PARTS), "confirmed"])
    return table.astype({f"test_{metric}_wins": "Int64" for metric in PROMOTION_METRICS})


def paired_deltas(contest: Ranking, found: list[Promotion]) -> pd.DataFrame:
    return pd.DataFrame(
        _names(contest, promotion)
        | {"split": split, "seed": seed}
        | {f"{metric}_delta": deltas[at] for metric, deltas in promotion.deltas(split).items()}
        for promotion in found
        for split in promotion.splits
        for at, seed in enumerate(promotion.seeds)
    )


def _names(contest: Ranking, promotion: Promotion) -> dict[str, Any]:
    return {"model": promotion.variant.name, "control": promotion.control.name, "task": contest.name}
