"""Tensors that own their memory, read and written in place without tracing anything."""

import mmap
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from tinygrad import Device, Tensor, UOp, dtypes
from tinygrad.device import Buffer, BufferSpec
from tinygrad.dtype import DType, _to_np_dtype, strong_dtype
from tinygrad.helpers import mv_address, to_mv
from tinygrad.runtime import ops_cpu
from tinygrad.runtime.support.hcq import HCQBuffer, MMIOInterface

from forecastlab.kernels.launching.patching import patched

_HUGE_PAGE = 2 << 20  # bytes
_allocate_plainly = ops_cpu.CPUAllocator._alloc
_INTEGERS = {"i": dtypes.int32, "u": dtypes.uint32}
_constants: WeakValueDictionary[int, Tensor] = WeakValueDictionary()  # by id
_views: WeakKeyDictionary[UOp, np.ndarray] = WeakKeyDictionary()  # a key keeps its memory alive


def stored(values: np.ndarray, dtype: DType | None = None) -> Tensor:
    """A new tensor on the current device, by default of 32-bit numbers. Booleans then become floats."""
    values = np.asarray(values)
    dtype = dtype or _INTEGERS.get(values.dtype.kind, dtypes.float32)
    if not values.size:
        return Tensor.empty(*values.shape, dtype=dtype)
    tensor = Tensor(UOp.new_buffer(Device.DEFAULT, values.size, dtype).reshape(values.shape))
    write(tensor, values)
    return tensor


def store(tensor: Tensor) -> None:
    """Computes a tensor, and makes it a `stored` one. Floats get 32 bits."""
    dtype = dtypes.float32 if tensor.is_floating_point() else strong_dtype(tensor.dtype)
    tensor.replace(stored(tensor.numpy(), dtype))


def constant(values: np.ndarray) -> Tensor:
    """Neither trained nor saved: building the network must make it again."""
    tensor = stored(values).is_param_(False)
    _constants[id(tensor)] = tensor
    return tensor


def is_constant(tensor: Tensor) -> bool:
    return id(tensor) in _constants


def write(tensor: Tensor, values: np.ndarray) -> None:
    """Replaces the values of a `stored` tensor."""
    if (view := _view(tensor)) is not None:
        view[...] = np.reshape(values, view.shape)
    elif tensor.numel():
        buffer = _buffer(tensor)
        flat: np.ndarray = np.array(values, _numpy_type(tensor), order="C").reshape(tensor.numel())
        buffer.allocator._copyin(buffer._buf, flat.data.cast("B"))


def read(tensor: Tensor) -> np.ndarray:
    """A copy of a tensor that is `stored` or `owned`, and realized."""
    if (view := _view(tensor)) is not None:
        return view.copy()
    values: np.ndarray = np.empty(tensor.shape, _numpy_type(tensor))
    if values.size:
        buffer = _buffer(tensor)
        buffer.allocator._copyout(values.reshape(-1).data.cast("B"), buffer._buf)
    return values


def _view(tensor: Tensor) -> np.ndarray | None:
    """The tensor's memory, on a CPU. Its kernels have ended by now, and tinygrad is slow to find that out."""
    view = _views.get(tensor.uop)
    if view is None and tensor.device == "CPU" and tensor.numel():
        buffer = _buffer(tensor)
        memory: np.ndarray = np.frombuffer(to_mv(buffer._buf.va_addr, buffer.nbytes), _numpy_type(tensor))
        view = _views[tensor.uop] = memory.reshape(tensor.max_shape)
    return view


def owned(tensor: Tensor) -> Tensor:
    """A computed tensor that, once realized, is neither a view nor a constant."""
    return tensor.clone(Device.DEFAULT)


def alias(tensor: Tensor) -> Tensor:
    """A new tensor over the same memory. Assigning to it changes the original's values, but not its graph."""
    return Tensor(tensor.uop)


def is_stored(tensor: Tensor) -> bool:
    """Whether it has memory of its own on the current device, with nothing left to compute."""
    usable = tensor.device == Device.DEFAULT and (tensor.dtype == dtypes.float32 or not tensor.is_floating_point())
    return usable and tensor.uop.has_buffer_identity() and tensor.uop.is_realized


def in_huge_pages() -> AbstractContextManager[None]:
    """tinygrad maps shared memory, which Linux keeps in small pages. Finding those takes a kernel much of its time."""
    if not hasattr(mmap, "MADV_HUGEPAGE"):
        return nullcontext()
    return patched(ops_cpu.CPUAllocator, _alloc=_allocate)


def _allocate(allocator: ops_cpu.CPUAllocator, size: int, options: BufferSpec) -> HCQBuffer:
    if size < _HUGE_PAGE or options.external_ptr is not None:
        return _allocate_plainly(allocator, size, options)
    memory = mmap.mmap(-1, size, mmap.MAP_ANON | mmap.MAP_PRIVATE)
    with suppress(OSError):  # where the system has none
        memory.madvise(mmap.MADV_HUGEPAGE)
    address = mv_address(memory)
    return HCQBuffer(address, size, meta=memory, view=MMIOInterface(address, size, fmt="B"), owner=allocator.dev)


def _buffer(tensor: Tensor) -> Buffer:
    buffer = cast(Buffer, tensor.uop.base.buffer).ensure_allocated()
    assert buffer.nbytes == tensor.nbytes(), "the tensor is a view"
    return buffer


def _numpy_type(tensor: Tensor) -> type:
    return cast(type, _to_np_dtype(tensor.dtype))
