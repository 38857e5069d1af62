"""Send tinygrad's own layers to the fused kernels while a network is traced.

Each function here stands in for the method of its name. It returns None for a case that it does not cover, which
tinygrad then handles, and so also words the error for a wrong call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

from tinygrad import Tensor, UOp, dtypes, nn
from tinygrad.helpers import ALLOW_DEVICE_USAGE, TRAINING, argfix, make_tuple, resolve_pool_pads

from forecastlab.kernels.attention.attention import attention
from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.launching.memory import alias
from forecastlab.kernels.launching.patching import patched
from forecastlab.kernels.norms.batch_norm import batch_norm
from forecastlab.kernels.norms.norm import norm
from forecastlab.kernels.products import products

_WIDEST_NORM = 1 << 14  # its kernel keeps a few rows on the stack
_MOST_COPIES = 32  # of a value, in overlapping windows
# Outputs of layers with a bias on each channel, and how to compute them with that bias left out of the gradient.
_with_fixed_bias: WeakKeyDictionary[UOp, Callable[[], Tensor]] = WeakKeyDictionary()


@contextmanager
def routed_to_kernels() -> Iterator[None]:
    methods = (_dot, _linear, _conv2d, _layernorm, _scaled_dot_product_attention)
    replacements = {fused.__name__[1:]: _or_else(fused, getattr(Tensor, fused.__name__[1:])) for fused in methods}
    with (
        patched(Tensor, **replacements, einsum=staticmethod(_or_else(_einsum, Tensor.einsum))),
        patched(Tensor, _pool=_or_else(_pool, Tensor._pool), sigmoid=_finite_gradient(Tensor.sigmoid)),
        patched(nn.LayerNorm, __call__=_or_else(_layer_norm, nn.LayerNorm.__call__)),
        patched(nn.BatchNorm, __call__=_or_else(_batch_norm, nn.BatchNorm.__call__)),
    ):
        yield


def _or_else(fused: Callable[..., Tensor | None], plain: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(plain)
    def method(*arguments: Any, **keywords: Any) -> Tensor:
        # Another thread's tensors stay plain. So do those inside a `@function`, which may take no memory of its own.
        result = fused(*arguments, **keywords) if FUSED.get() and ALLOW_DEVICE_USAGE else None
        return plain(*arguments, **keywords) if result is None else result

    return method


def _finite_gradient(sigmoid: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """tinygrad's is NaN below -88, where its exponential overflows. `gelu` gets there from -10."""
    return lambda x: sigmoid((x < -87).where(-87, x))


def _suit(*tensors: Tensor | None, dtype: Any = None) -> bool:
    """Kernels take 32-bit floats in memory. A tensor without a device is a constant that has none."""
    given = [tensor for tensor in tensors if tensor is not None]
    in_memory = all(isinstance(x, Tensor) and x.device == "CPU" and x.ndim and x.numel() for x in given)
    return in_memory and all(x.dtype == dtypes.float32 for x in given) and dtype in (None, dtypes.float32)


def _dot(self: Tensor, w: Tensor, dtype: Any = None) -> Tensor | None:
    if not _suit(self, w, dtype=dtype) or self.shape[-1] != w.shape[-min(w.ndim, 2)]:
        return None
    return products.matmul(self, w)


def _linear(self: Tensor, weight: Tensor, bias: Tensor | None = None, dtype: Any = None) -> Tensor | None:
    if bias is None or not _suit(self, weight, bias, dtype=dtype) or weight.shape != (self.shape[-1], *bias.shape):
        return None
    if bias.ndim != 1:
        return None
    layer = partial(products.matmul, alias(self), weight)
    return _biased_by_channel(layer, bias) if self.ndim == 2 else layer(bias)


def _biased_by_channel(layer: Callable[[Tensor | None], Tensor], bias: Tensor | None) -> Tensor:
    y = layer(bias)
    if bias is not None:
        _with_fixed_bias[y.uop] = partial(layer, bias.detach())
    return y


def _einsum(formula: str, *operands: Tensor, dtype: Any = None) -> Tensor | None:
    given, arrow, result = formula.replace(" ", "").partition("->")
    tensors, labels = argfix(*operands), given.split(",")
    if not arrow or "." in formula or len(tensors) != 2 or not _suit(*tensors, dtype=dtype):
        return None
    distinct = all(len(set(names)) == len(names) for names in (*labels, result))
    if not distinct or [len(names) for names in labels] != [x.ndim for x in tensors] or set(result) - set(given):
        return None
    return products.einsum(tensors[0], labels[0], tensors[1], labels[1], result)


def _conv2d(
    self: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    groups: int = 1,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dtype: Any = None,
) -> Tensor | None:
    if not _suit(self, weight, bias, dtype=dtype) or not 2 < self.ndim == weight.ndim:
        return None
    outputs, channels, *taps = weight.max_shape
    if self.shape[1] != groups * channels or outputs % groups or (bias is not None and bias.shape != (outputs,)):
        return None
    x = self.pad(resolve_pool_pads(padding, len(taps)))
    stride, dilation = make_tuple(stride, len(taps)), make_tuple(dilation, len(taps))
    if not _window_fits(x, taps, dilation):
        return None
    return _biased_by_channel(partial(products.convolve, alias(x), weight, groups, stride, dilation), bias)


def _pool(
    self: Tensor, k_: Sequence[int], stride: int | Sequence[int] = 1, dilation: int | Sequence[int] = 1
) -> Tensor | None:
    """The windows of pooling and of `unfold`. tinygrad's gradient of them is very slow."""
    stride, dilation = make_tuple(stride, len(k_)), make_tuple(dilation, len(k_))
    if not _suit(self) or self.ndim <= len(k_) or prod(k_) > _MOST_COPIES * prod(stride):
        return None
    return products.windows(self, k_, stride, dilation) if _window_fits(self, k_, dilation) else None


def _window_fits(x: Tensor, taps: Sequence[int], dilation: Sequence[int]) -> bool:
    lengths = x.max_shape[-len(taps) :]
    return all((tap - 1) * gap < length for tap, gap, length in zip(taps, dilation, lengths, strict=True))


def _layernorm(self: Tensor, axis: int | tuple[int, ...] = -1, eps: float = 1e-5) -> Tensor | None:
    return _normalised(self, axis, eps, None, None)


def _layer_norm(self: nn.LayerNorm, x: Tensor) -> Tensor | None:
    if self.weight is None or self.bias is None or x.shape[-self.weight.ndim :] != self.weight.shape:
        return None
    return _normalised(x, self.axis, self.eps, self.weight, self.bias)


def _normalised(
    x: Tensor, axis: int | tuple[int, ...], eps: float, scale: Tensor | None, shift: Tensor | None
) -> Tensor | None:
    axes = make_tuple(axis, 1)
    last = range(x.ndim - len(axes), x.ndim)
    if not _suit(x, scale, shift) or sorted(index + x.ndim if index < 0 else index for index in axes) != list(last):
        return None
    width = prod(x.max_shape[last.start :])
    if width > _WIDEST_NORM:
        return None
    if scale is None or shift is None:
        scale, shift = Tensor.ones(width), Tensor.zeros(width)
    return norm(x.reshape(-1, width), scale.flatten(), shift.flatten(), eps).reshape(x.shape)


def _batch_norm(self: nn.BatchNorm, x: Tensor) -> Tensor | None:
    own_statistics = type(self).calc_stats is not nn.BatchNorm.calc_stats
    if own_statistics or not (TRAINING and self.track_running_stats and _suit(x, self.weight, self.bias)):
        return None
    if x.shape[1:2] != self.running_mean.shape or (count := x.max_numel() // x.max_shape[1]) == 1:
        return None
    # The norm cancels such a bias. Its gradient would be rounding error alone, which Adam blows up into full steps.
    if x.uop in _with_fixed_bias:
        x = _with_fixed_bias[x.uop]()
    scale = Tensor.ones(x.shape[1]) if self.weight is None else self.weight
    y, moments = batch_norm(x, scale, Tensor.zeros(x.shape[1]) if self.bias is None else self.bias, self.eps)
    self.running_mean.assign(self.running_mean.lerp(moments[0], self.momentum))
    self.running_var.assign(self.running_var.lerp(moments[1] * (count / (count - 1)), self.momentum))
    self.num_batches_tracked += 1
    return y


def _scaled_dot_product_attention(
    self: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    enable_gqa: bool = False,
) -> Tensor | None:
    """With a mask or dropout, its two products still reach `_dot`."""
    if attn_mask is not None or (TRAINING and dropout_p) or not _suit(self, key, value) or self.ndim < 3:
        return None
    *leading, queries, size = self.max_shape
    if key.shape != value.shape or key.shape != (*leading, key.shape[-2], size):
        return None
    if is_causal and key.shape[-2] != queries:  # tinygrad then aligns the first positions, and the kernel the last
        return None
    heads = leading[-1] if self.ndim > 3 else 1

    def heads_last(x: Tensor) -> Tensor:
        """Where the heads were split off a layer's output, this undoes it, and nothing is copied."""
        return x.reshape(-1, heads, x.shape[-2], size).transpose(1, 2).flatten(2)

    y = attention(heads_last(self), heads_last(key), heads_last(value), heads, is_causal, size**-0.5, None, None)
    return y.reshape(-1, queries, heads, size).transpose(1, 2).reshape(self.shape)
