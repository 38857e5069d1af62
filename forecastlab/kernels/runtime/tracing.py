"""Look into what is being traced, and keep a network from running parts of it early."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from tinygrad import Tensor, UOp, nn
from tinygrad.tensor import all_tensors

from forecastlab.errors import UserError
from forecastlab.kernels.compiling.cache import graph_key
from forecastlab.kernels.launching.patching import patched

_NORMS = (nn.BatchNorm, nn.LayerNorm, nn.GroupNorm, nn.InstanceNorm, nn.RMSNorm)
_LAYERS: tuple[Any, ...] = (nn.Linear, nn.Conv2d, nn.Embedding, nn.LSTMCell, *_NORMS)


def is_same(first: Tensor, second: Tensor) -> bool:
    """Whether both stand for one computation."""
    return first.uop is second.uop


def depends_on(result: Tensor, sources: Iterable[Tensor]) -> bool:
    """Whether computing the result reads one of the sources."""
    nodes = result.uop.toposort(enter_calls=False)
    return any(source.uop.base in nodes and source.device is not None for source in sources)


def is_view_of(view: Tensor, original: Tensor) -> bool:
    return view.uop is not original.uop and view.uop.base is original.uop


def memory_of(tensor: Tensor) -> Hashable:
    """Equal for `stored` tensors that share their memory."""
    return tensor.uop.base


def structure(tensors: Sequence[Tensor]) -> str:
    """Equal for the same computations on any memory."""
    return graph_key(UOp.sink(*(tensor.uop for tensor in tensors)), anonymous=True)


@contextmanager
def layers_made() -> Iterator[list[Any]]:
    """Lists each of tinygrad's own layers that is made meanwhile."""
    made: list[Any] = []

    def listing(initialise: Callable[..., None]) -> Callable[..., None]:
        def initialise_and_list(layer: Any, *arguments: Any, **keywords: Any) -> None:
            initialise(layer, *arguments, **keywords)
            made.append(layer)

        return initialise_and_list

    with ExitStack() as patches:
        for kind in _LAYERS:
            patches.enter_context(patched(kind, __init__=listing(kind.__init__)))
        yield made


def live_tensors() -> list[Tensor]:
    return [tensor for reference in list(all_tensors) if (tensor := reference()) is not None]


@contextmanager
def deferred(subject: str = "network") -> Iterator[None]:
    """`realize` would cut the gradient off, so it does nothing. Reading a value is an error."""

    def read_values(_: Tensor) -> NoReturn:
        raise UserError(
            f"The {subject} reads a tensor's values with numpy(), item() or tolist(), but it is traced only once.",
            "Compute with tensors; `condition.where(a, b)` takes the place of an `if`.",
        )

    def realize(tensor: Tensor, *_: Tensor, **__: Any) -> Tensor:
        return tensor

    with patched(Tensor, realize=realize, _buffer=read_values):
        yield
