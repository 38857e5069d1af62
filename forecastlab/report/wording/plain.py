"""The data, the models and the method in words for a reader who has not seen the docs."""

import re

from forecastlab.data.hierarchy import Level
from forecastlab.data.panel import Panel
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.data.time.clock import DAY, HOUR, WEEK, YEAR, Clock
from forecastlab.messages.base import counted
from forecastlab.messages.models import EnsembleWeights
from forecastlab.report.wording.words import change, listed, total_name
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking, TrackRecord

_UNITS = {"year": YEAR, "quarter": YEAR / 4, "month": YEAR / 12, "week": WEEK, "day": DAY, "hour": HOUR, "minute": 60}
_KINDS = {
    "zero": "always forecasts nothing",
    "persistence": "repeats the last value",
    "train_mean": "forecasts each series' past average",
    "seasonal_naive": "repeats the last season",
    "seasonal_mean": "averages earlier seasons",
    "daytype_mean": "averages earlier weekdays, Saturdays or Sundays",
    "ets": "follows each series' level, trend and season (exponential smoothing)",
    "theta": "smooths each series and adds half of its trend",
    "arima": "forecasts each series from its own recent values and misses",
    "intermittent": "estimates how often and how much a slow seller sells",
    "decomposition": "takes out several seasons, and smooths what is left",
    "lightgbm": "decision trees that learn from all series and their covariates",
    "ridge": "a linear regression on recent values and covariates",
    "linear": "one linear rule from a long stretch of the past, for all series",
    "arx": "a regression of each series on its own past and its covariates",
    "mlp": "a plain neural network",
    "lstm": "a recurrent neural network",
    "diffusion": "a recurrent neural network that also reads a series' neighbours on the graph",
    "attentive": "a neural network with attention over the past and the covariates",
    "transformer": "a transformer network",
    "seasonal_mixer": "a small neural network that mixes several seasonal estimates",
    "dense": "a neural network that reads recent values, seasons and covariates",
    "patchtst": "a transformer network over short stretches of the past",
    "graph_wavenet": "a convolutional network over time and the graph",
    "chronos_bolt": "a network that was trained beforehand on many other series",
    "chronos2": "a network that was trained beforehand on many other series, and reads covariates",
    "ensemble": "a weighted average of other models",
    "external": "forecasts that were made with another tool",
}
# Our own phrases, as the terminal and the CSV files have them.
_JARGON = {
    r"\b([Tt]est|validation) origins\b": r"\1 forecast dates",
    r"\bon fewer origins\b": "on fewer forecast dates",
    r"\b(training|test|latest) rows\b": r"\1 data",
    r"(?<=\d) rows(?= cannot hold|, or a lower| of history)": " steps",
    r"\bto end at rows\b": "to end at steps",
    r"\bThe rows of (?=\d)": "The values of ",
    r"\bmodel\.season in rows\b": "model.season in steps",
    r"\bdated rows\b": "dates",
}


def plain(text: object) -> str:
    words = str(text)
    for phrase, replacement in _JARGON.items():
        words = re.sub(phrase, replacement, words)
    return words


def step_name(clock: Clock) -> str:
    """Such as `week`, or `step` where no one word says it."""
    if clock.freq == "B":
        return "working day"
    return next((name for name, seconds in _UNITS.items() if abs(clock.seconds / seconds - 1) < 0.02), "step")


def steps(clock: Clock, count: int) -> str:
    """Such as `8 weeks` or `12 steps of 5 minutes`."""
    text = counted(count, step_name(clock))
    if step_name(clock) != "step" or not clock.seconds:
        return text
    unit, seconds = next((pair for pair in _UNITS.items() if clock.seconds >= 0.98 * pair[1]), ("second", 1))
    return f"{text} of {clock.seconds / seconds:.3g} {unit}s"


def period(clock: Clock, first: int, last: int, series: int = 0) -> str:
    """Of two rows, such as `from 2025-01-06 to 2025-02-10`."""
    start, end = (re.sub(r"(\d\d:\d\d):00", r"\1", clock.label(row, series)) for row in (first, last))
    if not clock.dated:
        return f"at step {start}" if first == last else f"from step {start} to {end}"
    if first != last:
        return f"from {start} to {end}"
    return f"on {start}" if clock.seconds <= DAY else f"in the {step_name(clock)} of {start}"


def total_names(level: Level) -> list[str]:
    return [total_name(labels[at] for labels in level.labels.values()) for at in range(level.totals)]


def inputs_sentence(panel: Panel) -> str:
    """What a forecast knows of the steps ahead."""
    known = [*panel.categories.columns_of(panel.future), *(["holidays"] if panel.holidays else [])]
    if not known:
        return "The forecast was given no planned values, such as prices, and no holidays."
    return f"Of the dates ahead, the forecast was given: {listed(known)}."


def simple_rule_verdict(record: TrackRecord | None) -> dict[str, str | bool]:
    """For a page's script: does the model beat the best baseline?"""
    if record is None or record.baseline is None:
        is_one = bool(record and record.candidate.baseline)
        answer, detail = (
            ("It is one", "No other model was chosen over it")
            if is_one
            else ("Unknown", "No such comparison is at hand")
        )
        return {"answer": answer, "detail": detail, "compared": False, "lost": False}
    answer = "No" if record.lost else "Yes" if record.verdict == "better" else "Not proven"
    rule = f"{record.baseline.name}, which {_KINDS.get(record.baseline.kind, 'is a baseline')}"
    detail = f"Error {change(record.gain)} than {rule}"
    return {"answer": answer, "detail": detail, "compared": True, "lost": record.lost}


def data_sentences(ranking: Ranking) -> list[str]:
    panel, task, clock = ranking.panel, ranking.task, ranking.panel.clock

    weekday = ""
    if clock.dated and step_name(clock) == "week":
        weekday = f", each dated by its {clock.dates(0, 1)[0].day_name()}"
    whose = f" The series differ in their dates; these are those of {panel.ids[0]}." if len(clock.offsets) > 1 else ""
    lines = [
        f"{panel.series:,} series of {panel.target_name}, over {steps(clock, panel.rows)} "
        f"{period(clock, 0, panel.rows - 1)}{weekday}. They hold {int(panel.observed.sum()):,} values.{whose}"
    ]
    if panel.graph is not None:
        lines.append(f"A graph of {len(panel.graph):,} one-way links joins them.")
    if task.backtested and not panel.examples:
        lines.append(f"The models learnt from the data {period(clock, task.train_start, task.train_end - 1)}.")
        for split in SCORED_SPLITS:
            starts = task.origins(panel, split)
            lines.append(
                f"{split.title()}: {counted(len(starts), 'forecast')} of each series, {steps(clock, task.horizon)} "
                f"ahead, {period(clock, starts[0], starts[-1] + task.horizon - 1)}."
            )
    return lines


def members_sentence(ranking: Ranking) -> str:
    """Of a winner that is an ensemble."""
    notes = ranking.winner.notes if ranking.winner else []
    weights = next((note.weights for note in notes if isinstance(note, EnsembleWeights)), {})
    heaviest = sorted(weights, key=weights.__getitem__, reverse=True)
    shares = listed((f"{name} ({weights[name]:.0%})" for name in heaviest), 12)
    return f"The ensemble is a weighted average of {shares}; the weights are means over all series." if weights else ""


def model_descriptions(candidates: list[Candidate]) -> dict[str, str]:
    """By model."""
    described = {}
    for candidate in candidates:
        text = _KINDS.get(candidate.kind, f"the study's own model, {candidate.kind}")
        described[candidate.model] = (
            f"A baseline that {text}." if candidate.baseline else f"{text[0].upper()}{text[1:]}."
        )
    return described
