"""Who wins a study, from its result files alone."""

from pathlib import Path

from forecastlab.report.collect import collect
from forecastlab.runs.run import Run


def winner(folder: Path) -> list[Run]:
    """The runs, one a seed, of the setting that supplies the forecast of the task last asked for. Empty if none can."""
    setting = collect([folder]).headline.winner
    return setting.runs if setting else []
