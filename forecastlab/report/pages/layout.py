"""What all pages share. Each is one file that asks nothing of the network, and runs no script but its own."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from forecastlab.report.drawing.forecast import largest_series
from forecastlab.report.formats.sheets import ShownTable, templates
from forecastlab.report.pages.downloads import Download
from forecastlab.report.pages.explorer import explorer
from forecastlab.report.pages.subject import Subject
from forecastlab.report.sections.planning import forecast_rows
from forecastlab.report.wording import plain

_SCRIPTS = ("text", "data", "chart", "tiles", "detail", "listing", "start")
_SECTION_START = re.compile(r'<section id="([\w-]+)">\s*<h2[^>]*>(.*?)</h2>')


def render(template: str, subject: Subject, offered: list[Download], explored: bool = True, **values: Any) -> str:
    own = "\n".join(_asset(f"script/{name}.js") for name in _SCRIPTS)
    script = f"/*\n{_asset('uplot/LICENSE')}*/\n{_asset('uplot/uPlot.iife.min.js')}\n{own}"
    levels = subject.task.quantiles
    shared = {
        "subject": subject,
        "ahead": plain.steps(subject.panel.clock, subject.task.horizon),
        "interval": f"{100 * (levels[-1] - levels[0]):g}%" if len(levels) > 1 else "",
        "explorer": explorer(subject) if explored else None,
        "largest": _largest_in_numbers(subject),
        "downloads": offered,
        "baselines": (),
        "contents_of": _SECTION_START.findall,
        "styles": _asset("uplot/uPlot.min.css") + _asset("page.css"),
        "script": script,
        "script_hash": f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    }
    return templates().get_template(template).render(shared | values)


def forecast_title(subject: Subject) -> str:
    panel, horizon = subject.panel, subject.task.horizon
    target = "" if panel.target_name in ("y", "value") else f" of {panel.target_name}"
    if len(set(panel.clock.offsets)) > 1:
        return f"Forecast{target} for the next {plain.steps(panel.clock, horizon)}"
    return f"Forecast{target} {plain.period(panel.clock, panel.rows, panel.rows + horizon - 1)}"


def _largest_in_numbers(subject: Subject) -> ShownTable | None:
    """For a viewer that runs no script."""
    changed = subject.what_if.most_changed if subject.what_if else []
    if subject.outlook is None or not (shown := changed or largest_series(subject.panel, subject.task)):
        return None
    forecast = subject.outlook.tables.forecast
    return ShownTable("", forecast_rows(forecast[forecast["unique_id"] == subject.whole.ids[shown[0]]], subject.task))


def _asset(name: str) -> str:
    return files("forecastlab.report").joinpath("templates", name).read_text("utf-8")
