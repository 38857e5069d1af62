"""How a diffusion step grows with the graph, and what a second core gives a wide fit.

python benchmarks/scaling.py [nodes] [threads]
"""

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from stepping import median_seconds, training


def measure(stops):
    with training(f"data.stops={stops}", "data.days=14", "trainer.batch_size=32", "device.threads=1") as (_, _, step):
        seconds = median_seconds(step, repeats=5)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def nodes():
    for stops in (675, 6_750, 67_500):
        with ProcessPoolExecutor(1) as fresh:
            seconds, megabytes = fresh.submit(measure, stops).result()
        print(f"{stops:>6} nodes: {1e3 * seconds:7.0f} ms a step, {megabytes:5.0f} MB", flush=True)


def threads():
    def fit(*overrides):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "forecastlab", "data=montevideo", "model.hidden=32", f"out={out}"]
            started = time.perf_counter()
            subprocess.run([*command, *overrides], check=True, capture_output=True)
            return time.perf_counter() - started

    fit("trainer.epochs=1")  # compiles the kernels for both
    one, two = fit("device.threads=1"), fit("device.threads=2")
    print(f"the whole command at width 32: one core {one:.1f} s, two {two:.1f} s, {one / two:.2f} times")


if __name__ == "__main__":
    parts = {"nodes": nodes, "threads": threads}
    for part in sys.argv[1:] or parts:
        parts[part]()
