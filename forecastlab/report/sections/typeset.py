"""The tables that go into a paper, each with a note that says what its numbers are."""

from collections.abc import Callable

from forecastlab.report.findings.task import Findings
from forecastlab.report.formats.sheets import Rows, ShownTable
from forecastlab.report.sections import display

_BOLD = "The best of each task is in bold."
_VERDICT = (
    "A verdict comes from a paired two-sided test on the test errors, at 5% after Holm's correction over the winner's "
    "rivals; the winner against the best baseline is fixed beforehand and not corrected."
)
_TABLES: dict[str, tuple[Callable[[Findings], Rows], str]] = {
    "leaderboard": (
        display.scores,
        "Errors are means over seeds, and ± is their sample standard deviation. The 95% interval is that of the test "
        "score in the ranking metric, over time and seeds, with no correction. Skill is the share of the best "
        f"baseline's test error that is saved. {_VERDICT} {_BOLD}",
    ),
    "measures": (
        display.measures,
        "On test, as means over seeds. Coverage is the share of values inside the forecast's interval, and bias the "
        f"mean of forecast minus value. Latency is for one series from one moment. {_BOLD}",
    ),
    "seeds": (display.seeds, f"Each run's errors; lower is better. {_BOLD}"),
    "comparisons": (
        display.against_winner,
        "The difference is the model's test error minus the winner's, and its 95% interval has no correction. "
        f"{_VERDICT}",
    ),
    "ablation": (
        display.against_control,
        "The difference is the variant's test error minus the control's, and its 95% interval has no correction. A "
        "verdict comes from a paired two-sided test over time and seeds, at 5% after Holm's correction over the "
        "variants of one task and metric. leaderboard.tex has each model's own scores.",
    ),
    "promotion": (
        display.promotion,
        "A delta is the variant's error minus the control's, as a mean over paired seeds, and wins count the seeds at "
        "which it is lower. This is a rule, not a test, and no correction is made.",
    ),
    "identifiability": (
        display.identifiability,
        "How many normalised edge weights differ from those of unit weights, and how many series lack an edge.",
    ),
}


def typeset_tables(tasks: list[Findings]) -> dict[str, ShownTable]:
    """By file name, over all tasks."""
    tables = {}
    for name, (shown, note) in _TABLES.items():
        if rows := [{"Task": findings.ranking.name} | row for findings in tasks for row in shown(findings)]:
            tables[name] = ShownTable("", rows, note)
    return tables
