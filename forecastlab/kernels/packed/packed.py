"""The fused layers of `nn.pretrained.packed`. They take no gradients, and leave the rows after the last token unset."""

from tinygrad import Tensor

from forecastlab.kernels.launching.launch import MOST_LANES, THREADS, launch

PANEL = 64  # outputs whose weights are stored together: a whole number of tiles on every CPU
_BLOCK = 192  # rows in one task, which stay in the cache while the weights pass


def packed_dense(
    x: Tensor,
    panels: Tensor,
    outputs: int,
    count: Tensor,
    *,
    eps: float | None,
    bias: Tensor | None,
    relu: bool,
    residual: Tensor | None,
    sparse: bool,
) -> Tensor:
    """x [row, input] with the weights `panels` [panel, input, PANEL]."""
    rows, inputs = map(int, x.shape)
    sizes: dict[str, float] = {"ROWS": rows, "INPUTS": inputs, "OUTPUTS": outputs, "PANEL": PANEL, "BLOCK": _BLOCK}
    sizes |= {"RELU": relu, "BIASED": bias is not None, "RESIDUAL": residual is not None}
    y, given = Tensor.empty(rows, outputs), [x, panels, _or_unused(bias), _or_unused(residual), count]
    work = rows * inputs * outputs
    if sparse and eps is None:
        return launch("packed_sparse", [y, Tensor.empty(rows, inputs, 2), Tensor.empty(rows)], given, sizes, work)[0]
    sizes |= {"NORMED": eps is not None, "EPS": eps or 0.0}
    return launch("packed_dense", [y, Tensor.empty(rows)], given, sizes, work)[0]


def packed_attention(
    qkv: Tensor, heads: int, order: Tensor, starts: Tensor, count: Tensor, turns: Tensor | None, bias: Tensor | None
) -> Tensor:
    """qkv [row, 3 * width] -> [row, width], within each of `count` sets."""
    rows, width = int(qkv.shape[0]), int(qkv.shape[1]) // 3
    scratch = rows * (MOST_LANES + 2 * width // heads)
    sizes = {"HEADS": heads, "SIZE": width // heads, "SCRATCH": scratch}
    sizes |= {"ROTATED": turns is not None, "BIASED": bias is not None}
    outputs = [Tensor.empty(rows, width), Tensor.empty(THREADS.get() * scratch)]
    given = [qkv, order, starts, count, _or_unused(turns), _or_unused(bias)]
    return launch("packed_attention", outputs, given, sizes, 2 * rows * width * MOST_LANES)[0]


def _or_unused(tensor: Tensor | None) -> Tensor:
    return Tensor.empty(1) if tensor is None else tensor
