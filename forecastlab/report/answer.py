"""A task's answer in plain sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from forecastlab.report.comparisons import Comparisons, PairedComparison
from forecastlab.report.contest import Candidate, Ranking
from forecastlab.report.words import brief, change, counted, listed, metric_name, number, p_statement, percent

_COVERAGE_SLACK = 0.15
_MOST_MODEL_WARNINGS = 6


@dataclass(frozen=True)
class Answer:
    title: str
    outcome: str  # the headline's verdict, or baseline, no baseline, untested or nothing
    sentences: list[str]  # the winner, its test score, its lead, and whether that is real
    remarks: list[str]  # what qualifies them
    warnings: list[str]


def answer(contest: Ranking, comparisons: Comparisons) -> Answer:
    winner, headline, warnings = contest.winner, comparisons.headline, list(_warnings(contest, comparisons))
    if not contest.entries:
        return Answer("No run finished", "nothing", ["No run finished, so there is no winner."], [], warnings)
    if not winner:
        sentence = "There is no winner: forecasts made elsewhere are scored, but cannot supply the study's forecast."
        return Answer("No model of this study to choose", "nothing", [sentence], [], warnings)
    if winner not in contest.tested:
        why = "has no test score" if contest.task.backtested else "is the default where data is too short to backtest"
        sentence = f"{winner.name} {why}. It supplies the forecast, and nothing is known of its accuracy."
        return Answer(f"{winner.name} forecasts, untested", "untested", [sentence], [], warnings)

    sentences, remarks = [_choice(contest, winner)], list(_remarks(contest, comparisons, winner))
    if headline:
        titles = {
            "better": f"{winner.name} wins, and its lead over the baselines is real",
            "worse": f"{winner.name} won on validation, but lost to a baseline on test",
            "cannot tell": f"{winner.name} ranks first, but is not shown to beat a baseline",
        }
        sentences += [_lead(contest, headline), _verdict(comparisons, headline)]
        return Answer(titles[headline.verdict], headline.verdict, sentences, remarks, warnings)
    if winner.baseline:
        others = any(not setting.baseline and not setting.external for setting in contest.ranked)
        why = "no other model beat it on validation" if others else "no model but baselines competed"
        sentences.append(f"It is itself the best baseline: {why}, so there is no lead to test.")
        return Answer(f"A simple baseline, {winner.name}, ranks first", "baseline", sentences, remarks, warnings)
    sentences.append("The study has no baseline, such as model=seasonal_naive, to measure its lead against.")
    return Answer(f"{winner.name} ranks first", "no baseline", sentences, remarks, warnings)


def _choice(contest: Ranking, winner: Candidate) -> str:
    rivals = sum(not setting.external for setting in contest.ranked)
    among = f"the best of {rivals:,} candidates on validation" if rivals > 1 else "the only candidate"
    seeds = f" (the mean of {len(winner.seeds)} seeds)" if len(winner.seeds) > 1 else ""
    score = number(winner.score("test", contest.metric))
    return f"The winner is {winner.name}, {among}. Its test {metric_name(contest.metric)} is {score}{seeds}."


def _lead(contest: Ranking, pair: PairedComparison) -> str:
    theirs = number(pair.b.score("test", contest.metric))
    return f"That is {change(contest.skill(pair.a))} than the {theirs} of the best baseline, {pair.b.name}."


def _verdict(comparisons: Comparisons, pair: PairedComparison) -> str:
    if obstacle := comparisons.obstacle(pair):
        return f"Cannot tell whether the difference is more than chance, because of {obstacle}."
    _, low, high, p = pair.difference
    evidence = f"95% interval of the difference {brief(low, '+')} to {brief(high, '+')}, {p_statement(p)}"
    finding = {
        "better": "The lead is real: chance is unlikely to explain it",
        "worse": "It has no lead: on test the baseline is better, by more than chance explains",
        "cannot tell": "Cannot tell the two apart: chance could explain the difference",
    }
    return f"{finding[pair.verdict]} ({evidence})."


def _remarks(contest: Ranking, comparisons: Comparisons, winner: Candidate) -> Iterator[str]:
    against, obstacle = comparisons.against_leader(), comparisons.design.obstacle
    if against and obstacle and not comparisons.headline:
        yield f"Cannot tell any two models apart, because of {obstacle}."
    yield from comparisons.caveats(contest.tested)
    if tied := [s.name for s, pair in against.items() if pair.testable and pair.verdict == "cannot tell"]:
        yield f"On test, {listed(tied)} cannot be told from the winner."
    if contest.ranked[0] is not winner:
        yield f"{contest.ranked[0].name} ranks higher, but was made elsewhere and cannot supply the forecast."
    if unranked := [setting.name for setting in contest.tested if setting not in contest.ranked]:
        yield f"Compared on test but not ranked, for lack of validation forecasts: {listed(unranked)}."


def _warnings(contest: Ranking, comparisons: Comparisons) -> Iterator[str]:
    yield from dict.fromkeys(text for setting in contest.settings for text in setting.messages("data_warnings"))
    if contest.metric != contest.task.metric:
        yield f"{metric_name(contest.task.metric)} is undefined on this data, so MAE ranks the models."
    against = comparisons.against_leader().items()
    if better := [s.name for s, pair in against if pair.verdict == "better" and not pair.headline]:
        yield (
            f"On test, {listed(better)} beat the choice made on validation by more than chance explains. "
            "The choice stands, since choosing on test would flatter its score."
        )
    if contest.leader:
        levels, held = contest.leader.runs[0].task.quantiles, contest.leader.score("test", "coverage")
        if math.isfinite(held) and held < (promised := levels[-1] - levels[0]) - _COVERAGE_SLACK:
            yield (
                f"The {promised:.0%} interval of {contest.leader.name} held only {percent(held)} of the test values: "
                "expect more surprises than it suggests."
            )
    if pretrained := [setting.name for setting in contest.settings if setting.runs[0].result.get("pretrained")]:
        yield (
            f"A pretrained model ({listed(pretrained)}) may have seen a public data set in its training, "
            "so only its score on private or recent data is clean."
        )
    doubted = [setting for setting in contest.settings if setting.messages("warnings")]
    for setting in doubted[:_MOST_MODEL_WARNINGS]:
        # Seeds repeat a warning with other figures, so one seed speaks for them.
        warned = [run for run in setting.runs if run.result["warnings"]]
        run = max(warned, key=lambda run: len(run.result["warnings"]))
        seeds = f" (seed {run.result['seed']}; {len(warned)} of {len(setting.runs)} seeds warn)"
        for text in run.result["warnings"]:
            yield f"{setting.name}: " * (not text.startswith(setting.name)) + text + seeds * (len(setting.runs) > 1)
    if rest := doubted[_MOST_MODEL_WARNINGS:]:
        yield f"{counted(len(rest), 'more setting')} left a warning in result.json: {listed(s.name for s in rest)}."
