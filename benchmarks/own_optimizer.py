"""A training step with tinygrad's optimizers through `_target_`, beside the built-in Adam, on one core.

FORECASTLAB_DATA=DIR python benchmarks/own_optimizer.py
"""

import numpy as np
from stepping import median_seconds, training

NETWORKS = {
    "diffusion_road": ("data=montevideo", "model=diffusion_road"),
    "patchtst": ("data=ett", "model=patchtst"),
    "dense": ("data=energy", "model=dense"),
    "mlp": ("data=energy", "model=mlp"),
}
OPTIMIZERS = {"built-in": "null", "Adam": "tinygrad.nn.optim.Adam", "LAMB": "tinygrad.nn.optim.LAMB"}
ROUNDS = 3  # they take turns, since the machine's speed drifts


def seconds(keys, target):
    with training(*keys, "device.threads=1", f"optimizer._target_={target}") as (_, _, step):
        return median_seconds(step, 60)


if __name__ == "__main__":
    for network, keys in NETWORKS.items():
        times = np.median([[seconds(keys, target) for target in OPTIMIZERS.values()] for _ in range(ROUNDS)], axis=0)
        figures = (
            f"{name} {1e3 * own:.2f} ms ({own / times[0]:.2f})" for name, own in zip(OPTIMIZERS, times, strict=True)
        )
        print(f"{network}: {', '.join(figures)}", flush=True)
