"""Products and convolutions, with their gradients, against NumPy in 64 bits."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from tinygrad import Tensor

from forecastlab.kernels.launching.memory import owned, read, stored
from forecastlab.kernels.products import products
from forecastlab.kernels.runtime.device import running_on
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.support.settings import DeviceSettings

SIZE = st.sampled_from([1, 2, 3, 7, 8, 11, 16, 21, 33])
RANDOM = np.random.default_rng(0)


def computed(function, arrays, dy, threads=1):
    """The result, and the gradients of its product with dy."""
    with running_on(DeviceSettings(threads=threads), training=True):
        tensors, weights = [stored(values) for values in arrays], stored(dy)

        def traced():
            result = function(*tensors)
            return [owned(tensor) for tensor in (result, *result.gradient(*tensors, gradient=weights))]

        return [read(tensor) for tensor in Replay(traced, jit=True)()]


def assert_close(found, wanted):
    for got, right in zip(found, wanted, strict=True):
        np.testing.assert_allclose(got, right, atol=1e-5 * max(1, abs(right).max()))


@st.composite
def formulas(draw):
    """Each axis lies in two or three of the tensors, at any place."""
    places = draw(st.lists(st.sampled_from(["ab", "ac", "bc", "abc"]), min_size=0, max_size=2))
    places = dict(zip("ijklm", ["ab", "ac", "bc", *places], strict=False))
    labels = ["".join(draw(st.permutations([axis for axis in places if x in places[axis]]))) for x in "abc"]
    return labels, {axis: draw(SIZE) for axis in places}


@pytest.mark.long
@settings(max_examples=4)
@given(formulas())
@example((["ji", "ik", "jk"], {"j": 401, "i": 263, "k": 137}))  # several blocks of each kind, the last ones short
@example((["ij", "ik", "jk"], {"j": 5, "i": 3000, "k": 9}))  # a long sum, in parts
@example((["ji", "lik", "ljk"], {"j": 13, "i": 13, "k": 11, "l": 23}))  # short runs, as in a graph's diffusion
def test_an_einstein_sum(case):
    (of_a, of_b, of_c), sizes = case
    a, b, dc = (RANDOM.normal(size=[sizes[axis] for axis in labels]) for labels in (of_a, of_b, of_c))
    found = computed(lambda x, y: products.einsum(x, of_a, y, of_b, of_c), [a, b], dc)
    sums = [(f"{of_a},{of_b}->{of_c}", a, b), (f"{of_c},{of_b}->{of_a}", dc, b), (f"{of_c},{of_a}->{of_b}", dc, a)]
    assert_close(found, [np.einsum(*arguments, optimize=True) for arguments in sums])


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("a", "b"), [((3, 1, 4, 5), (2, 5, 6)), ((5,), (2, 5, 3)), ((4, 5), (5,))])
def test_matmul_broadcasts_as_numpy_does(a, b):
    a, b = RANDOM.normal(size=a), RANDOM.normal(size=b)
    with running_on(DeviceSettings()):
        assert_close([products.matmul(stored(a), stored(b)).numpy()], [a @ b])


def test_a_tensor_times_its_own_transpose_gets_both_gradients():
    x, dy = RANDOM.normal(size=(5, 9)), RANDOM.normal(size=(5, 5))
    assert_close(computed(lambda x: products.matmul(x, x.T), [x], dy), [x @ x.T, (dy + dy.T) @ x])


def windows_of(x, taps, stride, dilation):
    """[example, channel, *position, *tap]"""
    reach = [(tap - 1) * gap + 1 for tap, gap in zip(taps, dilation, strict=True)]
    every = sliding_window_view(x, reach, axis=tuple(range(2, x.ndim)))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def added_back(dwindows, shape, taps, stride, dilation):
    places = windows_of(np.arange(np.prod(shape)).reshape(shape), taps, stride, dilation)
    return np.bincount(places.ravel(), dwindows.ravel(), np.prod(shape)).reshape(shape)


@st.composite
def convolutions(draw):
    small = st.integers(1, 3)
    along = draw(st.lists(st.tuples(SIZE, st.integers(1, 4), small, small), min_size=1, max_size=2))
    lengths = [spare + (tap - 1) * gap for spare, tap, _, gap in along]
    return (
        draw(small),
        draw(small),
        draw(SIZE),
        draw(SIZE),
        lengths,
        *list(zip(*along, strict=True))[1:],
        draw(st.booleans()),
    )


@pytest.mark.long
@settings(max_examples=4)
@given(convolutions())
@example((3, 1, 8, 19, [150], (3,), (1,), (4,), False))  # runs in pieces
@example((2, 5, 1, 1, [9, 14], (3, 5), (1, 1), (1, 1), False))  # depthwise
@example((2, 1, 9, 4, [20], (2,), (3,), (1,), True))  # a stride that leaves rows unread
def test_a_convolution(case):
    examples, groups, channels, outputs, lengths, taps, stride, dilation, channels_last = case
    x = RANDOM.normal(size=(examples, groups * channels, *lengths))
    weight, bias = RANDOM.normal(size=(groups * outputs, channels, *taps)), RANDOM.normal(size=groups * outputs)
    windows = windows_of(x, taps, stride, dilation)
    positions = windows.shape[2 : x.ndim]
    flat = windows.reshape(examples, groups, channels, np.prod(positions), -1)
    filters = weight.reshape(groups, outputs, channels, -1)
    y = np.einsum("egcpt,goct->egop", flat, filters, optimize=True) + bias.reshape(groups, outputs, 1)
    dy = RANDOM.normal(size=y.shape)
    dx = added_back(np.einsum("egop,goct->egcpt", dy, filters, optimize=True), x.shape, taps, stride, dilation)
    dweight = np.einsum("egop,egcpt->goct", dy, flat, optimize=True).reshape(weight.shape)

    order = (0, *range(2, x.ndim), 1) if channels_last else tuple(range(x.ndim))

    def convolve(x, weight, bias):
        return products.convolve(x.permute(np.argsort(order).tolist()), weight, groups, stride, dilation, bias)

    shape = (examples, groups * outputs, *positions)
    found = computed(convolve, [x.transpose(order), weight, bias], dy.reshape(shape))
    assert_close(found, [y.reshape(shape), dx.transpose(order), dweight, dy.sum((0, 3)).ravel()])


def test_windows_and_their_gradient():
    x, sizes = RANDOM.normal(size=(3, 2, 9, 14)), ((2, 3), (2, 1), (1, 2))
    wanted = windows_of(x, *sizes)
    dy = RANDOM.normal(size=wanted.shape)
    assert_close(computed(lambda x: products.windows(x, *sizes), [x], dy), [wanted, added_back(dy, x.shape, *sizes)])


def test_threads_change_no_digit():
    arrays, dy = [RANDOM.normal(size=(40, 24, 302)), RANDOM.normal(size=(24, 24, 3))], RANDOM.normal(size=(40, 24, 300))

    def convolve(x: Tensor, weight: Tensor):
        return products.convolve(x, weight, 1, (1,), (1,), None)

    for one, three in zip(*(computed(convolve, arrays, dy, threads) for threads in (1, 3)), strict=True):
        np.testing.assert_array_equal(one, three)
