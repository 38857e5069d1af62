"""attentive_cross beside base-attentive 2.2.0 on TensorFlow, on one core: a training step, and a whole fit.

python benchmarks/attention_speed.py PEER_PYTHON [EPOCHS]
Each fit is a new process, from its start to its test score, and ours begins with no kernel compiled.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from stepping import median_seconds, training

CROSS = ("data=energy_published", "model=attentive_cross", "device.threads=1")


def measured(command, **variables):
    """A process's output, seconds, CPU seconds and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return output, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def save_windows(plan, path):
    feed = plan.model.feed(plan.panel, plan.task, plan.model.prepare(plan.panel, plan.task, plan.context))
    arrays = {}
    for split, pairs in plan.panel.examples.items():
        windows = feed.inputs(*pairs.T) | {"target": feed.windows.targets(*pairs.T)[..., None]}
        arrays |= {f"{split}_{name}": values for name, values in windows.items()}
    np.savez(path, **arrays)


def main(peer, epochs="10"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        protocol = [f"trainer.epochs={epochs}", "trainer.patience=0", f"out={folder}/study"]
        _, *ours = measured([sys.executable, "-m", "forecastlab", *CROSS, *protocol], CACHEDB=f"{folder}/cold.db")
        result = json.loads(next(Path(folder).glob("study/*/result.json")).read_text())
        with training(*CROSS) as (plan, _, step):
            our_step = median_seconds(step, 30)
        save_windows(plan, f"{folder}/windows.npz")
        script = Path(__file__).with_name("base_attentive_reference.py")
        output, *theirs = measured([peer, "-W", "ignore", script, f"{folder}/windows.npz", epochs])
    reference = json.loads(output.splitlines()[-1])
    theirs[:2] = np.subtract(theirs[:2], reference["after_fit"])

    print(f"trainable parameters: {result['parameters']:,}, base-attentive {reference['parameters']:,}")
    print(f"validation RMSE: {result['metrics']['validation']['rmse']:.4f}, base-attentive {reference['rmse']:.4f}")
    rows = {
        "training step, ms": (1e3 * our_step, 1e3 * reference["step"]),
        f"whole fit of {epochs} epochs, s": (ours[0], theirs[0]),
        "the same in CPU time, s": (ours[1], theirs[1]),
        "peak memory, MB": (ours[2], theirs[2]),
    }
    for name, (own, other) in rows.items():
        print(f"{name}: {own:.1f}, base-attentive {other:.1f}, a ratio of {other / own:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
