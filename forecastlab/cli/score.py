"""A delivered forecast and what then happened in; its error, bias and coverage by series out."""

import argparse

from forecastlab.cli.console import console

_USAGE = "python -m forecastlab.score run=STUDY data.path=newer.csv out=DIR"


def main() -> None:
    parser = argparse.ArgumentParser(usage=_USAGE, description=__doc__)
    keys = "run (a study, a run, or the out of predict), out, and any data key that differs from the run's"
    parser.add_argument("settings", nargs="*", help=keys)
    arguments = parser.parse_args().settings
    with console():
        score(arguments)


def score(arguments: list[str]) -> None:
    from forecastlab.cli.newer_data import NewerArguments
    from forecastlab.report.formats.text import terminal
    from forecastlab.report.sections.scoring import score_section
    from forecastlab.workflows.score import score_folder, write_score

    asked = NewerArguments.read(arguments, ("data",), "score", _USAGE)
    scored = score_folder(asked.run, asked.groups["data"])
    write_score(asked.out, scored)
    section = score_section(scored, "series.csv")
    print(terminal(section.tables[0].rows), end="\n\n")
    for warning in scored.warnings:
        print(f"WARNING: {warning}")
    print("\n".join(section.sentences))
    print(f"Series: {asked.out / 'series.csv'}\nPage:   {asked.out / 'score.html'}")
