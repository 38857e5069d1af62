"""Read what earlier releases stored as if this one had written it. The stored files are never changed.

Format 1 differs from format 2 in that it names built-in classes by module path, holds notes and errors as sentences,
and knows a model's covariates by their position.
"""

import re
from typing import Any

from forecastlab.data.panel import Panel
from forecastlab.messages.base import Message, Names, StatedReason, Text, to_stored
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import LosesToPersistence
from forecastlab.models.base import State
from forecastlab.runs.folder import is_run_file
from forecastlab.support.targets import with_stable_names

_NO_FUTURE_INPUTS = re.compile(
    r"There is no forecast\.csv: the known-future columns \((.*?)(?: and ([\d,]+) more)?\) "
    r"have no values .* next (\d+) .*"
)
_LOSES_TO_PERSISTENCE = re.compile(r"(.*) loses to persistence on validation: (\S+) against (\S+)\.")
_SCALER_BY_POSITION = re.compile(r"((?:\d+\.)*)scaler\.(past|future|static)(\d+)")  # the prefix is an ensemble member's


def migrate_record(values: dict[str, Any]) -> dict[str, Any]:
    """The values of a result.json."""
    if values["format_version"] > 1:
        return values
    messages: dict[str, Any] = {
        key: [to_stored(_message(sentence)) for sentence in values.get(key, ())]
        for key in ("notes", "warnings", "data_warnings")
    }
    if error := values.get("error"):
        cause, _, remedy = error.partition("\n")
        messages["reason"] = to_stored(StatedReason(cause, remedy))
    # In format 1 a refit listed every file in the folder, the user's own notes too.
    files = {name: size for name, size in values.get("files", {}).items() if is_run_file(name)}
    return values | {"settings": with_stable_names(values["settings"]), "messages": messages, "files": files}


def _message(sentence: str) -> Message:
    """The kinds that code acts on are recognised. Any other sentence stays as it is."""
    if found := _NO_FUTURE_INPUTS.fullmatch(sentence):
        columns, more = tuple(found[1].split(", ")), int((found[2] or "0").replace(",", ""))
        return NoFutureInputs(Names(columns, len(columns) + more), int(found[3]))
    if found := _LOSES_TO_PERSISTENCE.fullmatch(sentence):
        return LosesToPersistence(found[1], float(found[2]), float(found[3]))
    return Text(sentence)


def migrate_state(state: State, version: int, schema: Panel) -> State:
    """A saved model's state. `schema` has the covariates of the data that it was fitted on."""
    if version > 1:
        return state
    arrays = {}
    for key, values in state.arrays.items():
        found = _SCALER_BY_POSITION.fullmatch(key)
        if found and f"{found[1]}scaler.rows" in state.arrays:  # else it is a user's own array of such a name
            prefix, role, position = found.groups()
            key = f"{prefix}scaler.{role}.{list(getattr(schema, role))[int(position)]}"
        arrays[key] = values
    return State(arrays, _with_new_layout(state.facts, list(schema.future)))


def _with_new_layout(facts: Any, known: list[str]) -> Any:
    """Find each SeasonalLayout, also within an ensemble: its flag columns get their names, and `crowd` is renamed."""
    if isinstance(facts, list):
        return [_with_new_layout(item, known) for item in facts]
    if not isinstance(facts, dict):
        return facts
    if facts.keys() == {"periods", "flags", "calendar_rows", "crowd", "long", "values"}:
        layout = facts | {"flags": [known[position] for position in facts["flags"]]}
        layout["cross_section"] = layout.pop("crowd")
        return layout
    return {key: _with_new_layout(value, known) for key, value in facts.items()}
