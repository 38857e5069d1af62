"""Every decision about a study."""

from forecastlab.runs.decisions import StudyDecisions, TaskDecisions
from forecastlab.selection.across_tasks import across_tasks
from forecastlab.selection.collect import RankedStudy
from forecastlab.selection.comparisons import compare_candidates, compare_on
from forecastlab.selection.control import against_control
from forecastlab.selection.graphs import decide_graph_values
from forecastlab.selection.promotion import decide_promotions
from forecastlab.selection.scoring import score_last_forecast
from forecastlab.selection.search import scored_trials


def decide(study: RankedStudy) -> StudyDecisions:
    control, tasks = study.record.options.control, []
    for ranking in study.rankings:
        comparisons = compare_candidates(ranking)
        promotions, graph_values = decide_promotions(ranking, control), decide_graph_values(ranking, comparisons)
        trials = scored_trials(ranking, study.record.trials)
        tests = {ranking.metric: comparisons} | {name: compare_on(ranking, name) for name in ranking.further_metrics}
        ablation = {name: against_control(ranking, own, control) for name, own in tests.items()}
        tasks.append(TaskDecisions(ranking, comparisons, control, promotions, graph_values, trials, tests, ablation))
    across, last_forecast = across_tasks(study.rankings), score_last_forecast(study.headline, study.finished[1:])
    return StudyDecisions(tasks, study.left_out, study.record, study.delivered, across, last_forecast)
