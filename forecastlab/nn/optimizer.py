"""Adam, AdamW and gradient descent with momentum, as PyTorch defines them."""

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.launch import FUSED, launch
from forecastlab.kernels.launching.memory import alias, stored, write
from forecastlab.support.settings import OptimizerSettings


class Optimizer:
    """What changes from step to step is one small tensor, so a captured update serves every step."""

    def __init__(self, parameters: dict[str, Tensor], config: OptimizerSettings, clip_norm: float = 0.0) -> None:
        self.parameters, self.config, self.clip_norm = parameters, config, clip_norm
        self._adam = config.name != "sgd"
        count = 2 if self._adam else 1
        self.moments = {
            name: stored(np.zeros((count, *tensor.shape), np.float32)) for name, tensor in parameters.items()
        }
        self._settings = stored(np.zeros(9, np.float32))

    def reset(self) -> None:
        for moments in self.moments.values():
            write(moments, np.zeros(moments.shape, np.float32))

    def prepare(self, step: int, rate: float) -> None:
        """Before the update of that step, counted from 1."""
        config = self.config
        if config.name == "adamw":
            shrink, penalty = 1 - rate * config.weight_decay, 0.0
        else:
            shrink, penalty = 1.0, config.weight_decay
        if self._adam:
            beta1, gain1 = config.beta1, 1 - config.beta1
            rate = rate / (1 - config.beta1**step)
        else:
            beta1, gain1 = config.momentum, 1.0
        beta2, gain2 = config.beta2, 1 - config.beta2
        correction2 = 1 / (1 - beta2**step)
        # In the order of Settings in kernels/optimizer/update.c.
        write(self._settings, np.array([rate, shrink, penalty, beta1, beta2, gain1, gain2, correction2, config.eps]))

    def update(self, gradients: list[Tensor]) -> list[Tensor]:
        """Changes the parameters' memory. The gradients must be realized, or they could read new values."""
        changed, clipping = [], clipping_factor(gradients, self.clip_norm)
        for weight, moments, gradient in zip(self.parameters.values(), self.moments.values(), gradients, strict=True):
            # Aliases keep the update out of the graph of the network's own tensors.
            changed += self._update(alias(weight), alias(moments), gradient, clipping)
        Tensor.realize(*changed)
        return []

    def _update(self, weight: Tensor, moments: Tensor, gradient: Tensor, clipping: Tensor) -> list[Tensor]:
        if FUSED.get():
            inputs = [gradient, self._settings, stored(np.array([weight.numel()])), clipping]
            return launch("update", [weight, moments], inputs, {"ADAM": self._adam}, 40 * int(weight.numel()))[:1]
        rate, shrink, penalty, beta1, beta2, gain1, gain2, correction2, eps = (self._settings[i] for i in range(9))
        gradient = clipping[0] * gradient + penalty * weight
        moved = [beta1 * moments[0] + gain1 * gradient]
        if self._adam:
            moved.append(beta2 * moments[1] + gain2 * gradient.square())
        moments.assign(Tensor.stack(*moved).contiguous())
        step = moments[0] / ((moments[1] * correction2).sqrt() + eps) if self._adam else moments[0]
        return [weight.assign(shrink * weight - rate * step), moments]


def clipping_factor(gradients: list[Tensor], clip_norm: float) -> Tensor:
    """[1]: the factor that shortens all gradients together to `clip_norm`, if they are longer."""
    if not clip_norm:
        return stored(np.ones(1))
    squares = stored(np.zeros(1))
    for gradient in gradients:
        if FUSED.get():
            inputs = [squares, gradient, stored(np.array([gradient.numel()]))]
            (squares,) = launch("add_squares", [Tensor.empty(1)], inputs, {})
        else:
            squares = (squares + gradient.square().sum()).contiguous()
    return (clip_norm / (squares.sqrt() + 1e-6)).minimum(1).contiguous()
