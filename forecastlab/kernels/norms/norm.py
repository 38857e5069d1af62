"""The fused layer norm and RMS norm."""

from functools import partial

from tinygrad import Tensor

from forecastlab.kernels.launching.launch import launch


def norm(x: Tensor, scale: Tensor, shift: Tensor | None, eps: float) -> Tensor:
    """x [..., width] with scale [width]; or x [group, ..., width] with scale [group, width]. No shift: the RMS norm."""
    width = int(x.shape[-1])
    sizes = {"GROUPS": int(scale.numel()) // width, "ROWS": int(x.numel() // scale.numel()), "WIDTH": width}
    constants = sizes | {"CENTRED": shift is not None, "EPS": float(eps)}
    inputs = [x, scale, Tensor.empty(1) if shift is None else shift]
    work = 16 * int(x.numel())  # moving a number takes as long as that many multiply-adds
    return launch("norm_forward", [Tensor.empty(*x.shape)], inputs, constants, work, partial(_gradient, constants))[0]


def _gradient(constants: dict[str, float], dy: Tensor, _: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
    x, scale = inputs[:2]
    empty = [Tensor.empty(*tensor.shape) for tensor in (x, scale, scale)]
    dx, dscale, dshift = launch("norm_backward", empty, [dy, x, scale], constants)
    return [dx, dscale, dshift if constants["CENTRED"] else None]
