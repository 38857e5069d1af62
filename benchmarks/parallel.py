"""jobs=N against jobs=1 on the same network fits, as whole commands with a warm kernel cache.

python benchmarks/parallel.py [--jobs 2] [--seeds 12] [OVERRIDE ...]

jobs=1 is timed twice: held to one core, and free to use all of them inside each fit, which is the default.
"""

import argparse
import os
import tempfile
from pathlib import Path

from sweeping import leaderboard, sweep_command
from timing import ONE_THREAD, timed


def sweep_seconds(arguments, out, environment):
    timing = timed(sweep_command(arguments, out), env=environment, capture="both")
    assert "Traceback" not in timing.output, timing.output
    return timing.seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("overrides", nargs="*")
    flags = parser.parse_intermixed_args()
    models = ["model=lstm,diffusion_road", *flags.overrides]
    free = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    cases = {
        f"jobs={flags.jobs}": (flags.jobs, free),
        "jobs=1, all cores": (1, free),
        "jobs=1, one core": (1, free | ONE_THREAD),
    }
    with tempfile.TemporaryDirectory() as folder:
        for index, (jobs, environment) in enumerate(cases.values()):
            sweep_seconds([*models, "trainer.epochs=1", f"jobs={jobs}"], Path(folder, f"warm{index}"), environment)
        seconds, boards = [], []
        for name, (jobs, environment) in cases.items():
            out = Path(folder, str(len(seconds)))
            seconds.append(sweep_seconds([*models, f"seed=range({flags.seeds})", f"jobs={jobs}"], out, environment))
            boards.append(leaderboard(out))
            print(
                f"{name}: {2 * flags.seeds} fits in {seconds[-1]:.1f} s, {seconds[-1] / seconds[0]:.2f} times the first"
            )
    assert len(set(boards)) == 1, "the leaderboards differ"
    print("The leaderboards are equal to the last digit.")
