"""report.html: the forecast, and the contest of models behind it."""

from collections.abc import Iterable
from pathlib import Path

from forecastlab.messages.base import counted
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import EnsembleWeights
from forecastlab.messages.planning import DeliveryNote
from forecastlab.report.figures.gallery import Gallery
from forecastlab.report.findings.task import Findings
from forecastlab.report.pages.downloads import REPORT_FILES, downloads
from forecastlab.report.pages.layout import forecast_title, render
from forecastlab.report.pages.subject import Subject
from forecastlab.report.sections import display
from forecastlab.report.sections.across_tasks import summary_section
from forecastlab.report.sections.planning import plan_sections
from forecastlab.report.sections.scoring import score_section
from forecastlab.report.wording import plain, words
from forecastlab.runs.decisions import Ranking, StudyDecisions, TrackRecord
from forecastlab.runs.delivered import Outlook
from forecastlab.runs.run import Run
from forecastlab.runs.study_record import NO_FAULT
from forecastlab.support.targets import BUILT_IN

_MOST_TASKS, _MOST_COMMANDS = 20, 12


def report_page(
    study: StudyDecisions,
    tasks: list[Findings],
    gallery: Gallery,
    outlook: Outlook | str,
    folder: Path,
) -> str:
    """`outlook` is the winner's forecast, or why there is none. `folder` holds the report's tables."""
    ranking = tasks[0].ranking
    candidates = [candidate for task in tasks for candidate in task.ranking.candidates]
    runs = [run for candidate in candidates for run in candidate.runs] or [ranking.sample]
    runs.sort(key=lambda run: run.finished_at)
    commands = _distinct([*(run.command for run in runs), study.record.command])
    notes = ranking.winner.notes if ranking.winner else []
    subject = _subject(study, tasks[0], None if isinstance(outlook, str) else outlook)
    sections = plan_sections(subject.outlook.tables, subject.task, notes, on_page=True) if subject.outlook else []
    if study.last_forecast:
        sections.append(score_section(study.last_forecast, "score.csv"))
    no_forecast = [outlook] if isinstance(outlook, str) else []
    failures = sum(run.status not in NO_FAULT for run in study.left_out)
    failed = [f"{counted(failures, 'run')} failed or could not be read. The list is near the end of this page."]
    forecast_first, answer = not no_forecast and _is_users_data(ranking) and not tasks[0].about_graph, tasks[0].answer
    later = answer.about_rivals if forecast_first else ()  # they go with the contest
    return render(
        "report.html",
        subject,
        downloads(folder, REPORT_FILES),
        explored=bool(ranking.candidates),
        forecast_first=forecast_first,
        title=forecast_title(subject),
        note=plain.inputs_sentence(ranking.panel),
        warnings=no_forecast + [text for text in answer.warnings if text not in later] + (failed if failures else []),
        later_warnings=later,
        main=tasks[0],
        others=tasks[1 : 1 + _MOST_TASKS],
        tasks=len(tasks),
        ranking=ranking,
        members=plain.members_sentence(ranking),
        tiles=_tiles(tasks[0]),
        summary=study.across and summary_section(study.across),
        no_forecast="".join(no_forecast),
        notes=[str(note) for note in notes if not isinstance(note, NoFutureInputs | DeliveryNote | EnsembleWeights)],
        sections=sections,
        leaderboard=display.leaderboard(tasks[0]),
        baselines={candidate.title for candidate in candidates if candidate.baseline},
        several_seeds=any(len(candidate.runs) > 1 for candidate in ranking.candidates),
        protocols=any(candidate.first.protocol for candidate in ranking.candidates),
        gallery=gallery,
        models=plain.model_descriptions(candidates),
        description=[*plain.data_sentences(ranking), *ranking.panel.notes],
        left_out=display.left_out(study.left_out),
        commands=commands[-_MOST_COMMANDS:],
        earlier_commands=max(0, len(commands) - _MOST_COMMANDS),
        versions=_versions(runs),
        finished=runs[-1].finished_at[:16].replace("T", " "),
        display=display,
    )


def _subject(study: StudyDecisions, findings: Findings, outlook: Outlook | None) -> Subject:
    ranking, last = findings.ranking, study.last_forecast
    if not ranking.candidates:
        return Subject(ranking.panel, ranking.task, None)
    record = TrackRecord.of(ranking, findings.comparisons)
    model = record.candidate
    warnings = [*model.data_warnings, *model.warnings, *model.notes]
    return Subject(
        ranking.panel, model.first.task, outlook, record, warnings, bool(ranking.leader), last and last.forecast
    )


def _is_users_data(ranking: Ranking) -> bool:
    """The named data sets belong to studies, whose readers want the result of the contest."""
    source = ranking.sample.settings["data"].get("_target_")
    return source == "table" or (source is not None and source not in BUILT_IN)


def _tiles(findings: Findings) -> list[tuple[str, str, str]]:
    """The answer's figures: a heading, a value and a detail each."""
    ranking, headline = findings.ranking, findings.comparisons.headline
    if not (winner := ranking.winner) or winner not in ranking.tested:
        return []
    score, name = winner.score("test", ranking.metric), words.metric_name(ranking.metric)
    tiles = [(f"Test {name}", words.number(score), "lower is better")]
    if headline:
        real = {"better": "Yes", "worse": "No", "cannot tell": "Cannot tell"}[headline.verdict]
        evidence = words.p_statement(headline.p_adjusted) if headline.testable else "too little data to test"
        tiles.append(
            ("Against the best baseline", words.change(ranking.skill(winner)), f"error than {headline.b.name}")
        )
        tiles.append(("More than chance?", real, evidence))
    if len(levels := winner.first.task.quantiles) > 1:
        held = words.percent(winner.score("test", "coverage"))
        tiles.append((f"Inside its {100 * (levels[-1] - levels[0]):g}% range", held, "of the test values"))
    return tiles


def _versions(runs: list[Run]) -> dict[str, list[str]]:
    found = [run.versions for run in runs]
    return {name: _distinct(versions.get(name) for versions in found) for name in found[-1]}


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
