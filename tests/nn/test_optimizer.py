import numpy as np
import pytest
from tinygrad import Tensor
from tinygrad.nn import optim

from forecastlab.kernels.launching.memory import read, stored, write
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.nn.optimizer import Optimizer
from forecastlab.support.settings import DeviceSettings, OptimizerSettings

THEIRS = {
    "adam": (OptimizerSettings("adam"), lambda weights: optim.Adam(weights, 0.05)),
    "adamw": (OptimizerSettings("adamw", weight_decay=0.3), lambda w: optim.AdamW(w, 0.05, weight_decay=0.3)),
    "sgd": (
        OptimizerSettings("sgd", momentum=0.8, weight_decay=0.1),
        lambda weights: optim.SGD(weights, 0.05, momentum=0.8, weight_decay=0.1, classic=True),
    ),
}


@pytest.mark.parametrize("name", THEIRS)
def test_replayed_updates_equal_tinygrads_optimizers(name):
    config, make = THEIRS[name]
    start, *gradients = np.random.default_rng(0).normal(size=(5, 7, 5)).astype(np.float32)
    with running_on(DeviceSettings(), training=True):
        wanted = Tensor(start.copy())
        theirs = make([wanted])
        for gradient in gradients:
            wanted.grad = Tensor(gradient)
            theirs.step()
    for fused in (True, False):
        with running_on(DeviceSettings(fused=fused)):
            np.testing.assert_allclose(updated(start, gradients, config), wanted.numpy(), atol=1e-5)


def updated(start, gradients, config):
    weight, given = stored(start), stored(start)
    ours = Optimizer({"weight": weight}, config)
    update = Replay(lambda: ours.update([given]), jit=True)
    for step, gradient in enumerate(gradients, 1):
        write(given, gradient)
        ours.prepare(step, 0.05)
        update()
    return read(weight)
