"""key=value arguments in Hydra's grammar, with the inner quotes that people leave out put in."""

import os
import re
import shlex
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
    "data.hierarchy",
    "data.missing",
    "task.quantiles",
)
# Names of files and columns, in which 2024_01 and 1.10 are not numbers.
_NAMES = re.compile(
    r"out|data\.(\w*path|edges|time|id|target|past|future|static|hierarchy|holidays)|model\.(path|column|checkpoint)"
)
_PATHS = re.compile(r"data\.(\w*path|edges|nodes)|model\.(path|checkpoint)")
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
        raise several_values(argument)
    return override.value()


def quoted(text: object) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()


def is_rarely_an_axis(argument: str, multirun: bool) -> bool:
    """Where a comma in a sweep more likely belongs to the value. `multirun` is the flag, which a named sweep lacks."""
    key, _, text = argument.partition("=")
    if _PATHS.fullmatch(key) and "," in text and os.path.exists(os.path.expanduser(text)):
        return True
    return not multirun and key in (*LIST_KEYS, "data.time_format")


def several_values(argument: str, can_sweep: bool = False) -> UserError:
    """Each remedy is quoted for a shell, so that it can be pasted."""
    key, _, text = argument.partition("=")
    bare_key, remedies = key.lstrip("+"), []
    if "," in text and bare_key in LIST_KEYS:
        remedies.append(f"For a list, write {_for_shell(f'{key}=[{text}]')}")
    if "," in text and (_NAMES.fullmatch(bare_key) or (bare_key.startswith("data.") and re.search("[A-Za-z]", text))):
        remedies.append(f"For one value with a comma, write {_for_shell(f'{key}={quoted(text)}')}")
    if can_sweep:
        remedies.append("To run each, add --multirun.")
    return UserError(f"{argument} gives several values.", "  ".join(remedies) or f"Give {key} one value.")


def _for_shell(word: str) -> str:
    return shlex.quote(word) if re.search(r'["$`\\!]', word) else f'"{word}"'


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
