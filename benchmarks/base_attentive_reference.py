"""The peer's side of attention_speed.py. It runs in an environment with base-attentive and TensorFlow."""

import json
import os
import sys
import time

os.environ |= {"KERAS_BACKEND": "tensorflow", "BASE_ATTENTIVE_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "2"}
os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}

import keras
import numpy as np
from base_attentive import BaseAttentive

windows = np.load(sys.argv[1])
train, validation, test = (
    ([windows[f"{split}_{name}"] for name in ("static", "history", "future")], windows[f"{split}_target"])
    for split in ("train", "validation", "test")
)
keras.utils.set_random_seed(0)
model = BaseAttentive(
    static_dim=4,
    dynamic_dim=6,
    future_dim=4,
    forecast_horizon=8,
    embed_dim=48,
    num_heads=4,
    dropout_rate=0.1,
    architecture_config={"decoder_attention_stack": ["cross"]},
)
model.compile(keras.optimizers.Adam(1e-3), "mse")
losses = model.fit(*train, validation_data=validation, batch_size=32, epochs=int(sys.argv[2]), verbose=0).history
model.evaluate(*test, verbose=0)

# The step is timed inside fit, which has less overhead than train_on_batch and is traced already.
fitted, ends = (time.perf_counter(), time.process_time()), []
timer = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter()))
model.fit(*train, batch_size=32, epochs=2, verbose=0, callbacks=[timer])
report = {
    "step": np.median(np.diff(ends)),
    "rmse": min(losses["val_loss"]) ** 0.5,
    "parameters": sum(int(np.prod(weight.shape)) for weight in model.trainable_weights),
    "after_fit": [time.perf_counter() - fitted[0], time.process_time() - fitted[1]],
}
print(json.dumps(report))
