"""The recurrent networks beside PyTorch, on one core: equal losses, time per step, and the whole study.

FORECASTLAB_DATA=DIR python benchmarks/recurrent.py PEER_PYTHON [losses] [steps] [study]
DIR holds montevideo_bus.json, los_speed.csv and los_adj.csv.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from stepping import median_seconds, training
from timing import ONE_THREAD, timed

MONTEVIDEO = ("data=montevideo", "device.threads=1")
ROUNDS = 3  # the two take turns, since the machine's speed drifts
DIFFUSION, LSTM = (*MONTEVIDEO, "model=diffusion_road"), (*MONTEVIDEO, "model=lstm")


def los_angeles():
    data = Path(os.environ["FORECASTLAB_DATA"])
    table = f"data=table data.path={data}/los_speed.csv data.edges={data}/los_adj.csv data.edge_weight=affinity"
    protocol = "model.calendar=false task.lookback=24 task.horizon=1 trainer.batch_size=32"
    return (*table.split(), *protocol.split(), "data.layout=wide", "data.freq=5min", "device.threads=1")


def in_pytorch(peer, mode, plan, weights):
    """What torch_reference.py gives in this mode, and the seconds that its process took."""
    graph = plan.panel.graph
    edges = {"source": graph.source, "target": graph.target, "affinity": graph.affinity("road")}
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case.npz")
        np.savez(case, counts=plan.panel.target, **weights, **({} if plan.model_name == "lstm" else edges))
        command = [peer, "-W", "ignore", Path(__file__).with_name("torch_reference.py"), mode, case]
        timing = timed(command, capture="stdout")
    return json.loads(timing.output), timing.seconds


def losses(peer):
    for overrides in (DIFFUSION, LSTM):
        with training(*overrides) as (plan, weights, step):
            ours = np.array([step() for _ in range(20)])
        theirs, _ = in_pytorch(peer, "losses", plan, weights)
        gap = abs(ours / theirs - 1).max()
        print(f"{plan.model_name}: the first 20 losses differ by at most {gap:.1e}, relative")


def steps(peer):
    cases = {
        "diffusion, width 4": DIFFUSION,
        "diffusion, width 32": (*DIFFUSION, "model.hidden=32"),
        "diffusion, Los Angeles, width 64": (*los_angeles(), "model.hidden=64"),
        "LSTM, width 4": LSTM,
    }
    for name, overrides in cases.items():
        with training(*overrides) as (plan, weights, step):
            rounds = [(median_seconds(step), in_pytorch(peer, "step", plan, weights)[0]) for _ in range(ROUNDS)]
        ours, theirs = np.median(rounds, axis=0)
        print(f"{name}: {1e3 * ours:.1f} ms, PyTorch {1e3 * theirs:.0f} ms, {theirs / ours:.1f} times", flush=True)


def study(peer):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "forecastlab", "sweep=montevideo", f"out={folder}/study"]
        ours = timed(command, env=os.environ | {"CACHEDB": f"{folder}/cold.db"})
    with training(*DIFFUSION) as (plan, weights, _):
        rmse, theirs = in_pytorch(peer, "fit", plan, weights)
    ratio = ours.seconds / theirs
    print(f"sweep=montevideo, nothing compiled yet: {ours.seconds:.0f} s, {ours.megabytes:.0f} MB")
    print(f"one PyTorch diffusion fit: {theirs:.0f} s, test RMSE {rmse:.4f}; the sweep takes {ratio:.2f} of it")


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(ONE_THREAD)
    parts = {"losses": losses, "steps": steps, "study": study}
    for part in sys.argv[2:] or parts:
        parts[part](sys.argv[1])
