"""key=value arguments in Hydra's grammar, with the inner quotes that people leave out put in."""

import re
from functools import lru_cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from forecastlab.errors import UserError

LIST_KEYS = (
    "data.id",
    "data.time",
    "data.target",
    "data.past",
    "data.future",
    "data.static",
    "data.missing",
    "task.quantiles",
)
# Names of files and columns, in which 2024_01 and 1.10 are not numbers.
_NAMES = re.compile(r"out|data\.(\w*path|edges|time|id|target|past|future|static)|model\.(path|column|checkpoint)")
_LOOKS_LIKE_NUMBER = re.compile(r"(?<![^\[,])[+-]?(\d*\.\d*0|\d+(_\d+)+|[\d.]+e[+-]?\d+|inf|nan)(?![^\],])", re.I)
_COMMA = re.compile(r",(?![^(]*\))")  # outside parentheses


@lru_cache(maxsize=4096)
def parse(argument: str) -> Override:
    """Its `input_line` is the argument as Hydra accepts it."""
    key, equals, text = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"{argument} is not of the form key=value.", 'Quote a value that has spaces: "key=two words".')
    if _NAMES.fullmatch(key.lstrip("+")) and not text.startswith(("'", '"')):
        text = _LOOKS_LIKE_NUMBER.sub(r"'\g<0>'", text)
    for line in (f"{key}{equals}{text}", f"{key}={_with_quotes(argument.partition('=')[2])}"):
        if override := _parsed(line):
            return override
    raise UserError(f"{argument} cannot be read as key=value.", "See the keys with --help.")


def value_of(argument: str) -> Any:
    override = parse(argument)
    if override.is_sweep_override():
        raise several_values(override)
    return override.value()


def quoted(text: object) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()


def several_values(override: Override, can_sweep: bool = False) -> UserError:
    key, _, text = str(override.input_line).partition("=")
    remedies = ["To run each, add --multirun."] if can_sweep else []
    if key in LIST_KEYS:
        remedies.insert(0, f'For a list, write "{key}=[{text}]".')
    elif _NAMES.fullmatch(key):
        remedies.insert(0, f'For a name with a comma, write "{key}={quoted(text)}".')
    return UserError(f"{key}={text} gives several values.", " ".join(remedies) or f"Give {key} one value.")


def _parsed(line: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except HydraException:
        return None


def _with_quotes(text: str) -> str:
    """Commas and the brackets of a list keep their meaning; all else that Hydra cannot read becomes text."""
    if text.startswith("[") and text.endswith("]"):
        return f"[{_with_quotes(text[1:-1])}]"
    items = [item.strip() for item in _COMMA.split(text)]
    if not any(items):  # a lone comma, as in data.decimal=,
        return quoted(text)
    return ",".join(item if _parsed(f"key={item}") else quoted(item) for item in items)
