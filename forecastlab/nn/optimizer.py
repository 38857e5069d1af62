"""Adam, AdamW and gradient descent with momentum, as PyTorch defines them."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launch import FUSED, launch
from forecastlab.kernels.memory import stored, write
from forecastlab.support.settings import OptimizerSettings


class Optimizer:
    """What changes from step to step is one small tensor, so a captured update serves every step."""

    def __init__(self, parameters: dict[str, Tensor], config: OptimizerSettings) -> None:
        self.parameters, self.config = parameters, config
        self._adam = config.name != "sgd"
        self.moments = {
            name: stored(np.zeros((1 + self._adam, *tensor.shape), np.float32)) for name, tensor in parameters.items()
        }
        self._settings = stored(np.zeros(9, np.float32))

    def prepare(self, step: int, rate: float) -> None:
        """Before the update of that step, counted from 1."""
        c = self.config
        shrink, penalty = (1 - rate * c.weight_decay, 0) if c.name == "adamw" else (1, c.weight_decay)
        beta1, gain1, rate = (c.beta1, 1 - c.beta1, rate / (1 - c.beta1**step)) if self._adam else (c.momentum, 1, rate)
        values = [rate, shrink, penalty, beta1, c.beta2, gain1, 1 - c.beta2, 1 / (1 - c.beta2**step), c.eps]
        write(self._settings, np.array(values))

    def update(self, gradients: list[Tensor]) -> list[Tensor]:
        """Changes the parameters' memory. The gradients must be realized, or they could read new values."""
        changed = []
        for weight, moments, gradient in zip(self.parameters.values(), self.moments.values(), gradients, strict=True):
            # New tensors over the same memory, so that the network's own stay free of this computation.
            changed += self._update(Tensor(weight.uop), Tensor(moments.uop), gradient)
        Tensor.realize(*changed)
        return []

    def _update(self, weight: Tensor, moments: Tensor, gradient: Tensor) -> list[Tensor]:
        if FUSED.get():
            inputs = [gradient, self._settings, stored(np.array([weight.numel()]))]
            return launch("update", [weight, moments], inputs, {"ADAM": self._adam}, 40 * int(weight.numel()))[:1]
        rate, shrink, penalty, beta1, beta2, gain1, gain2, correction2, eps = (self._settings[i] for i in range(9))
        gradient = gradient + penalty * weight
        moved = [beta1 * moments[0] + gain1 * gradient]
        if self._adam:
            moved.append(beta2 * moments[1] + gain2 * gradient.square())
        moments.assign(Tensor.stack(*moved).contiguous())
        step = moments[0] / ((moments[1] * correction2).sqrt() + eps) if self._adam else moments[0]
        return [weight.assign(shrink * weight - rate * step), moments]
