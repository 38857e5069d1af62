"""The one window table against a loop, and the one ridge solver against least squares with penalty rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.features.named import Features
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.windows import WindowTable


@given(st.integers(0, 99), st.integers(1, 5), st.sampled_from([None, 0.0, np.nan]), st.sampled_from([1, 3]))
def test_a_window_holds_its_rows_and_the_padding_outside_them(seed, length, fill, width):
    random = np.random.default_rng(seed)
    values = np.where(random.random((8, width)) < 0.2, np.nan, random.normal(size=(8, width)))
    starts, series = random.integers(-5, 14 - length, 20), random.integers(3, size=20)

    def cell(row, column):
        value = values[min(max(row, 0), 7), column % width]
        return fill if fill is not None and (np.isnan(value) or not 0 <= row < 8) else value

    expected = [[cell(start + step, own) for step in range(length)] for start, own in zip(starts, series, strict=True)]
    np.testing.assert_array_equal(WindowTable(values, -5, 13, fill, np.float64).take(starts, series, length), expected)


@given(st.integers(0, 99))
def test_ridge_equals_least_squares_with_a_row_for_each_penalty(seed):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, 30, 4)), random.normal(size=(2, 30, 3))
    penalty, prior = random.random(4) * 10, random.normal(size=(4, 3))
    equations = NormalEquations.empty(4, 3, (2,))
    for block in (slice(11), slice(11, None)):
        equations.add(x[:, block], y[:, block])
    roots = np.diag(np.sqrt(penalty))
    expected = [
        np.linalg.lstsq(np.vstack([a, roots]), np.vstack([b, roots @ prior]))[0] for a, b in zip(x, y, strict=True)
    ]
    np.testing.assert_allclose(equations.solve(penalty, prior), expected, atol=1e-10)


def test_features_are_found_by_name_in_any_order():
    features = Features(("a", "b", "c"), np.array([[1, 2, 3]]))
    assert features["b"].tolist() == [2]
    assert [features.select(*names).tolist() for names in ("bc", "ca", "")] == [[[2, 3]], [[3, 1]], [[]]]
