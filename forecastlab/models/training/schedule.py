"""The learning rate at each step."""

import math
from collections.abc import Callable
from numbers import Real

from forecastlab.errors import UserError
from forecastlab.models.training.contract import Recipe
from forecastlab.support.settings import schedule_target

_FINAL_SHARE = 0.02  # of the first rate, where it decays

# Each gives the share of the rate at a step, which counts from 0, of so many steps.
_SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda step, steps: 1.0,
    "cosine": lambda step, steps: _FINAL_SHARE + (1 - _FINAL_SHARE) * (1 + math.cos(math.pi * step / steps)) / 2,
    "linear": lambda step, steps: 1 - (1 - _FINAL_SHARE) * step / steps,
}


class RateSchedule:
    """A linear warm-up, and then the recipe's schedule over the remaining steps. It has no state, so a fit resumes."""

    def __init__(self, recipe: Recipe, steps: int) -> None:
        self._rate, self._steps = recipe.lr, steps
        self._warmup = round(recipe.warmup * steps if recipe.warmup < 1 else recipe.warmup)
        if target := schedule_target(recipe.schedule):
            self._share = target.function("trainer.schedule", "step", "steps")
        else:
            self._share = _SCHEDULES[str(recipe.schedule or ("cosine" if recipe.decay else "constant"))]

    def rate(self, step: int) -> float:
        """`step` counts from 0."""
        if step < self._warmup:
            return self._rate * (step + 1) / self._warmup
        share: object = self._share(step - self._warmup, self._steps - self._warmup)
        if not (isinstance(share, Real) and 0 <= float(share) < math.inf):
            raise UserError(
                f"trainer.schedule gave {share!r} at step {step - self._warmup}.",
                "It must return the factor on optimizer.lr, a number of 0 or more.",
            )
        return self._rate * float(share)
