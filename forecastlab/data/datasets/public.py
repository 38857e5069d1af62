"""Public data sets, each pinned by its checksum."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecastlab.data.datasets.download import public_file
from forecastlab.data.datasets.pygt import Pygt
from forecastlab.data.panel import Panel, Source
from forecastlab.data.time.clock import Clock
from forecastlab.messages.data import EttCredit, M4Credit, MontevideoCredit

_GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Montevideo(Source):
    def load(self) -> Panel:
        path = public_file(
            "montevideo_bus.json",
            f"{_GITHUB}/benedekrozemberczki/pytorch_geometric_temporal/fe555bc30ee197755c4b58a89407033a5f383415"
            "/dataset/montevideo_bus.json",
            "37d9c6286d474077b5c05173c1570c4da42c387013116daa8862c7a6cab86a75",
        )
        # The file has no timestamps. It covers October 2020, and its weekend dips put row 0 at the month's start.
        panel = Pygt(str(path), start="2020-10-01", freq="h", edge_weight="distance").load()
        panel = replace(panel, bounds=(0, None))  # the study's models must learn the empty night hours themselves
        return replace(panel, target_name="boardings", notes=(MontevideoCredit(), *panel.notes))


@dataclass(frozen=True)
class Ett(Source):
    def load(self) -> Panel:
        path = public_file(
            "ETTh1.csv",
            f"{_GITHUB}/zhouhaoyi/ETDataset/main/ETT-small/ETTh1.csv",
            "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
        )
        table = pd.read_csv(path, index_col="date")
        return Panel(
            np.ascontiguousarray(table.to_numpy(np.float64)),
            tuple(table.columns),
            Clock(pd.Timestamp(table.index[0]).isoformat(), "h"),
            notes=(EttCredit(),),
        )


@dataclass(frozen=True)
class M4Hourly(Source):
    """The competition's training and test values joined, with the series aligned at their ends."""

    def load(self) -> Panel:
        train, test = (
            pd.read_csv(public_file(name, f"{_GITHUB}/Mcompetitions/M4-methods/master/Dataset/{folder}/{name}", sha256))
            for folder, name, sha256 in (
                ("Train", "Hourly-train.csv", "ea59b7783573c49077a835ab6465c7d66f1474783360f310988a9a737fbca62f"),
                ("Test", "Hourly-test.csv", "71a57fccb15e534d973626ada4fb87febf789e9317715b7cc6dd3b5f90db6f42"),
            )
        )
        history, held_out = (table.iloc[:, 1:].to_numpy(np.float64).T for table in (train, test))
        padding = np.isnan(history).sum(axis=0)
        rotated = (np.arange(len(history))[:, None] - padding) % len(history)
        return Panel(
            np.ascontiguousarray(np.vstack([np.take_along_axis(history, rotated, axis=0), held_out])),
            tuple(train.iloc[:, 0]),
            Clock(freq="h", offsets=-padding),
            notes=(M4Credit(),),
        )
