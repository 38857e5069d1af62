import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.errors import UserError

NAN = np.nan


@pytest.fixture
def column(read):
    def values(cells, separator=";", **keys):
        lines = [f"ds{separator}y", *(f'{step}{separator}"{cell}"' for step, cell in enumerate(cells))]
        return read("\n".join(lines), **keys).target[:, 0]

    return values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1\xa0234,5", "0,250"], [1234.5, 0.25]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["\u22125", "(6)", "7-", "+8"], [-5, -6, -7, 8]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["1,5E+03", "2e-1"], [1500, 0.2]),
        (["0", "", "NA", "#DIV/0!", " 4 "], [0, NAN, NAN, NAN, 4]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    np.testing.assert_array_equal(column(cells), expected)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_convention(column, cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert column(cells).tolist() == [value / 100 for value in cents]


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_a_mark_with_two_readings_is_asked_about(column, cell, point, comma):
    with pytest.raises(UserError, match=r"(?s)line 3.*data\.decimal"):
        column(["7", cell])
    assert [column(["7", cell], decimal=mark)[1] for mark in ("point", "comma")] == [point, comma]


def test_a_comma_separated_file_has_decimal_points_unless_it_looks_grouped(column):
    assert column(["1.234", "2.500"], ",").tolist() == [1.234, 2.5]
    assert column(["987", "1,234"], ",").tolist() == [987, 1234]
    with pytest.raises(UserError, match=r"data\.decimal"):
        column(["987", "1.234"], ",")


@pytest.mark.parametrize("cell", ["1,5", "1.2.3", "12 kg", "-", "inf", "1e999", "0x10", "1_000", "<5", "10²", "1 2"])
def test_anything_else_is_refused_with_its_line(column, cell):
    with pytest.raises(UserError, match="line 4"):
        column(["1.5", "2.5", cell, "3.5"])


def test_two_currencies_in_a_column_are_refused(column):
    with pytest.raises(UserError, match="other units"):
        column(["$5", "€6"])


def test_declared_markers_are_gaps_and_never_zeros(column):
    cells = ["1", "-999.0", "?", "", "2"]
    np.testing.assert_array_equal(column(cells, missing=[-999, "?"]), [1, NAN, NAN, NAN, 2])
    np.testing.assert_array_equal(column(cells, missing=[-999, "?"], gaps="zero"), [1, NAN, NAN, 0, 2])


def test_an_undeclared_marker_gets_a_warning(read):
    assert "data.missing=-999" in str(read("ds,y\n1,4.5\n2,-999\n3,5\n").warnings[0])
