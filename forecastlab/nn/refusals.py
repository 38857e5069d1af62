"""What a network's call may not do. It is traced once and then replayed, and a replay runs no Python."""

import pickle
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from tinygrad import Tensor, dtypes, nn

from forecastlab.errors import UserError
from forecastlab.kernels.launching.memory import alias
from forecastlab.kernels.runtime.tracing import depends_on, is_same, structure
from forecastlab.nn.members import Snapshot, members, parameters

_MOST_COMPARED_VALUES = 100_000  # of a NumPy array among the attributes
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_USE_A_BUFFER = "Keep state in a tensor marked with .is_param_(False), and draw random numbers with Tensor.rand."


def check_batch_norms(layers: Mapping[str, nn.BatchNorm]) -> None:
    for name, layer in layers.items():
        if not layer.track_running_stats:
            raise UserError(
                f"The BatchNorm `{name}` has no running statistics, so a forecast would read later origins' data.",
                "Leave track_running_stats at True.",
            )


def check_weights(
    result: Tensor, trained: Mapping[str, Tensor], before: Snapshot, out_of_reach: Sequence[Tensor], made: Sequence[Any]
) -> None:
    """All weights must be trained, and by the optimizer alone. `made` are the layers that the call made."""
    for name, tensor in trained.items():
        if not is_same(tensor, before.values[name]):
            raise UserError(
                f"The network assigns to `{name}`, which is trained.",
                "Mark a tensor that holds state with .is_param_(False).",
            )
    for layer in made:
        if parameters(layer) or isinstance(layer, nn.BatchNorm):
            raise UserError(
                f"The network makes a {type(layer).__name__} in its call, where it would never be trained.",
                "Make it in `build`; `shapes` gives the inputs' sizes.",
            )
    for tensor in out_of_reach:
        if depends_on(result, [tensor]):
            raise UserError(
                f"The network uses weights of shape {tensor.shape} that are not among its attributes.",
                "Keep every layer in an attribute, a list or a dict, not in a closure or a slot, or it is not trained.",
            )


def check_forecast(
    result: Tensor, changes: Mapping[str, Tensor], before: Snapshot, batch_norms: Mapping[str, nn.BatchNorm]
) -> None:
    """A change to the state is dropped after a forecast, but must not have entered it."""
    for name, value in changes.items():
        normalised_by_batch = name.rpartition(".")[0] in batch_norms
        if normalised_by_batch or (depends_on(value, [before.values[name]]) and depends_on(result, [value])):
            raise UserError(
                f"The network changes `{name}` while it forecasts, so one forecast would depend on others.",
                "Change it only `if forecastlab.nn.is_training()`.",
            )


def check_next_call(
    function: Callable[[], Tensor],
    result: Tensor,
    changes: Mapping[str, Tensor],
    before: Snapshot,
    at_first: Mapping[str, bytes],
    inputs: Sequence[Tensor],
) -> None:
    """Tensors and other values that the call left behind are harmless, unless a second call builds on them."""
    network, sources = before.network, [*inputs, *before.values.values()]
    buffers = {id(before.tensors[name]) for name in changes}
    left = {
        name: tensor
        for name, tensor in members(network, Tensor)
        if tensor is not before.tensors.get(name) and id(before.tensors.get(name)) not in buffers
        if depends_on(tensor, sources)
    }
    after_one = python_values(network)
    changed = [name for name, value in after_one.items() if at_first.get(name) != value]
    if not left and not changed:
        return
    first_call = structure([result, *changes.values()])
    for name, tensor in members(network, Tensor):  # the second call starts from the same state as the first
        if id(before.tensors.get(name)) in buffers:
            tensor.replace(before.values[name])
    markers = {name: _marked(tensor) for name, tensor in left.items()}
    result = function()
    for name, marker in markers.items():
        if depends_on(result, [marker]):
            raise UserError(
                f"The network keeps `{name}` from one call to the next, which a traced call cannot do.",
                "Make it in `build` with its final shape, and mark it with .is_param_(False) if it is not trained.",
            )
    after_two, now = python_values(network), dict(members(network, Tensor))
    for name in changed:
        if after_two.get(name) != after_one[name]:
            raise UserError(
                f"The network changes `{name}` in every call, but its Python runs only once.", _USE_A_BUFFER
            )
    if changed and structure([result, *(now[name].cast(value.dtype) for name, value in changes.items())]) != first_call:
        raise UserError(
            f"The network's first call sets `{changed[0]}` and differs from the next, but every step repeats it.",
            _USE_A_BUFFER,
        )


def python_values(network: Any) -> dict[str, bytes]:
    """What a call could change outside of tensors, in a form that can be compared."""
    values = {"numpy.random": pickle.dumps(np.random.get_state()), "random": pickle.dumps(random.getstate())}
    for name, value in members(network, (int, float, np.number, np.ndarray, *_GENERATORS)):
        if isinstance(value, _GENERATORS):
            values[name] = pickle.dumps(value)
        elif np.size(value) <= _MOST_COMPARED_VALUES:
            values[name] = np.asarray(value).tobytes()
    return values


def _marked(tensor: Tensor) -> Tensor:
    """Gives the tensor new memory, by which any use of it can be found."""
    dtype = dtypes.float32 if tensor.dtype in dtypes.weaks else tensor.dtype
    return alias(tensor.replace(Tensor.empty(*tensor.shape, dtype=dtype)))
