"""Find a network's layers and tensors among its attributes."""

from collections.abc import Iterator
from logging import Logger
from types import ModuleType
from typing import Any

from tinygrad import Tensor

from forecastlab.kernels.launching.memory import alias, is_constant


def members(layer: Any, kind: Any) -> Iterator[tuple[str, Any]]:
    """Everything of that kind in a layer's attributes, lists and dicts, with its dotted path."""
    return ((path, value) for path, value in _walk(layer, "", set()) if isinstance(value, kind))


def _walk(value: Any, path: str, ancestors: set[int]) -> Iterator[tuple[str, Any]]:
    if id(value) in ancestors:  # a layer may refer back to its parent
        return
    yield path, value
    ancestors.add(id(value))
    for name, child in children(value).items():
        yield from _walk(child, f"{path}.{name}" if path else str(name), ancestors)
    ancestors.remove(id(value))


def children(layer: Any) -> dict[Any, Any]:
    if isinstance(layer, list | tuple):
        return dict(enumerate(layer))
    if isinstance(layer, Tensor | type | ModuleType | Logger):
        return {}
    found = getattr(layer, "__dict__", layer)
    return found if isinstance(found, dict) else {}


def in_slots(layer: Any) -> list[Any]:
    """What `members` does not look into."""
    slotted = [value for _, value in members(layer, object) if not isinstance(value, Tensor)]
    return [getattr(value, name, None) for value in slotted for name in getattr(type(value), "__slots__", ())]


def parameters(layer: Any) -> dict[str, Tensor]:
    """The tensors that are trained, by name. One that two layers share is listed once."""
    return {name: tensor for name, tensor in _tensors(layer).items() if _is_trained(tensor)}


def buffers(layer: Any) -> dict[str, Tensor]:
    """The tensors that are saved but not trained, such as running statistics."""
    return {
        name: tensor for name, tensor in _tensors(layer).items() if not (_is_trained(tensor) or is_constant(tensor))
    }


def _tensors(layer: Any) -> dict[str, Tensor]:
    unique = {id(tensor): (name, tensor) for name, tensor in members(layer, Tensor)}
    return {name: tensor for name, tensor in unique.values() if tensor.numel()}


def _is_trained(tensor: Tensor) -> bool:
    return tensor.is_param and tensor.is_floating_point()


class Snapshot:
    """A network's tensors by name, with the values that they stand for now."""

    def __init__(self, network: Any) -> None:
        self.network, self.tensors = network, dict(members(network, Tensor))
        self.values = {name: alias(tensor) for name, tensor in self.tensors.items()}
        self._holders = [(holder, dict(children(holder))) for _, holder in members(network, object)]

    def restore(self) -> None:
        """Undoes assignments to the tensors, and to the attributes and entries that hold tensors."""
        for name, tensor in self.tensors.items():
            tensor.replace(self.values[name])
        for holder, held in self._holders:
            now = children(holder)
            moved = [key for key in {*now, *held} if now.get(key) is not held.get(key)]
            moved = [key for key in moved if any(members([now.get(key), held.get(key)], Tensor))]
            if moved and isinstance(holder, list):
                holder[:] = held.values()
                continue
            for key in moved:
                if key in held:
                    now[key] = held[key]
                else:
                    del now[key]
