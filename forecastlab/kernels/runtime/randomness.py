"""Random tensors without tinygrad's generator, whose kernel takes long to compile for each shape, and long to run."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from tinygrad import Tensor, dtypes
from tinygrad.helpers import ALLOW_DEVICE_USAGE, argfix

from forecastlab.kernels.launching.memory import stored, write
from forecastlab.kernels.launching.patching import patched


class InitialValues:
    """The numbers that tinygrad draws after `Tensor.manual_seed(seed)`, computed in NumPy."""

    def __init__(self, seed: int) -> None:
        self.drawn: list[Tensor] = []
        Tensor.manual_seed(seed)
        self._restart(seed)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        plain_uniform = Tensor.uniform

        def uniform(*shape: Any, low: float = 0.0, high: float = 1.0, **options: Any) -> Tensor:
            if options or not low < high:
                return plain_uniform(*shape, low=low, high=high, **options)
            return self._draw(argfix(*shape), low, high)

        def rand(*shape: Any, dtype: Any = None, **_: Any) -> Tensor:
            return self._draw(argfix(*shape), 0.0, 1.0).cast(dtype or dtypes.float32)

        with patched(Tensor, rand=staticmethod(rand), uniform=staticmethod(uniform), manual_seed=self._restart):
            yield

    def _restart(self, seed: int = 0) -> None:
        first_device = int.from_bytes(hashlib.sha256(bytes(4)).digest()[-4:], "big")
        self._key, self._count = np.array([[first_device], [seed % 2**32]], np.uint32), 0

    def _draw(self, shape: Sequence[int], low: float, high: float) -> Tensor:
        size, half = prod(shape), -(-prod(shape) // 2)
        key = _threefry(self._key, np.array([[self._count % 2**32], [self._count >> 32]], np.uint32))
        self._count += size
        bits = _threefry(key, np.arange(2 * half, dtype=np.uint32).reshape(2, half)).ravel()[:size]
        tensor = stored(((bits >> 9) / 2**23 * float(np.float32(high - low)) + float(np.float32(low))).reshape(shape))
        self.drawn.append(tensor.is_param_(False))
        return tensor + 0  # still to be computed, as tinygrad's is, so that assigning to a copy leaves it alone


def _threefry(key: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011), of key [2, 1] and counts [2, number]."""
    keys = (key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA)
    first, second = counts + key
    for block in range(1, 6):
        for turn in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            first += second
            second = first ^ (second << turn | second >> (32 - turn))
        first += keys[block % 3]
        second += keys[(block + 1) % 3] + block
    return np.stack([first, second])


class Noise:
    """The random tensors of a traced function, such as dropout's masks. Each is a hash of a key of its own."""

    def __init__(self) -> None:
        self._keys: list[Tensor] = []
        self._seed: Sequence[int] = (0,)

    def reseed(self, *seed: int) -> None:
        """Equal seeds give equal tensors, so a resumed fit draws what the whole one would have."""
        self._seed = seed
        for index, key in enumerate(self._keys):
            write(key, self._key(index))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around the trace."""
        self._keys.clear()
        plain_rand = Tensor.rand

        def rand(*shape: Any, **options: Any) -> Tensor:
            return (self._rand if ALLOW_DEVICE_USAGE else plain_rand)(*shape, **options)  # none in a `@function`

        with patched(Tensor, rand=staticmethod(rand)):
            yield

    @property
    def keys(self) -> Sequence[Tensor]:
        return self._keys

    def _key(self, index: int) -> np.ndarray:
        return np.random.SeedSequence([*self._seed, index]).generate_state(1)

    def _rand(self, *shape: Any, dtype: Any = None, contiguous: bool = True, **_: Any) -> Tensor:
        self._keys.append(stored(self._key(len(self._keys))).is_param_(False))
        bits = random_bits(prod(argfix(*shape)), self._keys[-1]).bitcast(dtypes.int32)
        values = (bits.float() * 2**-24).cast(dtype or dtypes.float32).reshape(*shape)
        return values.contiguous() if contiguous else values


def random_bits(count: int, key: Tensor) -> Tensor:
    """That many numbers below 2**24."""
    bits = Tensor.arange(count, dtype=dtypes.uint32) * 0x9E3779B1 + key
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # MurmurHash3's finaliser
        bits = (bits ^ (bits >> 15)) * multiplier
    return bits >> 8
