import pytest

from forecastlab.data.panel import Source
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.data.task_settings import TaskSettings
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.metrics import scores
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.support.settings import build
from forecastlab.support.targets import build_target


@pytest.fixture
def configured(settings):
    """The panel and the task that a command line gives."""

    def load(*overrides):
        config = settings("model=zero", *overrides)
        panel = build_target(Source, config["data"], "data").load()
        return panel, build(TaskSettings, config["task"], "task").resolve(panel)[0]

    return load


@pytest.fixture(scope="session")
def score():
    """A model's metrics on one split."""

    def scored(model, panel, task, split=SCORED_SPLITS[-1]):
        origins = task.origins(panel, split)
        forecast = Fitted.fit(model, panel, task, Context()).forecast(panel, origins)
        return scores(Backtest(panel, task).sums(split, origins, forecast))

    return scored
