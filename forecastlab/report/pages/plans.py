"""The pages of `predict`, a what-if and a score."""

from pathlib import Path

from forecastlab.report.pages.downloads import FORECAST_FILES, SCORE_FILES, downloads
from forecastlab.report.pages.layout import forecast_title, render
from forecastlab.report.pages.subject import Subject
from forecastlab.report.sections.planning import plan_sections
from forecastlab.report.sections.scoring import median_note, score_sentences, score_title, totals_section
from forecastlab.report.sections.what_if import what_if_sections
from forecastlab.report.wording.plain import inputs_sentence
from forecastlab.runs.decisions import ScoredForecast
from forecastlab.runs.delivered import Delivered, Outlook


def forecast_page(subject: Subject, model: str, folder: Path) -> str:
    """`folder` holds the forecast's tables and its picture."""
    assert subject.outlook is not None
    tables, what_if = subject.outlook.tables, subject.what_if
    sections = plan_sections(tables, subject.task, tables.notes, on_page=True)
    return render(
        "plan.html",
        subject,
        downloads(folder, FORECAST_FILES),
        about=f"By the model {model}, with data up to {subject.panel.last_label}",
        title=what_if.title if what_if else forecast_title(subject),
        sentences=what_if.sentences if what_if else [],
        note=inputs_sentence(subject.panel),
        first_sections=what_if_sections(what_if, on_page=True) if what_if else [],
        sections=sections,
        picture=(folder / "forecast.png").read_bytes(),
    )


def score_page(scored: ScoredForecast, folder: Path) -> str:
    """`folder` holds the score's tables."""
    promise = scored.promise
    subject = Subject(
        promise.end, promise.task, Outlook(Delivered(scored.forecast)), None, scored.warnings, scored=scored
    )
    return render(
        "plan.html",
        subject,
        downloads(folder, SCORE_FILES),
        about=f"A check of the forecast that had data up to {promise.end.last_label}",
        title=score_title(scored),
        sentences=score_sentences(scored),
        note=median_note(scored),
        first_sections=[totals_section(scored)] if promise.end.hierarchy else [],
        sections=[],
        picture=None,
    )
