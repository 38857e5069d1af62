"""A table's cells, unparsed, with the place of each for messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.detect.encoded import FEWEST_ROWS, codes_and_texts, decoded, is_encoded
from forecastlab.data.table.detect.kinds import ABSENT, Kind, folded, tidy, usual_kind
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names
from forecastlab.support.settings import closest

_SAMPLED_CELLS = 100_000
_UNTIDY = r"^ |[^ -~]| $"


@dataclass(eq=False)
class Sheet:
    """Columns of a text file or a workbook are all text; those of Parquet or a DataFrame keep their types.

    In a very long table, text may be encoded. Read a column through `text`, `factors` or the functions below.
    """

    source: str
    names: list[str]  # "" where the header has none
    columns: list[pa.ChunkedArray]
    lines: pd.Index  # [row]: its number in the file
    header_line: int | None = None  # None: the names are no row of the file
    separator: str | None = None
    unit: str = "line"
    notes: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    decimal: str | None = None  # the decimal mark, once a column has settled it
    own_ends: bool = False  # its format has series that need not end together
    freq: str | None = None  # where the file states it and has no dates
    titles: list[str] = field(default_factory=list)  # the lines above the names
    cells_in_line: list[int] | None = None  # for the first lines of a text file
    line_shifts: dict[int, int] = field(default_factory=dict)  # by column, where it stood further down in the file

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        return self.names[column] or f"column{column + 1}"

    def listing(self, columns: Sequence[int] | None = None, most: int = 8) -> Names:
        """The names of these columns, or of all, for a message."""
        if columns is None:
            columns = range(len(self.names))
        return Names.of(map(self.name, columns), most)

    def line(self, row: int) -> str:
        """Such as `line 12`."""
        return f"{self.unit} {self.lines[row]}"

    def where(self, row: int) -> str:
        """Such as `line 12 of sales.csv`."""
        return f"{self.line(row)} of {self.source}"

    def cell(self, row: int, column: int) -> str:
        value = self.columns[column][int(row)].as_py()
        return "" if value is None else tidy(str(value))

    def quote(self, row: int, column: int) -> str:
        """The opening of a message about one cell."""
        place = f"{self.unit} {self.lines[row] + self.line_shifts.get(column, 0)} of {self.source}"
        return f"Column {self.name(column)} holds {self.cell(row, column)[:60]!r} in {place}"

    def row(self, row: int) -> list[str]:
        return [self.cell(row, column) for column in range(len(self.columns))]

    def take(self, rows: np.ndarray | slice) -> "Sheet":
        columns = [column[rows] if isinstance(rows, slice) else column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def called(self, *names: str) -> list[int]:
        """The columns that have one of these names, however it is spelt, in the order of the names."""
        return [column for name in names for column in self._by_name.get(folded(name), [])]

    def find(self, names: Sequence[str] | None, key: str) -> list[int]:
        """The columns that a key names."""
        found = []
        for name in map(tidy, names or ()):
            alike = self.called(name)
            alike = [column for column in alike if self.name(column) == name] or alike
            if not alike:
                offer = closest(name, [self.name(column) for column in range(len(self.names))][:50])
                raise UserError(f"{self.source} has no column {name}, which {key} names.", offer)
            if len(alike) > 1:
                raise UserError(f"{self.source} has {len(alike)} columns called {name}.", "Rename all but one.")
            found.append(alike[0])
        return list(dict.fromkeys(found))

    def kind(self, column: int) -> Kind:
        if column not in self._kinds:
            count = min(max(_SAMPLED_CELLS // len(self.columns), 9), 300)
            self._kinds[column] = _column_kind(self.columns[column], count)
        return self._kinds[column]

    def text(self, column: int) -> pa.ChunkedArray:
        values = decoded(self.columns[column])
        return pc.fill_null(values.cast(pa.large_string()), "")

    def factors(self, column: int) -> tuple[np.ndarray, list[str]]:
        """A code for each row, and the text of each code."""
        if column not in self._factors:
            self._factors[column] = self._factorized(column)
        return self._factors[column]

    def _factorized(self, column: int) -> tuple[np.ndarray, list[str]]:
        codes, distinct = factorize(self.columns[column])
        cells = pc.fill_null(distinct.cast(pa.large_string()), "")
        texts = cells.to_numpy(zero_copy_only=False).tolist()
        if (
            is_text(distinct)
            and not distinct.null_count
            and not pc.any(pc.match_substring_regex(cells, _UNTIDY)).as_py()
        ):
            return codes, texts
        merged, tidied = pd.factorize(np.array([tidy(text) for text in texts], object))
        return (codes if len(tidied) == len(texts) else merged[codes]), list(tidied)

    def count_distinct(self, columns: list[int]) -> int:
        """How many combinations of these columns' values occur."""
        return int(joint_codes([self.factors(column)[0] for column in columns]).max()) + 1

    def without_empty_rows(self) -> "Sheet":
        empty = self._empty_rows
        if not len(empty):
            return self
        kept = len(self) - len(empty)
        if empty[0] == kept:  # all at the end, so a slice avoids a copy
            return self.take(slice(kept))
        return self.take(np.delete(np.arange(len(self)), empty))

    @cached_property
    def _empty_rows(self) -> np.ndarray:
        if self.columns and is_text(self.columns[0]) and not self.columns[0].null_count:
            firsts = first_bytes(self.columns[0])
            empty = np.flatnonzero((firsts <= ord(" ")) | (firsts > ord("~")))
        else:
            empty = np.arange(len(self))
        for column in self.columns:
            if len(empty):
                empty = empty[are_blank(column if len(empty) == len(self) else cells_at(column, empty))]
        return empty

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for column in range(len(self.names)):
            by_name.setdefault(folded(self.name(column)), []).append(column)
        return by_name

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        return {}

    @cached_property
    def _factors(self) -> dict[int, tuple[np.ndarray, list[str]]]:
        return {}


def sheet_of_frame(frame: pd.DataFrame, source: str) -> Sheet:
    """An index that is named or holds dates is a column too."""
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        levels = [
            pd.Series(index.get_level_values(level), name=name or "")
            for level, name in enumerate(index.names)
            if name not in list(frame.columns)
        ]
        frame = pd.concat([*levels, frame.reset_index(drop=True)], axis=1)
    if frame.empty:
        raise UserError(f"{source} has no rows.", "Give a table with a row of names and rows of values.")
    names = [tidy("/".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n)) for n in frame.columns]
    columns = [_arrow(frame.iloc[:, column]) for column in range(frame.shape[1])]
    return Sheet(source, names, columns, pd.RangeIndex(len(frame)), unit="row")


def factorize(values: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Codes [row] in order of first appearance, and their values."""
    if is_encoded(values):
        codes, texts = codes_and_texts(values)
        in_order, used = factorize(codes)
        return in_order, texts.take(used)
    encoded = pc.dictionary_encode(values, null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def joint_codes(parts: list[np.ndarray]) -> np.ndarray:
    """One code for each combination that occurs."""
    codes = parts[0]
    for part in parts[1:]:
        codes = pd.factorize(codes.astype(np.int64) * (int(part.max()) + 1) + part)[0]
    return codes


def is_text(values: pa.ChunkedArray | pa.Array) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type) or is_encoded(values)


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.CategoricalDtype):
        if len(column) >= FEWEST_ROWS and column.cat.categories.inferred_type == "string":
            codes, texts = column.cat.codes.to_numpy(), pa.array(list(column.cat.categories), pa.large_string())
            return pa.chunked_array([pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)])
        column = column.astype(object)
    if pd.api.types.is_bool_dtype(column) or pd.api.types.is_numeric_dtype(column) or column.dtype.kind == "M":
        values = pa.array(column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column)
    else:
        values = pa.array(column.astype("str").mask(column.isna()), pa.large_string(), from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def cells_at(values: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Arrow's `take` first copies all chunks into one, which is slow for a few rows of many."""
    if len(rows) > 20 or values.num_chunks < 2:
        return decoded(values.take(rows))
    plain_type = decoded(values[:0]).type
    return pa.chunked_array([pa.array([values[row].as_py() for row in rows.tolist()], plain_type)])


def first_bytes(texts: pa.ChunkedArray) -> np.ndarray:
    """[row], 0 for an empty cell. This sorts out most cells several times faster than Arrow's tests of text do."""
    firsts = [np.zeros(0, np.uint8)]
    for chunk in texts.chunks:
        if is_encoded(chunk):
            chunk = chunk.dictionary_decode()
        _, offsets, data = chunk.buffers()
        if not len(chunk) or not data:
            firsts.append(np.zeros(len(chunk), np.uint8))
            continue
        width = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
        starts: np.ndarray = np.frombuffer(offsets, width, chunk.offset + len(chunk) + 1)[chunk.offset :]
        firsts.append(np.frombuffer(data, np.uint8).take(starts[:-1], mode="clip") * (starts[1:] > starts[:-1]))
    return np.concatenate(firsts)


def are_blank(values: pa.ChunkedArray) -> np.ndarray:
    if is_text(values):
        values = decoded(values)
        return pc.fill_null(pc.or_(pc.equal(values, ""), pc.utf8_is_space(values)), True).to_numpy()
    return values.is_null().to_numpy()


def _column_kind(values: pa.ChunkedArray, count: int) -> Kind:
    if not is_text(values):
        if values.null_count == len(values):
            return "blank"
        return "date" if pa.types.is_temporal(values.type) else "number"

    def sampled(cells: pa.ChunkedArray) -> Kind:
        rows = np.unique(np.linspace(0, len(cells) - 1, min(count, len(cells))).astype(int))
        texts = [cells[row].as_py() or "" for row in rows.tolist()]
        dotted_months = all(re.fullmatch(r"(0[1-9]|1[0-2])\.(19|20)\d\d", text) for text in texts)
        return "date" if dotted_months and any(text[0] == "0" for text in texts) else usual_kind(texts)

    if (found := sampled(values)) != "blank":
        return found
    values = decoded(values)
    absent = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values)), pa.array([*ABSENT, "-"]))
    return sampled(values.filter(pc.invert(absent)))
