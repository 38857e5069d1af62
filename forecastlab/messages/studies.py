"""What is said of a study's runs and comparisons, and of a forecast from newer data."""

from forecastlab.messages.base import Message, Names, Reason

# Why a run has no result, or does not count.


class ModelExited(Reason):
    words = "The model called sys.exit."


class WorkerKilled(Reason):
    words = "Its worker was killed, most often for lack of memory."
    advice = "Lower jobs, or give the machine more memory."


class JobVanished(Reason):
    folder: str
    words = "Its job ended without a result, most often for lack of memory or time."
    advice = "Its output is in {folder}."


class CodeChanged(Reason):
    words = "The code or a model's file changed after the sweep began, or differs on this machine."


class NoTimeLeft(Reason):
    words = "Too little of study.time_limit was left for it."


class ClearlyLosing(Reason):
    leader: str
    behind: float  # as a share of the leader's error
    words = "It gets no more seeds, since its first one's validation error is {behind:.0%} above that of {leader}."


class OneSeedOnManySeries(Reason):
    words = "On this many series it gets one seed, since more would add little but time and disk."


class OneSeedAtLongSteps(Reason):
    words = "It gets no more seeds, which add little at steps of a day or more. study.every_seed=true runs them."


class Superseded(Reason):
    newer: str
    words = "{newer} is newer."


class OtherCode(Reason):
    words = "It was made with other code than the newest runs, and is not averaged with them."


class CommandUnfinished(Reason):
    words = "It is newer than the last command that finished in this folder."
    advice = "Run its own command again."


class EnsembleFailed(Reason):
    problem: str
    fix: str
    words = "ensemble: {problem}"
    advice = "{fix}"


# Why two models cannot be compared. Each is a phrase that follows "because of".


class TooFewOrigins(Message):
    origins: int
    needed: int
    overlapping: bool  # the horizon raised the number that is needed

    def __str__(self) -> str:
        text = f"too few test origins: {self.origins}, where a test needs {self.needed}"
        return f"{text} at this horizon" if self.overlapping else text


class MetricUndefined(Message):
    words = "too few cells where the metric is defined"


# Warnings about the choice of a winner.


class MetricFavoursZero(Message):
    metric: str
    model: str  # `zero`, or the winner whose forecast is almost all zeros
    delivered: bool  # the winner's forecast is almost all zeros; otherwise `model` only scores as well

    def __str__(self) -> str:
        sign = f"forecasting nothing at all ({self.model}) scores best, or within 1% of the best, on validation"
        if self.delivered:
            sign = f"the forecast of the winner, {self.model}, is all or almost all zeros, while the recent data is not"
        return (
            f"task.metric={self.metric} favours an all-zero forecast on sparse data such as this: {sign}. "
            "To tell models apart, rank by task.metric=rmse for expected totals, or by task.metric=pinball for stock."
        )


class StudyUnfinished(Reason):
    words = "The study is unfinished: no command has completed it, so it has no winner and no forecast."
    advice = "Run its command again, which resumes it."


class ComparisonStands(Message):
    winner: str
    words = "The study still delivers {winner}, the winner of its comparison. To use this run, name its own folder."


class NoTimeToRefit(Message):
    models: Names
    words = "study.time_limit left no time to refit {models}; the backtest's fit forecasts from the latest rows."


# Why reversed edges are no placebo.


class GraphSymmetric(Message):
    words = "Reversed edges are left out as a placebo, because the graph is symmetric."


class DiffusesBothWays(Message):
    model: str
    words = "Reversed edges are left out as a placebo, because {model} diffuses both ways."


# Warnings about a forecast from newer data.


class RunNotRanked(Message):
    folder: str
    winner: str
    words = (
        "The run in {folder} is damaged or of a newer format, and may have been the winner. "
        "Without it, {winner} wins and gives the forecast."
    )


class ChosenAfterFailures(Message):
    winner: str
    models: Names
    words = "{winner} was chosen without {models}, which failed. Mend that, and run the study's command again."


class CodeEditedSinceFit(Message):
    modules: Names
    words = "Your code in {modules} has changed since the fit, whose scores are of the old code. Fit it again."


class NewSeries(Message):
    series: Names
    models: Names
    words = "{series.count:,} series ({series}) are new, and are forecast by {models}, with no backtest."


class EndedInNewerData(Message):
    series: Names
    words = "{series.count:,} series ({series}) have ended, and are not forecast."


class AbsentFromNewerData(Message):
    series: Names
    words = "{series.count:,} series ({series}) are not in the newer data, and are not forecast."


class NoKnownSeries(Message):
    words = "The newer data holds none of the model's series. Check data.id and data.target."


class NewerDataEndsEarlier(Message):
    end: str
    models_end: str
    words = (
        "The newer data ends at {end}, before the model's own data does, at {models_end}. "
        "The model has seen some of what it now forecasts."
    )


class NewerDataShort(Message):
    rows: int
    lookback: int
    words = "The newer data has {rows} rows, and the model reads up to {lookback}."


# Warnings about the user's files.


class FilesNotMoved(Message):
    folder: str
    error: str
    words = "Some of your files are still in {folder}, since they could not be moved to the new run: {error}."


class EditedFileKept(Message):
    path: str
    kept: str
    words = "{path} was changed after forecastlab wrote it. That version is kept as {kept}."
