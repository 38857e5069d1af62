"""The fused diffusion GRU: the whole sequence in one kernel, and its gradient in another."""

from functools import partial

from tinygrad import Tensor
from tinygrad.helpers import TRAINING, ceildiv, round_up

from forecastlab.kernels.graphs.sparse import CsrMatrices
from forecastlab.kernels.launching.launch import MOST_LANES, launch

MOST_FUSED_WIDTH = 1024  # features + hidden; the kernels keep a few rows of that many vectors on the stack
_MOST_PARTS = 64


def diffusion_gru(
    x: Tensor, offset: Tensor, gates: Tensor, candidate: Tensor, matrix: CsrMatrices, transposed: CsrMatrices
) -> Tensor:
    """The last state [batch, node, hidden]. `nn.recurrent.DiffusionGru` gives the shapes; x gets no gradient."""
    batch, nodes, steps, features = map(int, x.shape)
    hidden = int(candidate.shape[-1])
    chunk = min(48, max(4, 1024 // hidden // 4 * 4))  # nodes whose gradients stay in cache together
    part = round_up(ceildiv(nodes, min(_MOST_PARTS, ceildiv(nodes, chunk))), 4)
    sizes = {"BATCH": batch, "NODES": nodes, "STEPS": steps, "FEATURES": features, "HIDDEN": hidden}
    sizes |= {"CHUNK": chunk, "PART": part, "TRAINING": bool(TRAINING), "MATRICES": gates.max_shape[1] - 1}
    windows, slots = (round_up(batch, MOST_LANES), steps) if TRAINING else (MOST_LANES, 1)
    outputs = [
        Tensor.empty(batch, nodes, hidden),
        Tensor.empty(windows * nodes * slots * (features + 4 * hidden)),  # Trace
        Tensor.empty(MOST_LANES * (3 * steps * hidden + nodes * (steps * features + features + hidden))),  # Scratch
    ]
    inputs = [x, offset, gates.transpose(0, 1), candidate.transpose(0, 1), *matrix]
    gradient = partial(_gradient, sizes, transposed) if TRAINING else None
    return launch("diffusion_forward", outputs, inputs, sizes, _work(sizes), gradient)[0]


def _gradient(
    sizes: dict[str, int], transposed: CsrMatrices, dlast: Tensor, outputs: list[Tensor], inputs: list[Tensor]
) -> list[Tensor | None]:
    offset = inputs[1]
    gates, candidate = (weight.transpose(0, 1) for weight in inputs[2:4])  # [input, direction, output]
    hidden, parts = sizes["HIDDEN"], ceildiv(sizes["NODES"], sizes["PART"])
    scratch = MOST_LANES * hidden * (4 * sizes["NODES"] + 3 * parts) + parts * (gates.numel() + candidate.numel())
    empty = [*(Tensor.empty(*tensor.shape) for tensor in (offset, gates, candidate)), Tensor.empty(scratch)]
    given = [dlast, outputs[1], gates, candidate, *transposed]
    doffset, *dweights, _ = launch("diffusion_backward", empty, given, sizes, 2 * _work(sizes))
    return [None, doffset, *(dweight.transpose(0, 1) for dweight in dweights), None, None, None]


def _work(sizes: dict[str, int]) -> int:
    cells = sizes["BATCH"] * sizes["NODES"] * sizes["STEPS"]
    return cells * 3 * (1 + sizes["MATRICES"]) * sizes["HIDDEN"] * (sizes["FEATURES"] + sizes["HIDDEN"])
