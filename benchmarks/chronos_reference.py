"""The makers' forecasts, for the pretrained benchmarks. It runs in a Python that has chronos-forecasting.

python benchmarks/chronos_reference.py CHECKPOINT HORIZON BATCH_SIZE WINDOWS.npz QUANTILES.npy [together]

With `together`, each batch is one group of Chronos-2's cross-learning. It prints the CPU seconds of forecasting.
"""

import sys
import time

import numpy as np
import torch
from chronos import BaseChronosPipeline, ChronosBoltPipeline


def forecast(pipeline, history, future, horizon, together):
    """history [window, variate, time], known variates last; future [window, known, step] -> [window, step, level]."""
    if isinstance(pipeline, ChronosBoltPipeline):
        return pipeline.predict(torch.from_numpy(history[:, 0]), horizon).numpy().swapaxes(1, 2)
    names = [f"x{index}" for index in range(1, history.shape[1])]
    inputs = [
        {
            "target": before[0],
            "past_covariates": dict(zip(names, before[1:], strict=True)),
            "future_covariates": dict(zip(names[len(names) - len(after) :], after, strict=True)),
        }
        for before, after in zip(history, future, strict=True)
    ]
    made = pipeline.predict(inputs, horizon, batch_size=len(inputs) * history.shape[1], cross_learning=together)
    return torch.cat(made).numpy().swapaxes(1, 2)


if __name__ == "__main__":
    checkpoint, horizon, size, source, result, *together = sys.argv[1:]
    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(checkpoint, device_map="cpu")
    with np.load(source) as windows:
        history, future = windows["history"].astype(np.float32), windows["future"].astype(np.float32)
    batches = [slice(start, start + int(size)) for start in range(0, len(history), int(size))]
    started = time.process_time()
    made = [forecast(pipeline, history[at], future[at], int(horizon), bool(together)) for at in batches]
    print(time.process_time() - started)
    np.save(result, np.concatenate(made))
