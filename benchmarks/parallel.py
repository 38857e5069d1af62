"""jobs=N against jobs=1 on the same network fits, as whole commands with a warm kernel cache.

python benchmarks/parallel.py [--jobs 2] [--seeds 12] [--all-cores] [OVERRIDE ...]

jobs=1 is held to one core. --all-cores also times it free to use all of them inside each fit, which is the default.
"""

import argparse
import os
import tempfile
from pathlib import Path

from sweeping import leaderboard, sweep_command
from timing import ONE_THREAD, timed


def sweep_timing(arguments, out, environment):
    timing = timed(sweep_command(arguments, out), env=environment, capture="both")
    assert "Traceback" not in timing.output, timing.output
    return timing


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--all-cores", action="store_true")
    parser.add_argument("overrides", nargs="*")
    flags = parser.parse_intermixed_args()
    models = ["model=lstm,diffusion_road", *flags.overrides]
    free = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    cases = {f"jobs={flags.jobs}": (flags.jobs, free), "jobs=1, one core": (1, free | ONE_THREAD)}
    if flags.all_cores:
        cases["jobs=1, all cores"] = (1, free)
    with tempfile.TemporaryDirectory() as folder:
        for index, (jobs, environment) in enumerate(cases.values()):
            briefly = ["trainer.epochs=1", "study.pictures=false", f"jobs={jobs}"]
            sweep_timing([*models, *briefly], Path(folder, f"warm{index}"), environment)
        timings, boards = [], []
        for name, (jobs, environment) in cases.items():
            out = Path(folder, str(len(timings)))
            timings.append(sweep_timing([*models, f"seed=range({flags.seeds})", f"jobs={jobs}"], out, environment))
            boards.append(leaderboard(out))
            seconds, first = timings[-1].seconds, timings[0].seconds
            print(f"{name}: {2 * flags.seeds} fits in {seconds:.1f} s, {seconds / first:.2f} times the first", end="; ")
            print(f"{timings[-1].cpu_seconds:.1f} CPU seconds")
    assert len(set(boards)) == 1, "the leaderboards differ"
    print("The leaderboards are equal to the last digit.")
