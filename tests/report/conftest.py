import os
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from forecastlab.cli.config import Composer
from forecastlab.core.conclusion import conclude_single
from forecastlab.core.run import make_run
from forecastlab.data.forecast import Forecast
from forecastlab.data.graphs.graph import Graph
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Forecaster, Model, State
from forecastlab.runs.folder_store import FolderStore
from tests.helpers import report_tables, spec_of

BASE = Composer().settings(["model=persistence", "task.horizon=3"])
BASELINES = {name: Composer().settings([f"model={name}"])["model"] for name in ("persistence", "train_mean", "zero")}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def rhythm(rows):
    return 20 + 5 * np.sin(2 * np.pi * np.asarray(rows) / 24)


@dataclass(frozen=True)
class Toy(Model):
    """Stands for a network: it knows the rhythm, and misses it by `miss`, by `later` on test, and by its seed."""

    miss: float = 0.0
    later: float = 0.0
    hidden: int = 4
    edges: str = "real"
    placebo_miss: float = 0.0
    affinity: str = "unit"
    fails: bool = False

    def fit(self, panel, task, context):
        if self.fails:
            raise ZeroDivisionError("planted <b>fault</b>")
        miss = self.miss + 0.02 * context.seed + self.placebo_miss * (self.edges != "real")
        return self.load(State(facts={"miss": miss}), panel, task, context)

    def load(self, state, panel, task, context):
        return ToyForecaster(self, state, task)


class ToyForecaster(Forecaster):
    def __init__(self, model, state, task):
        self.model, self.state, self.task, self.parameters = model, state, task, 100 * model.hidden
        self.curve = tuple(
            {"epoch": epoch, "train_loss": 1 / epoch, "validation": 1 + state.facts["miss"] + 1 / epoch**2}
            for epoch in (1, 2, 3, 4)
        )

    def forecast(self, panel, origins):
        rows = origins[:, None] + np.arange(self.task.horizon)
        mean = rhythm(rows) + self.state.facts["miss"] + self.model.later * (rows >= self.task.validation_end)
        return Forecast(np.repeat(mean[..., None], panel.series, axis=2))


class Lab:
    """Makes real runs in one study folder."""

    def __init__(self, folder):
        self.folder, self.store = folder, FolderStore(folder)

    @staticmethod
    def panel(ids=("a", "b", "c"), rows=600, noise=1.0, **more):
        target = rhythm(np.arange(rows))[:, None] + noise * np.random.default_rng(0).normal(size=(rows, len(ids)))
        return Panel(target, tuple(ids), **{"clock": Clock("2024-01-01", "h"), "target_name": "riders"} | more)

    @classmethod
    def network(cls, ids=("a", "b", "c"), **more):
        graph = Graph(np.array([0, 0, 1]), np.array([1, 2, 2]), np.array([1.0, 3.0, 3.0]), "distance")
        places = np.random.default_rng(0).random((len(ids), 2))
        return cls.panel(ids, **{"graph": graph, "coordinates": places} | more)

    def run(self, name, seeds=(0,), panel=None, task=None, data=None, **options):
        """A baseline, or a Toy of that name."""
        settings = BASE | {"task": BASE["task"] | (task or {}), "data": {"name": "rhythm"} | (data or {})}
        model = BASELINES.get(name) or {"_target_": "toys.Toy", "name": name} | options
        toy, runs = None if name in BASELINES else Toy(**options), []
        for seed in seeds:
            spec = spec_of(settings | {"model": model, "seed": seed}, panel or self.panel(), self.store, toy)
            spec = replace(spec, options=replace(spec.options, command=f"python -m forecastlab model={name}"))
            runs.append(make_run(spec))
            if runs[-1].finished:
                conclude_single(spec, runs[-1])
        return runs

    def report(self):
        return report_tables(self.folder)


@pytest.fixture(scope="session")
def new_lab(tmp_path_factory):
    return lambda: Lab(tmp_path_factory.mktemp("study"))


@pytest.fixture
def lab(new_lab):
    return new_lab()


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("FORECASTLAB_NEEDS_BROWSER") else pytest.skip)("Chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def opened(browser):
    """Opens a page, and fails the test on any console message, dialog or request."""
    faults, contexts = [], []

    def open_page(file, width=1280, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page, address = contexts[-1].new_page(), file.as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.on("request", lambda asked: asked.url.startswith((address, "blob:", "data:")) or faults.append(asked.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
