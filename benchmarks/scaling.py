"""How a diffusion step grows with the graph, and what a second core gives a wide fit.

python benchmarks/scaling.py [nodes] [threads]
"""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from stepping import median_seconds, training
from timing import timed


def measure(stops):
    with training(f"data.stops={stops}", "data.days=14", "trainer.batch_size=32", "device.threads=1") as (_, _, step):
        seconds = median_seconds(step, repeats=5)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def nodes():
    for stops in (675, 6_750, 67_500):
        with ProcessPoolExecutor(1) as fresh:  # a new process for each size, so that each has its own peak memory
            seconds, megabytes = fresh.submit(measure, stops).result()
        print(f"{stops:>6} nodes: {1e3 * seconds:7.0f} ms a step, {megabytes:5.0f} MB", flush=True)


def threads():
    def fit(*overrides):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "forecastlab", "data=montevideo", "model.hidden=32", f"out={out}"]
            return timed([*command, *overrides], capture="both").seconds

    fit("trainer.epochs=1")  # compiles the kernels, so that neither timed fit has to
    one, two = fit("device.threads=1"), fit("device.threads=2")
    print(f"the whole command at width 32: one core {one:.1f} s, two {two:.1f} s, {one / two:.2f} times")


if __name__ == "__main__":
    parts = {"nodes": nodes, "threads": threads}
    for part in sys.argv[1:] or parts:
        parts[part]()
