"""Thousands, millions and billions that are written as a suffix, as in 1.01M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.detect.kinds import SCALES, SUFFIX

_OUT_OF_PROPORTION = 1e4  # times the largest plain value, beyond which a rare suffix is no multiplier


def split_suffixes(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """The cells without them, and the factor of each cell. One that may be a unit stays, and is refused as a number."""
    pattern = rf"(?P<digit>\d)(?P<space>[ \xa0]?)(?P<suffix>{SUFFIX})(?P<end>\)?| ?[$€£])$"
    if not pc.any(pc.match_substring_regex(cells, pattern)).as_py():
        return cells, None
    found = pc.extract_regex(cells, pattern)
    suffixes = pc.fill_null(pc.struct_field(found, "suffix"), "").to_pandas().str.rstrip(".")
    factors = suffixes.map(SCALES).fillna(1).to_numpy(float, copy=True)
    if len(set(factors[factors > 1])) == 1:  # only several sizes show that m is no metre, and T no tonne
        factors[suffixes.isin(["m", "T"]).to_numpy()] = 1
        if np.mean(factors > 1) < 0.5:
            factors[pc.fill_null(pc.not_equal(pc.struct_field(found, "space"), ""), False).to_numpy()] = 1
    bare = pc.replace_substring_regex(cells, pattern, r"\1\4")
    return pc.if_else(pa.array(factors > 1), bare, cells), factors if (factors > 1).any() else None


def is_out_of_proportion(values: np.ndarray, factors: np.ndarray) -> bool:
    """As 12B among values such as 11 and 13, where the letter is a flag."""
    plain, scaled = abs(values[factors == 1]), abs(values * factors)[factors > 1]
    plain = plain[plain > 0]
    return len(plain) > len(scaled) and scaled.min() > _OUT_OF_PROPORTION * plain.max()
