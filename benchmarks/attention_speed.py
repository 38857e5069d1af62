"""attentive_cross beside base-attentive 2.2.0 on TensorFlow, on one core: a training step, and a whole fit.

python benchmarks/attention_speed.py PEER_PYTHON [EPOCHS]
Each fit is a new process, from its start to its test score, and ours begins with no kernel compiled.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from stepping import median_seconds, training
from timing import ONE_THREAD, timed

CROSS = ("data=energy_published", "model=attentive_cross", "device.threads=1")


def save_windows(plan, path):
    feed = plan.model.feed(plan.panel, plan.task, plan.model.prepare(plan.panel, plan.task, plan.context))
    arrays = {}
    for split, pairs in plan.panel.examples.items():
        windows = feed.inputs(*pairs.T) | {"target": feed.windows.targets(*pairs.T)[..., None]}
        arrays |= {f"{split}_{name}": values for name, values in windows.items()}
    np.savez(path, **arrays)


def main(peer, epochs="10"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as folder:
        protocol = [f"trainer.epochs={epochs}", "trainer.patience=0", f"out={folder}/study"]
        empty_cache = os.environ | {"CACHEDB": f"{folder}/cold.db"}
        ours = timed([sys.executable, "-m", "forecastlab", *CROSS, *protocol], env=empty_cache)
        result = json.loads(next(Path(folder).glob("study/*/result.json")).read_text())
        with training(*CROSS) as (plan, _, step):
            our_step = median_seconds(step, 30)
        save_windows(plan, f"{folder}/windows.npz")
        script = Path(__file__).with_name("base_attentive_reference.py")
        theirs = timed([peer, "-W", "ignore", script, f"{folder}/windows.npz", epochs], capture="stdout")
    reference = json.loads(theirs.output.splitlines()[-1])
    # The peer goes on to time single steps, which is no part of its fit.
    extra_seconds, extra_cpu_seconds = reference["after_fit"]

    print(f"trainable parameters: {result['parameters']:,}, base-attentive {reference['parameters']:,}")
    print(f"validation RMSE: {result['metrics']['validation']['rmse']:.4f}, base-attentive {reference['rmse']:.4f}")
    rows = {
        "training step, ms": (1e3 * our_step, 1e3 * reference["step"]),
        f"whole fit of {epochs} epochs, s": (ours.seconds, theirs.seconds - extra_seconds),
        "the same in CPU time, s": (ours.cpu_seconds, theirs.cpu_seconds - extra_cpu_seconds),
        "peak memory, MB": (ours.megabytes, theirs.megabytes),
    }
    for name, (own, other) in rows.items():
        print(f"{name}: {own:.1f}, base-attentive {other:.1f}, a ratio of {other / own:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
