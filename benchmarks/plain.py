"""Networks in plain tinygrad beside eager PyTorch, on one core: equal losses, time per step, and a whole fit.

FORECASTLAB_DATA=DIR python benchmarks/plain.py PEER_PYTHON [losses] [steps] [fits]
DIR holds ETTh1.csv, los_speed.csv and los_adj.csv. The networks are in plain_networks.py.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from stepping import median_seconds, training
from timing import ONE_THREAD, timed

HERE, DATA = Path(__file__).resolve().parent, Path(os.environ["FORECASTLAB_DATA"]).resolve()
ETT = ("data=ett", "trainer.batch_size=64")
LOS_ANGELES = (
    *f"data=table data.path={DATA}/los_speed.csv data.edges={DATA}/los_adj.csv data.edge_weight=affinity".split(),
    *("data.layout=wide", "data.freq=5min", "task.lookback=12", "task.horizon=12", "trainer.batch_size=16"),
)
TASKS = {"PlainPatch": ETT, "PlainWaveNet": LOS_ANGELES, "PlainTcn": ETT, "PlainFolded": ETT, "PlainNorm": ETT}
EPOCHS, STEPS, ROUNDS = 10, 60, 3


def stepping(name):
    return training(*TASKS[name], "device.threads=1", target=f"plain_networks.{name}")


def in_pytorch(peer, mode, name, plan, weights):
    """What plain_torch.py gives in this mode, and the seconds that its process took."""
    task = plan.task
    sizes = [task.lookback, task.horizon, plan.context.trainer.batch_size, task.train_end, task.validation_end]
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case.npz")
        np.savez(case, target=plan.panel.target[: task.test_end], sizes=[*sizes, EPOCHS * STEPS], **weights)
        timing = timed([peer, HERE / "plain_torch.py", mode, name, case], capture="stdout")
    return json.loads(timing.output), timing.seconds


def losses(peer):
    for name in TASKS:
        with stepping(name) as (plan, weights, step):
            ours = np.array([step() for _ in range(20)])
            forecasts = step.forecast(np.array([plan.task.train_end]))[0]  # [step, series]
        rows = plan.task.training_rows(plan.panel)
        scaled = ((forecasts - rows.mean(0)) / rows.std(0)).T
        for mode, bits in (("losses", 32), ("losses64", 64)):
            theirs, _ = in_pytorch(peer, mode, name, plan, weights)
            gaps = abs(ours / theirs["losses"] - 1).max(), scaled - np.reshape(theirs["forecasts"], scaled.shape)
            relative = np.linalg.norm(gaps[1]) / np.linalg.norm(scaled)
            print(
                f"{name}, PyTorch in {bits} bits: the first 20 losses differ by at most {gaps[0]:.1e}, relative; "
                f"the scaled forecasts after them by at most {abs(gaps[1]).max():.1e}, and {relative:.1e} in norm",
                flush=True,
            )


def steps(peer):
    """The two take turns, since the machine's speed drifts."""
    for name in TASKS:
        with stepping(name) as (plan, weights, step):
            rounds = [
                (median_seconds(step, 40), in_pytorch(peer, "step", name, plan, weights)[0]) for _ in range(ROUNDS)
            ]
        ours, theirs = np.median(rounds, axis=0)
        print(f"{name}: {1e3 * ours:.1f} ms, PyTorch {1e3 * theirs:.1f} ms, {theirs / ours:.1f} times", flush=True)


def whole_run(name, folder, cache, *overrides):
    """Seconds from the start of the process to its end, with the backtest, its intervals and the files."""
    (folder / "conf/model").mkdir(parents=True, exist_ok=True)
    (folder / "conf/model/own.yaml").write_text(f"_target_: plain_networks.{name}\nname: own\n")
    command = [
        sys.executable,
        "-m",
        "forecastlab",
        "--config-dir",
        folder / "conf",
        "model=own",
        *TASKS[name],
        *overrides,
    ]
    env = os.environ | {"PYTHONPATH": str(HERE), "CACHEDB": str(cache)}
    return timed([*command, "force=true", f"out={folder}/study"], env=env, capture="both").seconds


def fits(peer):
    schedule = [f"trainer.epochs={EPOCHS}", f"trainer.steps_per_epoch={STEPS}", f"trainer.validate_every={EPOCHS}"]
    for name in TASKS:
        with stepping(name) as (plan, weights, _), tempfile.TemporaryDirectory() as folder:
            place = (name, Path(folder), Path(folder, "kernels.db"))
            cold, warm = (whole_run(*place, "trainer.epochs=1", "trainer.steps_per_epoch=1") for _ in range(2))
            ours, started = whole_run(*place, *schedule), time.time()
            result, theirs = in_pytorch(peer, "fit", name, plan, weights)
        print(
            f"{name}: {ours:.1f} s, and {cold - warm:.1f} s more with nothing compiled; "
            f"PyTorch {theirs:.1f} s, of which {result['trained'] - started:.1f} s up to its last step",
            flush=True,
        )


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(ONE_THREAD)
    parts = {"losses": losses, "steps": steps, "fits": fits}
    for part in sys.argv[2:] or parts:
        parts[part](sys.argv[1])
