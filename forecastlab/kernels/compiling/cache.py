"""Keep tinygrad's schedules and programs on disk. Of its own accord it keeps only what the C compiler made."""

import hashlib
import pickle
import zlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from tinygrad import UOp
from tinygrad.helpers import diskcache_get, diskcache_put
from tinygrad.schedule import create_linear_with_vars, schedule_cache
from tinygrad.uop.ops import CallInfo, Ops

_SCHEDULES, _PROGRAMS = "forecastlab_schedules", "forecastlab_programs"  # tables of tinygrad's cache


def cached_schedule(call: UOp) -> tuple[UOp, dict[str, int]]:
    """In place of `create_linear_with_vars`, which lists the kernels that compute a graph of tensors."""
    graph = call.src[0]
    key = graph_key(graph)
    if (packed := diskcache_get(_SCHEDULES, key)) is not None:
        return create_linear_with_vars(call.replace(src=(pickle.loads(zlib.decompress(packed)), *call.src[1:])))
    scheduled = create_linear_with_vars(call)
    if graph.key in schedule_cache:  # compressed, as it repeats the source of each fused kernel
        diskcache_put(_SCHEDULES, key, zlib.compress(pickle.dumps(schedule_cache.pop(graph.key)), 1))
    return scheduled


def stored_program(key: object) -> UOp | None:
    return diskcache_get(_PROGRAMS, _digest(key))


def store_program(key: object, program: UOp) -> UOp:
    """Returns what is stored: the program without its source and the steps towards it, which are slow to load."""
    sink, linear, _, binary = program.src
    parameters = tuple(node for node in linear.src if node.op is Ops.PARAM)
    parts = (sink.replace(src=parameters), linear.replace(src=parameters), UOp(Ops.SOURCE, arg=""), binary)
    return diskcache_put(_PROGRAMS, _digest(key), program.replace(src=parts))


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
    return _digest(described)


def _digest(value: object) -> str:
    return hashlib.sha256(f"{_makers()}{value!r}".encode()).hexdigest()


@cache
def _makers() -> str:
    """Changes with any code that decides what is stored."""
    names = ("cache.py", "programs.py", "loops.py", "expressions.py")
    sources = b"".join((files(__package__) / name).read_bytes() for name in names)
    return version("tinygrad") + hashlib.sha256(sources).hexdigest()
