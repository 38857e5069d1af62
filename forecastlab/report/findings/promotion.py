"""The promotion rule's outcome, in sentences and tables."""

from typing import Any

import pandas as pd

from forecastlab.evaluation.promotion import PROMOTION_METRICS, wins
from forecastlab.runs.decisions import Promotion, Ranking

_PARTS = [f"{metric}_{part}" for metric in PROMOTION_METRICS for part in ("delta", "wins")]


def promotion_sentence(promotion: Promotion) -> str:
    outcome = "qualifies" if promotion.qualifies else "does not qualify"
    detail = {True: ", and test confirms it", False: ", but test does not confirm it", None: ""}[promotion.confirmed]
    if not promotion.enough_seeds:
        detail = ": the rule needs at least two paired seeds"
    finding = f"{promotion.variant.name} {outcome} over {promotion.control.name} on validation{detail}"
    return f"Promotion rule, by MAE and RMSE: {finding}."


def promotion_table(ranking: Ranking, found: list[Promotion]) -> pd.DataFrame:
    rows = []
    for promotion in found:
        row = _names(ranking, promotion) | {"seeds": len(promotion.seeds)}
        for split in promotion.deltas:
            for metric, deltas in promotion.deltas[split].items():
                row |= {f"{split}_{metric}_delta": deltas.mean(), f"{split}_{metric}_wins": wins(deltas)}
        rows.append(row | {"qualifies": promotion.qualifies, "confirmed": promotion.confirmed})
    columns = ["model", "control", "task", "seeds", *(f"validation_{part}" for part in _PARTS), "qualifies"]
    table = pd.DataFrame(rows, columns=[*columns, *(f"test_{part}" for part in _PARTS), "confirmed"])
    return table.astype({f"test_{metric}_wins": "Int64" for metric in PROMOTION_METRICS})


def paired_deltas(ranking: Ranking, found: list[Promotion]) -> pd.DataFrame:
    return pd.DataFrame(
        _names(ranking, promotion)
        | {"split": split, "seed": seed}
        | {f"{metric}_delta": deltas[at] for metric, deltas in promotion.deltas[split].items()}
        for promotion in found
        for split in promotion.deltas
        for at, seed in enumerate(promotion.seeds)
    )


def _names(ranking: Ranking, promotion: Promotion) -> dict[str, Any]:
    return {"model": promotion.variant.name, "control": promotion.control.name, "task": ranking.name}
