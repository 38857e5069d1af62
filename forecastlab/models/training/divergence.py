"""Say where in a training step the numbers first stopped being finite."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from forecastlab.errors import Diverged

Stage = Literal["inputs", "output", "loss", "gradients", "weights"]
_EXPLODED = 1e3  # weights of this size do not arise from standardised data at a sound learning rate
_SUBJECTS: dict[Stage, str] = {
    "inputs": "The input `{name}` is not finite",
    "output": "The network's output is not finite, though its inputs and weights are,",
    "loss": "The loss is not finite, though the network's output is,",
    "gradients": "The gradient of `{name}` is not finite, though the loss is,",
    "weights": "The optimizer made `{name}` not finite, though its gradient is,",
}
_REMEDIES: dict[Stage, str] = {
    "inputs": "Look for values in the data that are beyond 1e38 once they are standardised.",
    "output": "Look in the network's call for a division by zero, or a log or root of a negative number.",
    "loss": "Look in `loss` for a division by zero, or a log or root of a negative number. Missing targets are 0.",
    "gradients": "Look for a root, norm or power at 0, or a `where` whose unused branch is not finite.",
    "weights": "Look in the optimizer for a division by zero.",
}


def check_finite(stage: Stage, arrays: Mapping[str, np.ndarray], step: int, weights: Mapping[str, np.ndarray]) -> None:
    """`weights` are those before the step, which counts from 1."""
    for name, values in arrays.items():
        if np.isfinite(values).all():
            continue
        cause = f"{_SUBJECTS[stage].format(name=name)} at training step {step}."
        largest = max((float(abs(each).max()) for each in weights.values()), default=0)
        if stage != "inputs" and largest > _EXPLODED:
            raise Diverged(
                f"{cause} The weights had grown to {largest:.1g}.", "Lower optimizer.lr, or set trainer.clip_norm."
            )
        raise Diverged(cause, _REMEDIES[stage])
