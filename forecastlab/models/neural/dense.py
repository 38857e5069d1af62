"""A residual network that encodes the window once, and decodes each step beside that step's own inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from forecastlab.data.forecast import Forecast
from forecastlab.data.graphs.graph import Edges, Graph
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.covariates import scaled_covariates
from forecastlab.features.lags import ColumnLookup, RecentMeans
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.seasonal import joined_by_example, joined_by_step
from forecastlab.messages.base import to_stored
from forecastlab.messages.models import EdgeWeightsUnused, NoGraphForPlacebo
from forecastlab.models.base import Context, State
from forecastlab.models.neural.blocks import MOST_EMBEDDED
from forecastlab.models.neural.recurrent import Width
from forecastlab.models.neural.seasonal import SeasonalFeed, SeasonalNetwork
from forecastlab.models.training.contract import Batch, Feed, Shapes
from forecastlab.models.training.heads import TargetScale
from forecastlab.support.settings import LossName, Share

if TYPE_CHECKING:
    from tinygrad import Tensor

_WIDE_FROM = 3000  # training values, from which the default width is 128 and not 64
_DETAIL = 48  # the latest rows of the window, which are read one by one; earlier ones are pooled
_BLEND_CELLS, _BLEND_PENALTY = 100_000, 0.02
_MOST_PAST_INPUTS = 192
_STEP_WIDTH = 32


def pooling(lookback: int, detail: int) -> np.ndarray:
    """[row, bin]: the last `detail` rows stay apart, and the earlier ones are averaged in up to ten bins."""
    age, size = np.arange(lookback)[::-1], max(1, -(-(lookback - detail) // 10))
    member = np.where(age < detail, age, detail + (age - detail) // size)
    matrix = member[:, None] == np.arange(member.max() + 1)
    return (matrix / matrix.sum(axis=0)).astype(np.float32)


class _DenseFeed(SeasonalFeed):
    def __init__(self, panel: Panel, task: Task, state: State) -> None:
        super().__init__(panel, task, state)
        self._pooling = pooling(task.lookback, max(_DETAIL, min(task.horizon, 192)))
        past = scaled_covariates(panel, "past", state.arrays, panel.rows)
        rows = min(task.lookback, task.horizon + 6, max(1, _MOST_PAST_INPUTS // max(1, len(past))))
        self._past_rows, self._lags = ColumnLookup(past), np.arange(1, rows + 1)
        self._blend = state.arrays["blend"]
        self._neighbours = RecentMeans(self._neighbour_columns(panel, state), self.features.spans)

    def _neighbour_columns(self, panel: Panel, state: State) -> Columns:
        """Each series' own values, and its neighbours' values and residuals summed in each direction."""
        if "graph.source" not in state.arrays:
            return {}
        graph, shape = Graph.from_arrays(state.arrays), (panel.series, panel.series)
        forward, reverse = graph.transitions(graph.affinity("road"))
        started = panel.first_observed <= np.arange(panel.rows)[:, None]
        values, residuals = self.features.centred * started, self.features.residuals * started
        matrices = {
            "forward": sparse.csr_array((forward, (graph.source, graph.target)), shape),
            "reverse": sparse.csr_array((reverse, (graph.target, graph.source)), shape),
        }
        columns = {"own": values}
        for way, matrix in matrices.items():
            columns |= {f"{way}.values": values @ matrix, f"{way}.residuals": residuals @ matrix}
        return columns

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        batch = self.features.read(origins, series)
        past = self._past_rows.at(origins[:, None] - self._lags, series).values.reshape(len(origins), -1)
        window = np.hstack([batch.window @ self._pooling, past])
        start = np.einsum("ehk,hk->eh", batch.estimates, self._blend)
        summary = {"window": window} | batch.summary | {"neighbours": self._neighbours(origins, series).values}
        return {
            "window": window,
            "summary": joined_by_example(summary),
            "steps": joined_by_step(batch.steps),
            "series": series,
            "start": batch.centre + batch.scale * start,
            "centre": batch.centre,
            "scale": batch.scale,
        }

    def targets(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        return (self.features.targets(origins, series) - inputs["start"]) / inputs["scale"]

    def target_scale(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> TargetScale:
        features = self.features
        return TargetScale(
            features.in_own_units(inputs["start"], series), inputs["scale"] * features.spread[series, None]
        )

    def finish(self, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> Forecast:
        values = self.features.in_own_units(outputs * inputs["scale"][..., None] + inputs["start"][..., None], series)
        return replace(self.point_forecast(values[..., 0]), quantiles=values[..., 1:])


def _fit_blend(feed: SeasonalFeed, panel: Panel, task: Task) -> np.ndarray:
    """[step, estimate]: the least-squares blend that the network corrects. Steps 2-3, 4-7, ... share their weights."""
    origins, series = task.pairs(panel, "train")
    count = int(np.clip(_BLEND_CELLS // task.horizon, 64, 20_000))
    kept = np.random.default_rng(0).permutation(len(origins))[:count]
    origins, series = origins[kept], series[kept]
    batch = feed.features.read(origins, series)
    target = (feed.features.targets(origins, series) - batch.centre) / batch.scale
    weight = feed.weights(origins, series, {"centre": batch.centre, "scale": batch.scale}) * ~np.isnan(target)
    weighted = (batch.estimates * weight[..., None]).transpose(1, 2, 0).astype(np.float64)
    gram, cross = weighted @ batch.estimates.swapaxes(0, 1), weighted @ np.nan_to_num(target).T[..., None]
    band = np.log2(np.arange(task.horizon) + 1).astype(int)
    first_steps = 2 ** np.unique(band) - 1
    by_band = NormalEquations(np.add.reduceat(gram, first_steps), np.add.reduceat(cross, first_steps))
    return by_band.solve(_BLEND_PENALTY * by_band.mean_square[:, None] + 1e-12)[band, :, 0].astype(np.float32)


@dataclass(frozen=True)
class Dense(SeasonalNetwork):
    traits = replace(SeasonalNetwork.traits, own_quantiles=True)
    rate, cells_per_batch, largest_batch, most_steps = 0.003, 1536, 128, 350
    hidden: Width | None = None
    dropout: Share = 0.3
    edges: Edges = "real"

    def check(self, panel: Panel, task: Task) -> None:
        super().check(panel, task)
        if panel.graph is None and self.edges in ("reversed", "shuffled"):
            raise Unsuitable(NoGraphForPlacebo(self.edges))

    def completed(self, state: State, panel: Panel, task: Task, context: Context) -> State:
        graph = panel.graph
        arrays = {"blend": _fit_blend(SeasonalFeed(panel, task, state), panel, task)}
        notes = []
        if graph is not None:
            if unexplained := graph.weight is not None and graph.meaning is None:
                notes.append(to_stored(EdgeWeightsUnused()))
            affinity = graph.affinity("unit" if unexplained else "road")
            arrays |= graph.rewired(self.edges, affinity, context.seed).to_arrays()
        return State(state.arrays | arrays, state.facts | {"notes": notes})

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _DenseFeed(panel, task, state)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.stepwise import ResidualNetwork

        embedded = panel.series if 1 < panel.series <= MOST_EMBEDDED and "blocks" not in state.facts else 0
        hidden = self.filled_in(state)["hidden"]
        head = self.head(state.facts.get("recipe", {}).get("loss"))
        levels, parameters = len(task.quantiles), head.parameters if head else 0
        return ResidualNetwork(shapes, hidden, _STEP_WIDTH, embedded, levels, self.dropout, random, parameters)

    def filled_in(self, state: State) -> dict[str, int]:
        return {"hidden": self.hidden or (128 if state.facts["layout"]["values"] >= _WIDE_FROM else 64)}

    def loss(self, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        from forecastlab.nn.networks.stepwise import point_and_pinball

        return point_and_pinball(outputs, batch["target"], task.quantiles, task.wants_mean)

    def named_loss(self, name: LossName | None, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        """But for a distribution's, it is the point forecast's. The quantiles keep their pinball loss."""
        from forecastlab.nn.losses import pinball

        if self.head(name):
            return super().named_loss(name, outputs, batch, task)
        point = super().named_loss(name, outputs[..., 0], batch, task)
        return point + pinball(outputs[..., 1:], batch["target"], task.quantiles) if task.quantiles else point
