"""The dense layer's product kernel beside NumPy's BLAS, on one core: python benchmarks/product.py"""

from functools import partial

import numpy as np
from stepping import median_seconds
from threadpoolctl import threadpool_info, threadpool_limits

from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.nn.layers import linear
from forecastlab.support.settings import DeviceSettings

SHAPES = [(768, 32, 32), (768, 64, 256), (1536, 128, 64), (256, 512, 256), (1024, 1024, 1024)]  # rows, inputs, outputs


def rate(call, operations):
    repeats = max(1, int(1e9 / operations))
    return 1e-9 * operations * repeats / median_seconds(lambda: [call() for _ in range(repeats)])


def compare(rows, inputs, outputs):
    random = np.random.default_rng(0)
    x, weight = (random.standard_normal(shape, np.float32) for shape in ((rows, inputs), (inputs, outputs)))
    # One replay runs several products, as it does in a network.
    weights, left = [stored(weight) for _ in range(4)], stored(x)
    operations = 2 * rows * inputs * outputs
    ours = rate(Replay(lambda: [linear(left, right) for right in weights], jit=True), len(weights) * operations)
    theirs = rate(partial(np.matmul, x, weight, out=np.empty((rows, outputs), np.float32)), operations)
    print(f"{rows} x {inputs} x {outputs}: {ours:.0f} GFLOP/s, NumPy {theirs:.0f}, {ours / theirs:.0%}")


if __name__ == "__main__":
    print("BLAS:", *(f"{pool['internal_api']} {pool.get('architecture')}" for pool in threadpool_info()))
    with threadpool_limits(1), running_on(DeviceSettings(threads=1)):
        for shape in SHAPES:
            compare(*shape)
