"""A synthetic bus network on which the graph matters."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.graphs.graph import Graph
from forecastlab.data.panel import Panel, Source
from forecastlab.data.time.clock import Clock
from forecastlab.messages.data import SyntheticTransit
from forecastlab.support.settings import NonNegative

_LINE_STOPS = 12
_BRANCHING = 0.3
_SURGE_RATE, _SURGE_SIZE = 0.02, 30.0  # a stop and hour; passengers
_FADING_METRES = 6000.0


@dataclass(frozen=True)
class Transit(Source):
    """Hourly boardings with a daily and weekly rhythm, plus surges that move one stop downstream an hour.

    At a fork a surge divides by 1 / road distance, and it fades with the distance travelled.
    """

    seed: NonNegativeInt = 0
    stops: Annotated[int, Field(ge=2, le=200_000)] = 48
    days: Annotated[int, Field(ge=3, le=3650)] = 42
    propagation: Annotated[float, Field(ge=0, le=1)] = 1.0
    noise: NonNegative = 0.0

    def load(self) -> Panel:
        random = np.random.default_rng(self.seed)
        graph, coordinates = self._network(random)
        hours = np.arange(24 * self.days)
        rate = _rhythm(hours)[:, None] * random.lognormal(1.6, 0.4, self.stops) + self._surges(random, graph)
        counts = random.poisson(rate) + np.round(random.normal(0, 1, rate.shape) * self.noise)
        return Panel(
            target=np.maximum(counts, 0.0),
            ids=tuple(f"stop{index:02}" for index in range(self.stops)),
            clock=Clock("2024-01-01T00:00:00", "h"),
            graph=graph,
            coordinates=coordinates,
            target_name="boardings",
            notes=(SyntheticTransit(),),
        )

    def _network(self, random: np.random.Generator) -> tuple[Graph, np.ndarray]:
        coordinates, heading = np.zeros((self.stops, 2)), np.zeros(self.stops)
        edges, straight = [], random.uniform(200, 1200, self.stops)
        for stop in range(self.stops):
            along = stop % _LINE_STOPS
            if along == 0:
                coordinates[stop] = random.normal(0, 400 * np.sqrt(self.stops), 2)
                heading[stop] = random.uniform(0, 2 * np.pi)
                continue
            forks = along > 2 and random.random() < _BRANCHING
            before = stop - (int(random.integers(2, along + 1)) if forks else 1)
            heading[stop] = heading[before] + random.normal(0, 1.2 if forks else 0.25)
            step = straight[stop] * np.array([np.cos(heading[stop]), np.sin(heading[stop])])
            coordinates[stop] = coordinates[before] + step
            edges.append((before, stop))
        source, target = np.array(edges, np.int64).T
        road = straight[target] * random.uniform(1.05, 2.5, len(edges))
        return Graph(source.copy(), target.copy(), road, "distance"), coordinates

    def _surges(self, random: np.random.Generator, graph: Graph) -> np.ndarray:
        shape = (24 * self.days, self.stops)
        surges = (random.random(shape) < _SURGE_RATE) * random.gamma(4, _SURGE_SIZE / 4, shape)
        closeness = graph.affinity("road")
        carried = self.propagation * graph.transitions(closeness)[0] * np.exp(-1 / closeness / _FADING_METRES)
        for hour in range(1, shape[0]):
            surges[hour] += np.bincount(graph.target, carried * surges[hour - 1, graph.source], self.stops)
        return surges


def _rhythm(hours: np.ndarray) -> np.ndarray:
    """Two rush hours on weekdays and one broad afternoon at weekends; hour 0 is a Monday's midnight."""

    def peak(centre: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((hours % 24 - centre) / width) ** 2)

    weekday = 1.4 * peak(8, 1.6) + 1.2 * peak(17.5, 2) + 0.5 * peak(13, 3)
    return 0.08 + np.where(hours // 24 % 7 < 5, weekday, 0.8 * peak(14, 4))
