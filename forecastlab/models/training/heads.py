"""Distribution heads: the last axis of a network's output holds the parameters of each target's distribution."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from forecastlab.errors import Unsuitable

if TYPE_CHECKING:
    from tinygrad import Tensor

    from forecastlab.nn import WindowNorm

_LOG_RANGE = (-12.0, 12.0)  # of a parameter that is a logarithm; beyond it, float32 overflows in the loss
_LEAST_FREEDOM = 2.0  # with fewer degrees, Student's t has no variance
_KNEE = 0.1  # of the target's deviation: below it, the mean of counts bends towards zero
_LEAST_DISPERSION = 1e-4  # closer to Poisson's distribution, float32 loses the likelihood's gradient
_LEAST_WINDOW_DEVIATION = 0.2  # so that a window of zeros can still be followed by a sale


@dataclass(frozen=True, eq=False)
class TargetScale:
    """How the target was standardised. Both are [..., horizon]: tensors in training, and arrays in a forecast."""

    mean: Any
    deviation: Any

    def restore(self, values: Any) -> Any:
        """From standardised values to the target's own units."""
        return values * self.deviation + self.mean


class DistributionHead(ABC):
    """Subclass it for a distribution of your own. The network's outputs are [..., horizon, parameter]."""

    parameters: ClassVar[int]

    @abstractmethod
    def loss(self, outputs: "Tensor", target: "Tensor", scale: TargetScale) -> "Tensor":
        """[..., horizon]: the negative log-likelihood of the standardised target."""

    @abstractmethod
    def distribution(self, outputs: np.ndarray, scale: TargetScale) -> Any:
        """In the target's own units: an object with `mean()` and `ppf(level)`, as those of scipy.stats are."""

    def check(self, values: np.ndarray) -> None:  # noqa: B027 (optional)
        """Raise where it cannot describe these training values."""

    def restore(self, outputs: "Tensor", window: "WindowNorm") -> "Tensor":
        """Call it in your network to undo a `WindowNorm`. The first two parameters must be location and log scale."""
        log_scale = outputs[..., 1:2] + window.deviation.log().unsqueeze(-1)
        rest = [outputs[..., 2:]] if self.parameters > 2 else []
        return window.restore(outputs[..., :1]).cat(log_scale, *rest, dim=-1)


@dataclass(frozen=True)
class Normal(DistributionHead):
    """The mean, and the log of the standard deviation."""

    parameters = 2

    def loss(self, outputs: "Tensor", target: "Tensor", scale: TargetScale) -> "Tensor":
        log_deviation = outputs[..., 1].clip(*_LOG_RANGE)
        score = (target - outputs[..., 0]) / log_deviation.exp()
        return score.square() / 2 + log_deviation + math.log(2 * math.pi) / 2

    def distribution(self, outputs: np.ndarray, scale: TargetScale) -> Any:
        from scipy import stats  # it is slow to import

        return stats.norm(scale.restore(outputs[..., 0]), scale.deviation * np.exp(outputs[..., 1].clip(*_LOG_RANGE)))


@dataclass(frozen=True)
class StudentT(DistributionHead):
    """The location, the log of the scale, and a number x that gives 2 + softplus(2 + x) degrees of freedom."""

    parameters = 3

    def loss(self, outputs: "Tensor", target: "Tensor", scale: TargetScale) -> "Tensor":
        log_scale, freedom = outputs[..., 1].clip(*_LOG_RANGE), _LEAST_FREEDOM + (2 + outputs[..., 2]).softplus()
        score = (target - outputs[..., 0]) / log_scale.exp()
        constant = _log_gamma(freedom / 2) - _log_gamma((freedom + 1) / 2) + (math.pi * freedom).log() / 2
        return (freedom + 1) / 2 * (1 + score.square() / freedom).log() + log_scale + constant

    def distribution(self, outputs: np.ndarray, scale: TargetScale) -> Any:
        from scipy import stats

        freedom = _LEAST_FREEDOM + np.logaddexp(0, 2 + outputs[..., 2])
        width = scale.deviation * np.exp(outputs[..., 1].clip(*_LOG_RANGE))
        return stats.t(freedom, scale.restore(outputs[..., 0]), width)


@dataclass(frozen=True)
class NegativeBinomial(DistributionHead):
    """The standardised mean, and the log of the dispersion: the variance is mean + dispersion * mean².

    The dispersion is relative to the series' squared coefficient of variation, so that 0 is a fair start on any data.
    """

    parameters = 2

    def loss(self, outputs: "Tensor", target: "Tensor", scale: TargetScale) -> "Tensor":
        count, knee = scale.restore(target).relu(), _KNEE * scale.deviation
        mean = knee * ((scale.restore(outputs[..., 0]) / knee).softplus() + 1e-6)
        variation = scale.deviation / scale.mean.maximum(scale.deviation)
        size = 1 / (variation.square() * outputs[..., 1].clip(*_LOG_RANGE).exp() + _LEAST_DISPERSION)
        coefficient = _log_gamma(count + size) - _log_gamma(size) - _log_gamma(count + 1)
        return size * (1 + mean / size).log() + count * (1 + size / mean).log() - coefficient

    def distribution(self, outputs: np.ndarray, scale: TargetScale) -> Any:
        from scipy import stats

        knee = _KNEE * scale.deviation
        mean = knee * (np.logaddexp(0, scale.restore(outputs[..., 0]) / knee) + 1e-6)
        variation = scale.deviation / np.maximum(scale.mean, scale.deviation)
        size = 1 / (variation**2 * np.exp(outputs[..., 1].clip(*_LOG_RANGE)) + _LEAST_DISPERSION)
        return stats.nbinom(size, size / (size + mean))

    def check(self, values: np.ndarray) -> None:
        # Undoing a late shift of level leaves a few fractions among counts.
        if (values < 0).any() or (values > np.floor(values)).sum() > (values > 0).sum() / 2:
            raise Unsuitable(
                "A negative binomial distribution describes counts, and the target has negative values or fractions.",
                "Set trainer.loss=student_t.",
            )

    def restore(self, outputs: "Tensor", window: "WindowNorm") -> "Tensor":
        mean = outputs[..., 0] * (window.deviation + _LEAST_WINDOW_DEVIATION) + window.mean
        return mean.stack(outputs[..., 1], dim=-1)


NAMED_HEADS: dict[str | None, DistributionHead] = {"student_t": StudentT(), "negative_binomial": NegativeBinomial()}


def _log_gamma(x: "Tensor") -> "Tensor":
    """Stirling's series at x + 3, where it is exact to float32, and the recurrence back to x."""
    z = x + 3
    inverse = z.reciprocal()
    series = inverse * (1 / 12 - inverse.square() * (1 / 360 - inverse.square() / 1260))
    return (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + series - (x * (x + 1)).log() - (x + 2).log()
