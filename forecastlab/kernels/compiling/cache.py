"""Keep tinygrad's schedules and programs on disk. Of its own accord it keeps only what the C compiler made."""

import hashlib

from tinygrad import UOp
from tinygrad.schedule import create_linear_with_vars, schedule_cache
from tinygrad.uop.ops import CallInfo, Ops

from forecastlab.kernels.compiling.compiler import kernel_database


def cached_schedule(call: UOp) -> tuple[UOp, dict[str, int]]:
    """In place of `create_linear_with_vars`, which lists the kernels that compute a graph of tensors."""
    graph = call.src[0]
    key = graph_key(graph)
    if (known := kernel_database().get("schedules", key)) is not None:
        return create_linear_with_vars(call.replace(src=(known, *call.src[1:])))
    scheduled = create_linear_with_vars(call)
    if graph.key in schedule_cache:
        kernel_database().put("schedules", key, schedule_cache.pop(graph.key))
    return scheduled


def stored_program(key: object) -> UOp | None:
    return kernel_database().get("programs", key)


def store_program(key: object, program: UOp) -> UOp:
    """Returns what is stored: the program without its source and the steps towards it, which are slow to load."""
    sink, linear, _, binary = program.src
    parameters = tuple(node for node in linear.src if node.op is Ops.PARAM)
    parts = (sink.replace(src=parameters), linear.replace(src=parameters), UOp(Ops.SOURCE, arg=""), binary)
    kernel_database().put("programs", key, lean := program.replace(src=parts))
    return lean


def graph_key(graph: UOp, anonymous: bool = False) -> str:
    """Unlike `UOp.key`, it is the same in every process: that one holds the addresses of gradient functions.

    If `anonymous`, it does not tell buffers of one size apart.
    """
    numbers: dict[UOp, int] = {}
    described = []
    for node in graph.toposort():
        argument = node.arg.__reduce__()[1] if isinstance(node.arg, CallInfo) else node.arg
        if anonymous and node.op is Ops.BUFFER:
            argument = None
        described.append((node.op, node.dtype, argument, node.tag, [numbers[source] for source in node.src]))
        numbers[node] = len(numbers)
    return hashlib.sha256(repr(described).encode()).hexdigest()
