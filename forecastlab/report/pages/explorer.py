"""The data behind the page's view of every series, packed so that a browser unpacks only what is looked at."""

import base64
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.caching import release_derived
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.data.outlook.forecast_table import quantile_column, spreadsheet_safe, steps_ahead, with_dates
from forecastlab.data.panel import Columns, Panel
from forecastlab.evaluation.backtest import Backtest
from forecastlab.report.findings.series_facts import cautions, hidden_values, series_scores, volumes
from forecastlab.report.wording.plain import step_name
from forecastlab.report.wording.words import listed
from forecastlab.runs.decisions import Ranking
from forecastlab.runs.delivered import Delivered
from forecastlab.support.memory import release_freed_memory

# Compressed bytes of the series and of the files to download; the page holds them at four thirds of that.
_MANY_SERIES = 5000
_SERIES_BYTES, _SERIES_BYTES_IF_MANY = 4_200_000, 12_000_000
_FILE_BYTES = 1_200_000
_MOST_LISTED, _MOST_ID_BYTES = 50_000, 2_000_000
_MOST_HISTORY, _MOST_HISTORY_CELLS, _LEAST_HISTORY = 3000, 4_000_000, 24
_MOST_COVARIATES, _MOST_QUANTILES = 12, 9
_BLOCK_CELLS = 60_000
_EXACT_IN_FLOAT32 = 1e7
_DOWNLOADS = ("forecast", "cumulative", "totals", "series", "leaderboard", "summary", "levels", "covariates", "score")


@dataclass(frozen=True)
class Explorer:
    index: dict[str, Any]  # as JSON: the table of series, and the layout of a block
    blocks: list[str]  # each holds the values of some series, as base64 of gzip
    left_out: list[str]  # sentences


def explorer(ranking: Ranking, delivered: Delivered | None) -> Explorer:
    """Of the task's winner. Where not all fits, the series that are largest or miss most come first."""
    panel, whole, wild = ranking.panel, with_launch_series(ranking.panel), hidden_values(ranking)
    table, notes = _table(ranking, whole, wild)
    release_derived(panel)
    release_freed_memory(panel.target.size)  # the charts are drawn, and the backtest's intervals are made again below
    order = _by_interest(table)
    short_enough = np.cumsum([len(whole.ids[series].encode()) for series in order]) <= _MOST_ID_BYTES
    order = order[: min(_MOST_LISTED, max(1, int(short_enough.sum())))]

    horizon, budget = ranking.task.horizon, _SERIES_BYTES_IF_MANY if whole.series > _MANY_SERIES else _SERIES_BYTES
    least = min(panel.rows, max(_LEAST_HISTORY, 2 * horizon))
    rows = max(least, min(panel.rows, _MOST_HISTORY, _MOST_HISTORY_CELLS // whole.series))
    values = _Values.of(ranking, whole, delivered, wild, rows)
    sample = order[:: -(-len(order) // 64)]
    while rows > least and (excess := len(values.packed(sample, rows)) * len(order) / len(sample) / budget) > 0.95:
        rows = max(least, int(0.9 * rows / excess))

    size, blocks, spent = max(1, _BLOCK_CELLS // values.cells(rows)), [], 0
    for first in range(0, len(order), size):
        block = values.packed(order[first : first + size], rows)
        if (spent := spent + len(block)) > budget:
            break
        blocks.append(_base64(block))
    drawn = min(len(order), size * len(blocks))
    index = {
        "ids": [whole.ids[series] for series in order],
        "groups": {name: [labels[series] for series in order] for name, labels in (whole.hierarchy or {}).items()},
        "table": {name: _rounded(cells.to_numpy()[order]) for name, cells in table.items()},
        "cautions": notes,
        "target": panel.target_name,
        "step": step_name(panel.clock),
        "drawn": drawn,
        "blockSize": size,
        "history": rows,
        "horizon": horizon,
    }
    index |= values.layout(rows) | _times(whole, order, rows, horizon)
    return Explorer(index, blocks, _left_out(ranking, whole, len(order), drawn, rows, values))


def downloads(folder: Path, delivered: Delivered | None) -> tuple[dict[str, str], list[str]]:
    """The report's main CSV files by name, as base64 of gzip; and the names of those that are too large."""
    packed, too_large, left = {}, [], _FILE_BYTES
    for path in filter(Path.exists, (folder / f"{name}.csv" for name in _DOWNLOADS)):
        content = None
        if path.stat().st_size <= 10 * left:
            content = path.read_bytes()
            if (
                path.stem == "forecast" and delivered
            ):  # the file keeps ids as typed, and a download is for a spreadsheet
                safe = spreadsheet_safe(delivered.forecast)
                content = content if safe.equals(delivered.forecast) else safe.to_csv(index=False).encode()
            content = gzip.compress(content, 6, mtime=0)
        if content is None or len(content) > left:
            too_large.append(path.name)
        else:
            packed[path.name], left = _base64(content), left - len(content)
    return packed, too_large


@dataclass(frozen=True, eq=False)
class _Values:
    """Arrays [time, series or 1] by name. Those of the past end at the data's end, and covariates a horizon later."""

    past: Columns
    ahead: Columns
    covariates: Columns
    lead: np.ndarray  # [time]: how many steps before it the backtest's forecast was made; 0 for none
    dtype: type

    @staticmethod
    def of(ranking: Ranking, whole: Panel, delivered: Delivered | None, wild: np.ndarray, rows: int) -> "_Values":
        panel, horizon = ranking.panel, ranking.task.horizon
        ahead = {}
        if delivered and ranking.winner:
            levels = ranking.winner.first.task.quantiles
            levels = levels if len(levels) <= _MOST_QUANTILES else (levels[0], levels[len(levels) // 2], levels[-1])
            columns = ["mean", *map(quantile_column, levels)]
            ahead = _as_arrays(delivered.forecast, columns, whole, horizon, "")
            if delivered.cumulative is not None:
                ahead |= _as_arrays(delivered.cumulative, columns, whole, horizon, "cumulative_")
        covariates = {}
        for name, values in list((panel.future | panel.past).items())[:_MOST_COVARIATES]:
            shown = values[panel.rows - rows : panel.rows + horizon].astype(float)
            covariates[name] = np.pad(shown, ((0, rows + horizon - len(shown)), (0, 0)), constant_values=np.nan)
        actual = panel.target[-rows:]
        largest = max(np.fmax.reduce(abs(each), axis=None, initial=0) for each in (actual, *covariates.values()))
        dtype = np.float32 if largest < _EXACT_IN_FLOAT32 else np.float64
        backtest, lead = _backtest(ranking, rows, dtype)
        past = {"actual": actual} | backtest | ({"wild": wild[-rows:]} if wild.any() else {})
        return _Values(past, ahead, covariates, lead, dtype)

    def cells(self, rows: int) -> int:
        """Of one series."""
        return sum(len(values) for values in self._cut(rows))

    def layout(self, rows: int) -> dict[str, Any]:
        names = {role: list(getattr(self, role)) for role in ("past", "ahead", "covariates")}
        return names | {"lead": self.lead[-rows:].tolist(), "bytes": np.dtype(self.dtype).itemsize}

    def packed(self, series: np.ndarray, rows: int) -> bytes:
        """Series after series, with each one's arrays in the order of `layout`."""
        parts, own = [], self.past["actual"].shape[1]
        for values in self._cut(rows):
            part: np.ndarray = values[:, series % values.shape[1]].astype(self.dtype)
            if values.shape[1] <= own:
                part[:, series >= own] = np.nan  # a launch has only its forecast
            parts.append(part)
        return gzip.compress(np.vstack(parts).T.astype(np.dtype(self.dtype).newbyteorder("<")).tobytes(), 3, mtime=0)

    def _cut(self, rows: int) -> list[np.ndarray]:
        earlier = len(self.lead) - rows
        past, covariates = ([values[earlier:] for values in role.values()] for role in (self.past, self.covariates))
        return [*past, *self.ahead.values(), *covariates]


def _backtest(ranking: Ranking, rows: int, dtype: type) -> tuple[Columns, np.ndarray]:
    """The leader's scored forecasts within the last rows, of its first seed: the latest ones that do not overlap."""
    panel, task, lead = ranking.panel, ranking.task, np.zeros(rows, int)
    if not ranking.leader:
        return {}, lead
    run, first, chosen = ranking.leader.runs[0], panel.rows - rows, [panel.rows]
    scored = [split for split in ("validation", "test") if split in run.metrics]
    for origin in np.unique(np.concatenate([task.origins(panel, split) for split in scored]))[::-1]:
        if first <= origin <= chosen[-1] - task.horizon:
            chosen.append(origin)
    names = ("backtest", "backtest_low", "backtest_high")
    arrays: Columns = {name: np.full((rows, panel.series), np.nan, dtype) for name in names}
    backtest = Backtest(panel, run.task, external=not run.looks_ahead)
    for split, origins, marginals in backtest.walk(run.backtests(), np.array(chosen)):
        ends = marginals.quantiles((run.task.quantiles[0], run.task.quantiles[-1]))
        for at in range(len(origins)):
            own = slice(origins[at] - first, origins[at] - first + task.horizon)
            members, lead[own] = task.members(panel, split, origins[at : at + 1])[0], np.arange(task.horizon) + 1
            made = marginals.mean[at], ends[at, ..., 0], ends[at, ..., 1]
            for name, values in zip(names, made, strict=True):
                arrays[name][own, members] = values[:, members]
    return arrays if len(run.task.quantiles) > 1 else {"backtest": arrays["backtest"]}, lead


def _as_arrays(table: pd.DataFrame, columns: list[str], panel: Panel, horizon: int, prefix: str) -> Columns:
    """Each [step, series], from the rows of a forecast."""
    arrays = {prefix + column: np.full((horizon, panel.series), np.nan) for column in columns}
    series, step = steps_ahead(with_dates(table[["unique_id", "ds"]], panel.clock), panel, horizon)
    for column, values in zip(columns, arrays.values(), strict=True):
        values[step[series >= 0], series[series >= 0]] = table[column][series >= 0]
    return arrays


def _table(ranking: Ranking, whole: Panel, wild: np.ndarray) -> tuple[pd.DataFrame, list[list[str]]]:
    """A row for each series. Its column `cautions` has a bit for each of the tags and sentences beside it."""
    unknown = np.full(ranking.panel.series, np.nan)
    scores = dict.fromkeys(("mase", "mae", "bias", "coverage", "relative_bias"), unknown)
    if ranking.leader:
        scores = series_scores(ranking.leader)
    baseline = ranking.best_baseline
    theirs = series_scores(baseline)["mase"] if baseline and baseline in ranking.tested else unknown
    table = pd.DataFrame(scores | {"volume": volumes(ranking), "baseline": theirs}).reindex(range(whole.series))
    found = cautions(ranking, scores, theirs, wild)
    table["cautions"] = sum(each.series * 2**bit for bit, each in enumerate(found))
    return table, [[each.tag, each.sentence] for each in found]


def _by_interest(table: pd.DataFrame) -> np.ndarray:
    """Launches, then by turns the largest series and the one with the highest scaled error."""
    by_volume = table["volume"].rank(ascending=False, method="first", na_option="top")
    by_error = table["mase"].rank(ascending=False, method="first", na_option="bottom")
    return np.argsort(np.minimum(by_volume, by_error + 0.5).to_numpy(), kind="stable")


def _times(panel: Panel, order: np.ndarray, rows: int, horizon: int) -> dict[str, Any]:
    """The label of every step that is shown, and where each series' first one is among them, if they differ."""
    firsts = panel.rows - rows + panel.clock.offsets
    steps = np.unique(np.unique(firsts)[:, None] + np.arange(rows + horizon))
    stamps = pd.Series(panel.clock.stamps(steps))
    labels = panel.clock.texts(stamps) if panel.clock.dated else stamps.astype("str")
    starts = np.searchsorted(steps, firsts)
    return {"times": list(labels), "starts": (starts[order] if len(starts) > 1 else starts).tolist()}


def _left_out(ranking: Ranking, whole: Panel, in_table: int, drawn: int, rows: int, values: _Values) -> list[str]:
    panel, sentences = ranking.panel, []
    if drawn < whole.series:
        lists = f"lists {in_table:,} and " if in_table < whole.series else ""
        sentences.append(
            f"To stay small enough to mail, this page {lists}draws {drawn:,} of the {whole.series:,} series: those "
            "that are largest or miss most. The report's folder has all, in forecast.csv and series.csv."
        )
    if rows < panel.rows:
        sentences.append(
            f"The charts hold the last {rows:,} of {panel.rows:,} {step_name(panel.clock)}s; "
            "the data's own file has the rest."
        )
    if others := [name for name in panel.future | panel.past if name not in values.covariates]:
        sentences.append(f"Of the covariates, {listed(others, 3)} are not drawn.")
    return sentences


def _rounded(values: np.ndarray) -> list[float | int | None]:
    """To seven digits."""
    if values.dtype.kind != "f":
        return list(map(int, values))
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values.tolist()]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
