"""Tensors that own their memory, read and written in place without tracing anything."""

from typing import cast

import numpy as np
from tinygrad import Device, Tensor, UOp, dtypes
from tinygrad.device import Buffer

_TYPES = {"f": (np.float32, dtypes.float32), "i": (np.int32, dtypes.int32), "u": (np.uint32, dtypes.uint32)}


def stored(values: np.ndarray) -> Tensor:
    """A new tensor of 32-bit numbers on the current device. Booleans become floats."""
    values = np.asarray(values)
    dtype = _TYPES.get(values.dtype.kind, _TYPES["f"])[1]
    if not values.size:
        return Tensor.empty(*values.shape, dtype=dtype)
    tensor = Tensor(UOp.new_buffer(Device.DEFAULT, values.size, dtype).reshape(values.shape))
    write(tensor, values)
    return tensor


def write(tensor: Tensor, values: np.ndarray) -> None:
    """Replaces the values of a `stored` tensor."""
    flat: np.ndarray = np.ascontiguousarray(values, _numpy_type(tensor)).reshape(tensor.numel())
    if flat.size:
        buffer = _buffer(tensor)
        buffer.allocator._copyin(buffer._buf, (flat if flat.flags.writeable else flat.copy()).data.cast("B"))


def read(tensor: Tensor) -> np.ndarray:
    """A copy of a tensor that is `stored` or `owned`, and realized."""
    values: np.ndarray = np.empty(tensor.shape, _numpy_type(tensor))
    if values.size:
        buffer = _buffer(tensor)
        assert buffer.nbytes == values.nbytes, "the tensor is a view"
        buffer.allocator._copyout(values.reshape(-1).data.cast("B"), buffer._buf)
    return values


def owned(tensor: Tensor) -> Tensor:
    """A computed tensor that, once realized, is neither a view nor a constant."""
    return tensor.clone(Device.DEFAULT)


def alias(tensor: Tensor) -> Tensor:
    """A new tensor over the same memory. Assigning to it changes the original's values, but not its graph."""
    return Tensor(tensor.uop)


def is_realized(tensor: Tensor) -> bool:
    """Whether its values are in memory, with nothing left to compute."""
    return tensor.uop.is_realized


def _buffer(tensor: Tensor) -> Buffer:
    return cast(Buffer, tensor.uop.base.buffer).ensure_allocated()


def _numpy_type(tensor: Tensor) -> type:
    return next(numpy_type for numpy_type, dtype in _TYPES.values() if dtype == tensor.dtype)
