"""Fused attention: scores, softmax and the weighted sum in one kernel, and their gradients in another."""

from functools import partial

from tinygrad import Tensor
from tinygrad.helpers import round_up

from forecastlab.kernels.launching.launch import MOST_LANES, THREADS, launch


def attention(
    q: Tensor, k: Tensor, v: Tensor, heads: int, causal: bool, scale: float, bias: Tensor | None, present: Tensor | None
) -> Tensor:
    """As `nn.attention.attend`."""
    batch, queries, width = map(int, q.shape)
    keys = int(k.shape[1])
    sizes: dict[str, float] = {"BATCH": batch, "QUERIES": queries, "KEYS": keys, "HEADS": heads, "SIZE": width // heads}
    sizes |= {"SCALE": float(scale), "CAUSAL": causal, "BIASED": bias is not None, "MASKED": present is not None}
    sizes["SCRATCH"] = scratch = keys * round_up(queries, MOST_LANES)
    outputs = [Tensor.empty(*q.shape), Tensor.empty(THREADS.get() * scratch)]
    inputs = [q, k, v, *(Tensor.empty(1) if extra is None else extra for extra in (bias, present))]
    work = 2 * batch * queries * keys * width
    return launch("attention_forward", outputs, inputs, sizes, work, partial(_gradient, sizes, work))[0]


def _gradient(
    sizes: dict[str, float], work: int, dy: Tensor, outputs: list[Tensor], inputs: list[Tensor]
) -> list[Tensor | None]:
    empty = [*(Tensor.empty(*tensor.shape) for tensor in inputs[:3]), Tensor.empty(2 * outputs[1].numel())]
    return [*launch("attention_backward", empty, [dy, *inputs], sizes, 2.5 * work)[:3], None, None]
