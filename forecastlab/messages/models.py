"""What is said of a model: why it is skipped, and its notes and warnings."""

from forecastlab.messages.base import Message, Names, Reason

# Why a model does not suit the data.


class NoTrainingExample(Reason):
    rows: int
    horizon: int
    words = "The {rows} training rows hold no example with a horizon of {horizon}."
    advice = "Lower task.horizon, or use a baseline or a pretrained model."


class NoTrainingTarget(Reason):
    words = "The training rows hold no observed target."
    advice = "Raise task.train_end, or use a baseline."


class TooFewValues(Reason):
    values: int
    needed: int
    words = "{values} training values are too few for a network, which wants {needed}."


class TooFewValuesForTrees(Reason):
    values: int
    needed: int
    words = "{values} training values are too few for trees, which want {needed}."


class TooFewValuesUntested(Reason):
    values: int
    needed: int
    words = "{values} values are too few to trust it without a backtest, for which it wants {needed}."


class NotFewLongSeries(Reason):
    rows: int
    regressions: int
    words = "It is for a few long series: {rows} training rows or more, and series x horizon up to {regressions:,}."


class OutOfTime(Reason):
    words = "It was stopped, to keep to study.time_limit."


class NoOpenMp(Reason):
    error: str
    words = "LightGBM's system library is absent: {error}"
    advice = "Install OpenMP: `apt install libgomp1` on Debian or Ubuntu, or `brew install libomp` on a Mac."


class PeriodNotInRows(Reason):
    period: str
    words = "The data's frequency does not divide a {period}."
    advice = "Set model.season in rows."


class NoSeason(Reason):
    words = "The data has no known season."
    advice = "Set data.freq or task.season."


class SeasonRunAlready(Reason):
    period: str
    words = "A {period} is the task's own season, which is run already."


class NoDayTypes(Reason):
    words = "daytype_mean needs dated rows that are less than a week apart."
    advice = "Set data.start and data.freq, or use model=seasonal_mean."


class TooManyZeros(Reason):
    words = "Most values are zero, and it assumes errors of a smooth distribution."


class TooFewZeros(Reason):
    words = "No series is often zero."


class TooManyInputsForRidge(Reason):
    inputs: int
    limit: int
    words = "A window holds {inputs:,} inputs, and ridge takes at most {limit:,}."
    advice = "Lower task.lookback or task.horizon, or use fewer covariates."


class WindowTooLongForLinear(Reason):
    limit: int
    words = "linear takes windows of at most {limit} rows."
    advice = "Lower task.lookback."


class NoGraph(Reason):
    words = "This model needs a graph, and the data has none."
    advice = "Set data.edges, or use model=lstm."


class TooManySeriesForLearntGraph(Reason):
    series: int
    limit: int
    words = "A learnt graph links every pair of the {series:,} series, and the limit is {limit:,} series."
    advice = "Set model.adaptive=false."


class NoGraphForPlacebo(Reason):
    edges: str
    words = "model.edges={edges} needs a graph, and the data has none."
    advice = "Set data.edges."


class NoForecastTable(Reason):
    words = "There is no table of forecasts to score."
    advice = "Set model.path and model.column."


class NoBacktestForTable(Reason):
    words = "The data is too short for a backtest to score the table on."
    advice = "Lower task.horizon."


class NoCheckpointInFolder(Reason):
    folder: str
    words = "{folder} is not a folder that holds config.json and model.safetensors."
    advice = "Set model.checkpoint to such a folder, or to a model's name on the Hugging Face Hub."


class CheckpointNotDownloaded(Reason):
    checkpoint: str
    error: str
    command: str
    words = "{checkpoint} is not on this machine and could not be downloaded ({error})."
    advice = (
        "Run `{command}` when online, or set model.checkpoint to a folder with its config.json and model.safetensors."
    )


class HubBusy(Reason):
    checkpoint: str
    status: int
    attempts: int
    words = "{checkpoint} was not downloaded in {attempts} attempts: the Hugging Face Hub is busy (HTTP {status})."
    advice = "Try again later, or set model.checkpoint to a folder with its config.json and model.safetensors."


class TooManyTokens(Reason):
    covariates: int
    tokens: int
    limit: int
    words = "With {covariates} covariates a window has {tokens:,} tokens; the limit is {limit:,}."
    advice = "Lower model.context, or name fewer columns in data.past and data.future."


# Notes on a fit.


class ShorterThanSeason(Message):
    series: Names
    words = (
        "{series.count:,} series ({series}) have under a season of training values: "
        "a phase not yet seen gets the last value."
    )


class SeriesNotFitted(Message):
    series: Names
    words = "{series.count:,} series ({series}) could not be fitted, and get the seasonal_naive forecast."


class SeriesEnded(Message):
    series: Names
    words = "{series.count:,} series ({series}) have ended, and are not in forecast.csv."


class WindowsSampled(Message):
    used: int
    windows: int
    words = "ridge was fitted on a random {used:,} of the {windows:,} training windows."


class EdgeWeightsUnused(Message):
    words = "dense weights all edges alike. Set data.edge_weight=distance or affinity to use theirs."


class EnsembleWeights(Message):
    weights: dict[str, float]  # by member, averaged over the steps

    def __str__(self) -> str:
        heaviest_first = sorted(((weight, name) for name, weight in self.weights.items()), reverse=True)
        return f"Weights: {', '.join(f'{name} {weight:.2f}' for weight, name in heaviest_first)}."


class EnsembleUnweighted(Message):
    """Only runs of format 2 hold it."""

    words = "Too few validation origins to fit weights: the best members count equally."


class TestPeriodOnly(Message):
    words = "The table covers only the test period: it is compared, but not ranked."


class HistoryLimited(Message):
    checkpoint: str
    rows: int
    words = "{checkpoint} reads at most {rows} rows of history."


class ForecastsFedBack(Message):
    step: int
    words = "Beyond step {step}, the model reads its own forecasts as history."


class QuantilesExtrapolated(Message):
    lowest: float
    highest: float
    words = "Quantiles outside {lowest} to {highest} are extrapolated with normal tails."


# Warnings about a fit.


class LongRunAhead(Message):
    checkpoint: str
    minutes: float
    forecasts: int
    stride: int
    words = (
        "{checkpoint} will take roughly {minutes:,.0f} minutes of one core for {forecasts:,} forecasts. "
        "Set task.stride={stride} to score every model on fewer origins, or lower model.context."
    )


class TrainingCutShort(Message):
    epochs: int
    planned: int
    words = "Training stopped after {epochs} of {planned} epochs, to keep to study.time_limit."


class NeverImproved(Message):
    words = "Training never improved the validation score, so the initial weights are kept."


class LosesToPersistence(Message):
    model: str
    score: float
    persistence: float
    words = "{model} loses to persistence on validation: {score:.4g} against {persistence:.4g}."
