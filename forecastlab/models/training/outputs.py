"""What a network's outputs mean, and the shapes that they and its loss must have."""

from typing import Literal

from forecastlab.errors import UserError
from forecastlab.models.training.heads import DistributionHead

Predicts = Literal["point", "quantiles"] | DistributionHead
Shape = tuple[int, ...]


def check_outputs(shape: Shape, targets: Shape, levels: tuple[float, ...], predicts: Predicts | None = None) -> None:
    """Point forecasts have the targets' shape, or 1 along an axis where they do not vary. The others add an axis."""
    if isinstance(predicts, DistributionHead):
        if shape != (wanted := (*targets, predicts.parameters)):
            raise UserError(
                f"The network gave outputs of shape {shape}, and {type(predicts).__name__} needs {wanted}.",
                "Give that shape. Of the built-in networks, dense, patchtst and graph_wavenet have distribution heads.",
            )
        return
    quantiles = (*targets, len(levels))
    is_point = len(shape) == len(targets) and all(size in (1, full) for size, full in zip(shape, targets, strict=True))
    if shape == quantiles and predicts != "point":
        if not min(levels) <= 0.5 <= max(levels):
            raise UserError("A network of quantiles gives their median as its forecast.", "Add 0.5 to task.quantiles.")
    elif not is_point or predicts == "quantiles":
        wanted_shapes = {None: f"{targets}, or for quantiles {quantiles}", "point": targets, "quantiles": quantiles}
        raise UserError(f"The network gave outputs of shape {shape}.", f"They must be {wanted_shapes[predicts]}.")


def check_unambiguous(shape: Shape, targets: Shape) -> None:
    """For a network with a loss of its own that does not say what it predicts: only that loss knows."""
    if len(shape) > len(targets):
        raise UserError(
            f"The network gives {shape[-1]} numbers for each target to its own loss, and does not say what they are.",
            'In its class, set predicts = "quantiles", or a distribution head, as in predicts = forecastlab.Normal().',
        )


def check_losses(shape: Shape, targets: Shape) -> None:
    if shape != targets:
        given = f"the shape {shape}" if shape else "one number"
        raise UserError(
            f"`loss` gave {given}, and must give a loss for each target: {targets}.",
            "Return the loss before its mean, as in `(outputs - target) ** 2`, so that gaps can be masked.",
        )
