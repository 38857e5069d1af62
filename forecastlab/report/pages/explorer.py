"""All that a page's script reads: the index of the series and totals, and their values in blocks."""

import base64
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.caching import release_derived
from forecastlab.data.panel import Panel
from forecastlab.report.pages.cautions import MOST_LISTED, Caution, cautions, needing_a_look
from forecastlab.report.pages.chart_values import ChartValues
from forecastlab.report.pages.facts import EarlierPeriod, facts
from forecastlab.report.pages.subject import Subject
from forecastlab.report.wording.plain import simple_rule_verdict, step_name, steps
from forecastlab.report.wording.words import listed
from forecastlab.support.memory import release_freed_memory

# Compressed bytes of the values; the page holds them at four thirds of that.
_MANY_SERIES = 5000
_SERIES_BYTES, _SERIES_BYTES_IF_MANY = 4_200_000, 11_600_000
_MOST_ENTRIES, _MOST_ID_BYTES = 50_000, 2_000_000
_MOST_HISTORY, _MOST_HISTORY_CELLS, _LEAST_HISTORY = 3000, 4_000_000, 24
_BLOCK_CELLS = 60_000
_FOR_CAUTIONS_ONLY = ["steps", "last_forecast", "revision", "revised", "coverage"]


class Look(NamedTuple):
    """A series that needs one."""

    name: str
    reasons: list[str]


@dataclass(frozen=True)
class Explorer:
    index: dict[str, Any]  # as JSON: the table of entries, and the layout of a block
    blocks: list[str]  # each holds the values of some entries, as base64 of gzip
    looks: list[Look]  # the first few
    flagged: int  # how many series need a look
    left_out: list[str]  # sentences


def explorer(subject: Subject) -> Explorer:
    """Where not all fits, the entries that need a look, are largest or miss most come first."""
    panel, whole, horizon, table = subject.panel, subject.whole, subject.task.horizon, facts(subject)
    found = cautions(subject, table)
    flagged = needing_a_look(subject, found, table)
    looks = [
        Look(whole.ids[series], [each.of(series) for each in found if each.entries[series] and each.needs_a_look])
        for series in flagged[:MOST_LISTED]
    ]
    order = _by_interest(table, [_opening(subject, table), *flagged[:MOST_LISTED]])
    short_enough = np.cumsum([len(subject.names[entry].encode()) for entry in order]) <= _MOST_ID_BYTES
    order = order[: min(_MOST_ENTRIES, max(1, int(short_enough.sum())))]
    notes = [_for_script(each, order) for each in found]
    release_derived(panel)
    release_freed_memory(panel.target.size)  # the backtest's intervals are made again below

    budget = _SERIES_BYTES_IF_MANY if whole.series > _MANY_SERIES else _SERIES_BYTES
    least = min(panel.rows, max(_LEAST_HISTORY, 2 * horizon))
    rows = max(least, min(panel.rows, _MOST_HISTORY, _MOST_HISTORY_CELLS // whole.series))
    values = ChartValues.of(subject, rows)
    if whole.series > _MANY_SERIES:
        values = values.coarser()
    sample = order[:: -(-len(order) // 64)]
    while rows > least and (excess := len(values.packed(sample, rows)) * len(order) / len(sample) / budget) > 0.95:
        rows = max(least, int(0.9 * rows / excess))

    size, blocks, spent = max(1, _BLOCK_CELLS // values.cells(rows)), [], 0
    for first in range(0, len(order), size):
        block = values.packed(order[first : first + size], rows)
        if (spent := spent + len(block)) > budget:
            break
        blocks.append(base64.b64encode(block).decode())
    drawn = min(len(order), size * len(blocks))

    earlier = EarlierPeriod.of(panel, horizon)
    index = {
        "kind": "score" if subject.scored else "what-if" if subject.what_if else "forecast",
        "ids": [subject.names[entry] for entry in order],
        "totals": np.flatnonzero(order >= whole.series).tolist(),
        "groups": {
            name: [labels[entry] if entry < whole.series else "" for entry in order]
            for name, labels in (whole.hierarchy or {}).items()
            if name not in whole.id_columns
        },
        "table": {name: _rounded(table[name].to_numpy()[order]) for name in table if name not in _FOR_CAUTIONS_ONLY},
        "cautions": notes,
        "target": panel.target_name,
        "step": step_name(panel.clock),
        "period": steps(panel.clock, horizon),
        "yearEarlier": earlier.is_year,
        "rule": simple_rule_verdict(subject.record),
        "drawn": drawn,
        "blockSize": size,
        "history": rows,
        "horizon": horizon,
    }
    index |= values.layout() | _times(whole, order, rows, horizon)
    return Explorer(index, blocks, looks, len(flagged), _left_out(subject, len(order), drawn, rows, values))


def _opening(subject: Subject, table: pd.DataFrame) -> int:
    """The entry that the page opens on: what a what-if changed most, the grand total, or the largest series."""
    series = subject.whole.series
    if subject.what_if and subject.what_if.changed.any():
        return subject.what_if.most_changed[0]
    # Without data.hierarchy, values on both sides of zero are probably no amounts that add up.
    if subject.levels and (
        subject.whole.hierarchy is not None or (subject.panel.first_negative >= subject.panel.rows).all()
    ):
        return series
    return int(table["volume"].where(table["total"].notna() | table["total"].isna().all())[:series].fillna(-1).argmax())


def _by_interest(table: pd.DataFrame, first: list[int]) -> np.ndarray:
    """Those, then launches, and then by turns the largest entry and the one with the largest error for its size."""
    by_volume = table["volume"].rank(ascending=False, method="first", na_option="top")
    by_error = (table["mae"] / table["volume"]).rank(ascending=False, method="first", na_option="bottom")
    rest = np.argsort(np.minimum(by_volume, by_error + 0.5).to_numpy(), kind="stable")
    return np.asarray(pd.unique(np.concatenate([first, rest])))


def _for_script(caution: Caution, order: np.ndarray) -> dict[str, Any]:
    places = np.flatnonzero(caution.entries[order]).tolist()
    details = {place: caution.detail(order[place]) if caution.detail else "" for place in places}
    return {"tag": caution.tag, "sentence": caution.sentence, "details": details}


def _times(panel: Panel, order: np.ndarray, rows: int, horizon: int) -> dict[str, Any]:
    """The label of every step that is shown, and where each entry's first one is among them, if they differ."""
    firsts = panel.rows - rows + panel.clock.offsets
    shown = np.unique(np.unique(firsts)[:, None] + np.arange(rows + horizon))
    stamps = pd.Series(panel.clock.stamps(shown))
    labels = panel.clock.texts(stamps) if panel.clock.dated else stamps.astype("str")
    starts = np.searchsorted(shown, firsts)
    return {"times": list(labels), "starts": (starts[order] if np.ptp(starts) else starts[:1]).tolist()}


def _left_out(subject: Subject, in_table: int, drawn: int, rows: int, values: ChartValues) -> list[str]:
    panel, entries, sentences = subject.panel, len(subject.names), []
    if drawn < entries:
        lists = f"lists {in_table:,} and " if in_table < entries else ""
        sentences.append(
            f"To stay small enough to mail, this page {lists}draws {drawn:,} of the {entries:,} series and totals: "
            "those that are largest or miss most. The CSV files in its folder have all."
        )
    if rows < panel.rows:
        sentences.append(
            f"The charts hold the last {rows:,} of {panel.rows:,} {step_name(panel.clock)}s; "
            "the data's own file has the rest."
        )
    if others := [name for name in panel.future | panel.past if name not in values.covariates]:
        sentences.append(f"Of the other columns, {listed(others, 3)} are not drawn.")
    return sentences


def _rounded(values: np.ndarray) -> list[float | None]:
    """To six digits, or to a whole number where that has more."""
    rounded = (round(value, 0) if abs(value) >= 1e5 else float(f"{value:.6g}") for value in values.tolist())
    return [value if np.isfinite(value) else None for value in rounded]
