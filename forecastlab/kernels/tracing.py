"""Look into what is being traced, and keep a network from running parts of it early."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from tinygrad import Tensor
from tinygrad.tensor import all_tensors

from forecastlab.errors import UserError
from forecastlab.kernels.patching import patched


def is_same(first: Tensor, second: Tensor) -> bool:
    """Whether both stand for one computation."""
    return first.uop is second.uop


def depends_on(result: Tensor, sources: Iterable[Tensor]) -> bool:
    """Whether computing the result reads one of the sources."""
    nodes = result.uop.toposort(enter_calls=False)
    return any(source.uop.base in nodes and source.device is not None for source in sources)


def live_tensors() -> list[Tensor]:
    return [tensor for reference in list(all_tensors) if (tensor := reference()) is not None]


@contextmanager
def deferred() -> Iterator[None]:
    """`realize` would cut the gradient off, so it does nothing. Reading a value is an error."""

    def read_values(_: Tensor) -> NoReturn:
        raise UserError(
            "The network reads a tensor's values with numpy(), item() or tolist(), but its call is traced only once.",
            "Compute with tensors; `condition.where(a, b)` takes the place of an `if`.",
        )

    def realize(tensor: Tensor, *_: Tensor, **__: Any) -> Tensor:
        return tensor

    with patched(Tensor, realize=realize, _buffer=read_values):
        yield
