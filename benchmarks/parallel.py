"""jobs=N against jobs=1 on the same network fits, as whole commands with a warm kernel cache.

python benchmarks/parallel.py [--jobs 2] [--seeds 12] [OVERRIDE ...]

jobs=1 is timed twice: held to one core, and free to use all of them inside each fit, which is the default.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from sweeping import leaderboard, run

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("overrides", nargs="*")
    flags = parser.parse_intermixed_args()
    models = ["model=lstm,diffusion_road", *flags.overrides]
    free = {name: value for name, value in os.environ.items() if name not in THREAD_LIMITS}
    cases = {
        f"jobs={flags.jobs}": (flags.jobs, free),
        "jobs=1, all cores": (1, free),
        "jobs=1, one core": (1, free | dict.fromkeys(THREAD_LIMITS, "1")),
    }
    with tempfile.TemporaryDirectory() as folder:
        for index, (jobs, environment) in enumerate(cases.values()):
            run([*models, "trainer.epochs=1", f"jobs={jobs}"], Path(folder, f"warm{index}"), env=environment)
        seconds, boards = [], []
        for name, (jobs, environment) in cases.items():
            out, started = Path(folder, str(len(seconds))), time.perf_counter()
            run([*models, f"seed=range({flags.seeds})", f"jobs={jobs}"], out, env=environment)
            seconds.append(time.perf_counter() - started)
            boards.append(leaderboard(out))
            print(
                f"{name}: {2 * flags.seeds} fits in {seconds[-1]:.1f} s, {seconds[-1] / seconds[0]:.2f} times the first"
            )
    assert len(set(boards)) == 1, "the leaderboards differ"
    print("The leaderboards are equal to the last digit.")
