"""The time and memory of a whole sweep=compare on one core, beside one NHITS fit and backtest or one baseline run.

    FORECASTLAB_DATA=... python benchmarks/compare_cost.py --peer-python PATH [--tasks bike electricity air]

Linux only. Each command of ours starts with an empty kernel cache.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from accuracy import TASKS, forecastlab_command, load, peer_command, table, write_task
from timing import ONE_THREAD, timed

CASES = {"bike": TASKS["bike"], "electricity": TASKS["electricity"], "air": table("air_passengers.csv", 12)}


def measured(command, cache):
    timing = timed(command, env=os.environ | ONE_THREAD | {"CACHEDB": str(cache)})
    return {"seconds": timing.seconds, "CPU seconds": timing.cpu_seconds, "peak MB": timing.megabytes}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", required=True, help="an interpreter with neuralforecast")
    parser.add_argument("--tasks", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows = []
    for name in options.tasks:
        with TemporaryDirectory() as scratch:
            folder, arguments = Path(scratch), CASES[name]
            commands = {"sweep=compare": forecastlab_command("sweep=compare", *arguments, f"out='{folder / 'all'}'")}
            if name == "air":
                baseline = forecastlab_command("model=seasonal_naive", *arguments, f"out='{folder / 'one'}'")
                commands["seasonal_naive"] = baseline
            else:
                write_task(folder / "task.npz", *load(arguments))
                commands["NHITS"] = peer_command(
                    options.peer_python, "nhits", "rmse", folder / "task.npz", folder / "made"
                )
            for label, command in commands.items():
                rows.append({"task": name, "command": label} | measured(command, folder / "kernels.db"))
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
