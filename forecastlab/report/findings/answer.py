"""A task's answer in plain sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from forecastlab.messages.base import counted
from forecastlab.messages.models import LosesToPersistence
from forecastlab.report.findings.comparisons import caveats
from forecastlab.report.wording.words import brief, change, listed, metric_name, number, p_statement, percent
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import PairedComparison, Ranking, TaskDecisions

_COVERAGE_SLACK = 0.15
_MOST_MODEL_WARNINGS = 6


@dataclass(frozen=True)
class Answer:
    title: str
    outcome: str  # the headline's verdict, or lost (to any baseline), baseline, no baseline, untested or nothing
    sentences: list[str]  # the winner, its test score, its lead, and whether that is real
    remarks: list[str]  # what qualifies them
    warnings: list[str]
    about_rivals: tuple[str, ...] = ()  # those of the warnings that are about the fit of another model than the winner


def answer(task: TaskDecisions) -> Answer:
    ranking, winner = task.ranking, task.ranking.winner
    warnings = list(_warnings(task))
    if not ranking.candidates:
        return Answer("No run finished", "nothing", ["No run finished, so there is no winner."], [], warnings)
    if not winner:
        sentence = "There is no winner: forecasts made elsewhere are scored, but cannot supply the study's forecast."
        return Answer("No model of this study to choose", "nothing", [sentence], [], warnings)
    if winner not in ranking.tested:
        why = "has no test score" if ranking.task.backtested else "is the default where data is too short to backtest"
        sentence = f"{winner.name} {why}. It supplies the forecast, and nothing is known of its accuracy."
        return Answer(f"{winner.name} forecasts, untested", "untested", [sentence], [], warnings)

    title, outcome, sentences = _standing(task, winner)
    rivals = [each for each in ranking.candidates if each.warnings and each is not winner]
    about_rivals = tuple(text for each in rivals for text in _own_warnings(each) if text in warnings)
    if ahead := task.comparisons.baselines_ahead:
        # Whatever else is true of the winner, this must be read first.
        which = "another baseline" if winner.baseline else "a baseline"
        title, outcome = f"{_chosen(ranking, winner)}, but lost to {which} on test", "lost"
        sentences = [_loss(task, winner, ahead), *sentences]
    return Answer(title, outcome, sentences, list(_remarks(task, winner)), warnings, about_rivals)


def _standing(task: TaskDecisions, winner: Candidate) -> tuple[str, str, list[str]]:
    """The title, outcome and sentences of a tested winner."""
    ranking, sentences = task.ranking, [_choice(task.ranking, winner)]
    if headline := task.comparisons.headline:
        against = task.comparisons.against_leader()
        beats_all = all(pair.verdict == "worse" for each, pair in against.items() if each.baseline)
        beaten = "the baselines" if beats_all else headline.b.name
        titles = {
            "better": f"{winner.name} wins, and its lead over {beaten} is real",
            "worse": f"{_chosen(ranking, winner)}, but lost to a baseline on test",
            "cannot tell": f"{winner.name} ranks first, but is not shown to beat a baseline",
        }
        sentences += [_lead(ranking, headline), _verdict(headline, bool(task.comparisons.baselines_ahead))]
        return titles[headline.verdict], headline.verdict, sentences
    if winner.baseline:
        others = any(not candidate.baseline and not candidate.external for candidate in ranking.ranked)
        why = "no other model beat it on validation" if others else "no model but baselines competed"
        sentences.append(f"It is itself the best baseline: {why}, so there is no lead to test.")
        return f"A simple baseline, {winner.name}, ranks first", "baseline", sentences
    sentences.append("The study has no baseline. To compare with one, add seasonal_naive to the models.")
    return f"{winner.name} ranks first", "no baseline", sentences


def _chosen(ranking: Ranking, winner: Candidate) -> str:
    return f"{winner.name} was chosen" if ranking.blend_leads else f"{winner.name} won on validation"


def _loss(task: TaskDecisions, winner: Candidate, ahead: list[Candidate]) -> str:
    metric, best = task.ranking.metric, ahead[0]
    ours, theirs = (number(each.score("test", metric)) for each in (winner, best))
    pair = task.comparisons.between(winner, best)
    chance = "which chance could explain" if pair.testable else "with too little data to rule out chance"
    if pair.verdict == "worse":
        chance = "by more than chance explains"
    also = f" It also lost to {listed(each.name for each in ahead[1:])}." if ahead[1:] else ""
    return (
        f"On test, {winner.name} lost to the baseline {best.name}: "
        f"{metric_name(metric)} {ours} against {theirs}, {chance}.{also}"
    )


def _choice(ranking: Ranking, winner: Candidate) -> str:
    rivals = sum(not candidate.external for candidate in ranking.ranked)
    among = f"the best of {rivals:,} candidates on validation" if rivals > 1 else "the only candidate"
    if any(
        each.score("validation", ranking.metric) < winner.score("validation", ranking.metric)
        for each in ranking.ranked
        if not each.external
    ):
        among = "which no model beats on validation by more than its seeds differ"
    if ranking.blend_leads:
        among = "a blend that favours the models that have missed least"
    seeds = f" (the mean of {len(winner.seeds)} seeds)" if len(winner.seeds) > 1 else ""
    score = number(winner.score("test", ranking.metric))
    return f"The winner is {winner.name}, {among}. Its test {metric_name(ranking.metric)} is {score}{seeds}."


def _lead(ranking: Ranking, pair: PairedComparison) -> str:
    theirs = number(pair.b.score("test", ranking.metric))
    return f"That is {change(ranking.skill(pair.a))} than the {theirs} of the best baseline, {pair.b.name}."


def _verdict(pair: PairedComparison, lost_to_a_baseline: bool) -> str:
    if obstacle := pair.obstacle:
        return f"Cannot tell whether the difference is more than chance, because of {obstacle}."
    _, low, high, p = pair.difference
    evidence = f"95% interval of the difference {brief(low, '+')} to {brief(high, '+')}, {p_statement(p)}"
    if pair.by_ratio_alone:
        evidence = f"one error is many times the other, {p_statement(p)}"
    lead = f"Its lead over {pair.b.name}" if lost_to_a_baseline else "The lead"
    finding = {
        "better": f"{lead} is real: chance is unlikely to explain it",
        "worse": "It has no lead: on test the baseline is better, by more than chance explains",
        "cannot tell": "Cannot tell the two apart: chance could explain the difference",
    }
    return f"{finding[pair.verdict]} ({evidence})."


def _remarks(task: TaskDecisions, winner: Candidate) -> Iterator[str]:
    ranking, comparisons = task.ranking, task.comparisons
    against, obstacle = comparisons.against_leader(), comparisons.pairing.obstacle
    if against and obstacle and not comparisons.headline:
        yield f"Cannot tell two models apart unless one's error is many times the other's, because of {obstacle}."
    yield from caveats(task, ranking.tested)
    if tied := [each.name for each in comparisons.tied_with_best() if each in against and against[each].testable]:
        yield f"On test, {listed(tied)} cannot be told from the winner."
    if behind := [each.name for each in comparisons.likely_worse()]:
        yield f"Likely worse: {listed(behind)}. The error is higher, but too erratic for the test to confirm that."
    if ranking.blend_leads and any(pair.difference.value < 0 for pair in against.values()):
        yield "The ensemble wins though it is not first on test, since picking by the test would flatter the score."
    if ranking.ranked[0] is not winner:
        yield f"{ranking.ranked[0].name} ranks higher, but was made elsewhere and cannot supply the forecast."
    if unranked := [candidate.name for candidate in ranking.tested if candidate not in ranking.ranked]:
        yield f"Compared on test but not ranked, for lack of validation forecasts: {listed(unranked)}."


def _warnings(task: TaskDecisions) -> Iterator[str]:
    ranking, comparisons = task.ranking, task.comparisons
    yield from dict.fromkeys(str(warning) for each in ranking.candidates for warning in each.data_warnings)
    yield from map(str, comparisons.warnings)
    if ranking.metric != ranking.task.metric:
        yield f"{metric_name(ranking.task.metric)} is undefined on this data, so MAE ranks the models."
    against = comparisons.against_leader().items()
    if better := [each.name for each, pair in against if pair.verdict == "better" and not pair.headline]:
        choice = "the ensemble" if ranking.blend_leads else "the choice made on validation"
        yield (
            f"On test, {listed(better)} beat {choice} by more than chance explains. "
            "The choice stands, since choosing on test would flatter its score."
        )
    if ranking.leader:
        levels, held = ranking.leader.first.task.quantiles, ranking.leader.score("test", "coverage")
        if math.isfinite(held) and held < (promised := levels[-1] - levels[0]) - _COVERAGE_SLACK:
            yield (
                f"The {promised:.0%} interval of {ranking.leader.name} held only {percent(held)} of the test values: "
                "expect more surprises than it suggests."
            )
    if pretrained := [candidate.name for candidate in ranking.candidates if candidate.first.pretrained]:
        yield (
            f"A pretrained model ({listed(pretrained)}) may have seen a public data set in its training, "
            "so only its score on private or recent data is clean."
        )
    warned = [candidate for candidate in ranking.candidates if candidate.warnings]
    for candidate in warned[:_MOST_MODEL_WARNINGS]:
        yield from _own_warnings(candidate)
    if rest := [candidate.name for candidate in warned[_MOST_MODEL_WARNINGS:]]:
        yield f"{counted(len(rest), 'more setting')} left a warning in result.json: {listed(rest)}."
    if task.control and not (task.promotions or any(task.against_control.values())):
        yield f"No variant is tested: study.control={task.control} has no run, or no variant has."


def _own_warnings(candidate: Candidate) -> Iterator[str]:
    """Seeds repeat a warning with other figures, so the one with the most warnings is quoted."""
    runs = [run for run in candidate.runs if run.warnings]
    run = max(runs, key=lambda run: len(run.warnings))
    seeds = ""
    if len(candidate.runs) > 1:
        seeds = f" (seed {run.seed}; {len(runs)} of {len(candidate.runs)} seeds warn)"
    for warning in run.warnings:
        if isinstance(warning, LosesToPersistence):
            yield f"{replace(warning, model=candidate.name)}{seeds}"
        else:
            yield f"{candidate.name}: {warning}{seeds}"
