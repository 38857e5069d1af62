"""Sentences and tables as values, and as the HTML of a notebook's cell."""

import base64
import html
import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from forecastlab.messages.base import counted
from forecastlab.report.wording import words
from forecastlab.report.wording.plain import plain

if TYPE_CHECKING:
    import jinja2

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
Rows = list[dict[str, str]]  # heading -> cell
TEXT_COLUMNS = (
    "Model",
    "Task",
    "Date",
    "Dates",
    "Series",
    "Against",
    "Against the winner",
    "Verdict",
    "Control",
    "Split",
    "Total",
    "Level",
    "Column",
    "Data",
    "Metric",
    "Through",
)


class Best(str):
    """A cell that is the best of its column or row."""


class ShownTable(NamedTuple):
    heading: str
    rows: Rows
    note: str = ""


class Section(NamedTuple):
    id: str
    title: str
    sentences: list[str]
    tables: list[ShownTable]


def headings_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(heading for row in rows for heading in row))


@cache
def templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("forecastlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["plain"] = plain
    environment.filters["unbroken_dates"] = lambda text: _DATE.sub(r"<span>\g<0></span>", html.escape(text))
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals |= {"words": words, "counted": counted, "text_columns": TEXT_COLUMNS}
    return environment


def cell(title: str, warnings: Iterable[object], sections: list[Section]) -> str:
    """Without a style, which would change the whole notebook's."""
    values = {"title": title, "warnings": list(map(str, warnings)), "sections": sections}
    return templates().get_template("cell.html").render(values, baselines=(), explorer=None)
