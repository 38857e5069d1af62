"""How a delivered model did in its study's backtest, beside the best baseline."""

from dataclasses import replace

from forecastlab.errors import UserError
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking, TrackRecord
from forecastlab.runs.folder_store import FolderStore
from forecastlab.selection.collect import collect


def best_baseline(candidate: Candidate) -> Candidate | None:
    """That of the report of the study whose folder holds the candidate."""
    ranking = _ranking(candidate)
    return ranking.best_baseline if ranking else None


def track_record(candidate: Candidate) -> TrackRecord:
    from forecastlab.selection.comparisons import compare_candidates  # SciPy's import is slow

    ranking = _ranking(candidate)
    tested = ranking.tested if ranking else []
    own = next((each for each in tested if candidate.first.name in [run.name for run in each.runs]), None)
    if not (ranking and own):
        return TrackRecord(candidate)
    baselines = [each for each in tested if each.baseline and each is not own]
    ranking = replace(ranking, winner=own, leader=own, tested=[own, *baselines])
    return TrackRecord.of(ranking, compare_candidates(ranking))


def _ranking(candidate: Candidate) -> Ranking | None:
    run = candidate.first
    if run.folder is None or not run.has_data:
        return None
    try:
        rankings = collect([FolderStore(run.folder.absolute().parent)]).rankings
    except UserError:  # a run forecasts without the rest of its study
        return None
    return next((ranking for ranking in rankings if ranking.sample.task_key == run.task_key), None)
