"""Which candidate a study delivers: the one that its record names."""

from collections.abc import Iterator

from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names
from forecastlab.messages.studies import ChosenAfterFailures, RunNotRanked, StudyUnfinished
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking
from forecastlab.runs.store import Store
from forecastlab.runs.study_record import Winner
from forecastlab.selection.collect import collect


def winner_of(ranking: Ranking, chosen_at: str, failed: tuple[str, ...] = ()) -> Winner:
    """For a study's record."""
    name, runs = (ranking.winner.name, ranking.winner.runs) if ranking.winner else ("", [])
    refitted = tuple(run.name for run in runs if run.refit)
    return Winner(ranking.sample.task_key, chosen_at, name, tuple(run.name for run in runs), refitted, failed)


def delivered_winners(store: Store) -> Iterator[tuple[Candidate | None, list[Message]]]:
    """Each task's winner, the latest first, and warnings about it. A damaged one is refused where it is read."""
    if (record := store.record()) is None or not record.winners:
        raise UserError(StudyUnfinished().cause, StudyUnfinished().remedy)
    for winner in record.winners:
        if winner.runs is None:
            yield _first_ranked(store, winner)
        else:
            doubts: list[Message] = [ChosenAfterFailures(winner.name, Names.of(winner.failed))] if winner.failed else []
            yield Candidate(winner.name, {}, store.runs_of(winner)) if winner.runs else None, doubts


def _first_ranked(store: Store, winner: Winner) -> tuple[Candidate | None, list[Message]]:
    study = collect([store], by_record_alone=True)
    first = next((ranking.winner for ranking in study.rankings if ranking.sample.task_key == winner.task), None)
    unread = [run for run in study.left_out if run.status in ("damaged", "newer format")]
    return first, [RunNotRanked(run.run, first.name) for run in unread] if first else []
