"""From a file to a Sheet. CSV, Parquet and Excel are read here."""

import codecs
import csv
import datetime
import io
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet
from pandas.io.common import get_handle, infer_compression
from python_calamine import CalamineError

from forecastlab.data.limits import check_bytes, check_file_cells, checked_file
from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.archives import is_archive, is_workbook, unpack_table
from forecastlab.data.table.detect.arrays import read_numpy, refuse_pickle
from forecastlab.data.table.detect.encoded import FEWEST_ROWS, compact_columns
from forecastlab.data.table.detect.kinds import COMMENT, folded, kind
from forecastlab.data.table.detect.separator import find_separator
from forecastlab.data.table.detect.sheet import Sheet, sheet_of_frame
from forecastlab.data.table.detect.spaced import spaced_cells
from forecastlab.data.table.detect.tables import HEAD_ROWS, Wanted, find_table
from forecastlab.data.table.detect.tsf import read_tsf
from forecastlab.errors import UserError
from forecastlab.messages.base import Names, some
from forecastlab.messages.data import OtherMembersIgnored, OtherSheetsIgnored, SheetRead

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_ENCODINGS = {"cp1252": "if it is from Western Windows", "utf-16": "if it is Excel's Unicode Text"}
_LARGE_BYTES = 2_000_000
_BLOCK_BYTES, _BLOCK_BYTES_IF_LONG = 1 << 20, 1 << 23
_NO_SEPARATOR = "\x1f"
_TEXT_TYPES = (pa.string(), pa.large_string())
_FAULTS = (OSError, EOFError, ValueError, ImportError, csv.Error, CalamineError, pa.ArrowException)
_ARCHIVE_FAULTS = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, NotImplementedError)


def read_sheet(
    path: str | None, key: str, encoding: str = "utf-8", tab: str | None = None, wanted: Wanted | None = None
) -> Sheet:
    wanted = wanted or Wanted()
    file = checked_file(path, key, folders=True)
    with _as_user_errors(file, key, encoding):
        if file.is_dir():
            return _read_parquet_parts(file, key)
        if not is_archive(file):
            return _read_file(file, encoding, tab, wanted)
        with TemporaryDirectory(prefix="forecastlab-") as folder:
            table, remark, named = unpack_table(file, Path(folder), tab)
            if table.is_dir():
                return _read_parquet_parts(table, key)
            sheet = _read_file(table, encoding, None if named else tab, wanted)
        if remark:
            (sheet.warnings if isinstance(remark, OtherMembersIgnored) else sheet.notes).append(remark)
        return sheet


def _read_file(file: Path, encoding: str, tab: str | None, wanted: Wanted) -> Sheet:
    ending = file.suffix.lower()
    if ending in _PARQUET:
        return _read_parquet([file], file)
    if (ending in _WORKBOOKS and not _has_tabs_in_its_first_line(file)) or is_workbook(file):
        return _read_workbook(file, tab, wanted)
    if ending in (".npz", ".npy"):
        return read_numpy(file, tab)
    if ending in (".h5", ".hdf5", ".hdf"):
        from forecastlab.data.table.detect.hdf5 import read_hdf5  # h5py is slow to import

        return read_hdf5(file, tab)
    if ending in (".pkl", ".pickle"):
        raise refuse_pickle(file, file.name)
    return read_tsf(file, encoding) if ending == ".tsf" else _read_text(file, encoding, wanted)


def _has_tabs_in_its_first_line(file: Path) -> bool:
    """As the text that some sites name .xls."""
    with file.open("rb") as opened:
        return bool(re.match(rb"(\xef\xbb\xbf|\xff\xfe)?[\w\"][^\n]*\t", opened.read(1000)))


@contextmanager
def _as_user_errors(file: Path, key: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except UnicodeError:
        others = [Choice("encoding", name, when) for name, when in _ENCODINGS.items() if name != encoding]
        raise Unsettled(
            f"{file.name} is not {encoding} text.", "A copy that is saved as UTF-8 needs no key.", others
        ) from None
    except (*_FAULTS, *_ARCHIVE_FAULTS) as error:
        reason = str(error).strip().removeprefix("Error tokenizing data. C error: ").partition("\n")[0]
        raise UserError(
            f"{file.name} cannot be read: {reason.rstrip('.')}.",
            "Mend that line: a value that holds the separator needs quotes, and each quote must be closed."
            if isinstance(error, pd.errors.ParserError)
            else f"Set {key} to a whole CSV, TSV, Parquet, Excel, NumPy or HDF5 file, named by its kind.",
        ) from None


def _read_parquet_parts(folder: Path, key: str) -> Sheet:
    """As Spark and pandas write them, also in subfolders such as year=2024."""
    # With a schema given, no file is opened before the limits are checked. Names that start with . or _ are left out.
    files = pyarrow.dataset.dataset(folder, schema=pa.schema([]), format="parquet").files
    parts = [file for file in map(Path, files) if _is_part(file, folder)]
    parts.sort(key=lambda part: (part.parent.parts, part.name))
    if any((parent / "_delta_log").is_dir() for parent in {folder, *(part.parent for part in parts)}):
        raise UserError(f"{folder} is a Delta table, whose files include deleted rows.", "Export it as Parquet.")
    if not parts:
        raise UserError(f"{folder.absolute()} is a folder without Parquet files.", f"Set {key} to a file.")
    return _read_parquet(parts, folder)


def _is_part(file: Path, folder: Path) -> bool:
    """Notes may lie beside the parts, and other tables in subfolders that are links or no partitions."""
    subfolders = file.relative_to(folder).parents[:-1]
    partitioned = all("=" in each.name and not (folder / each).is_symlink() for each in subfolders)
    return partitioned and file.suffix.lower() in _PARQUET


def _read_parquet(parts: list[Path], source: Path) -> Sheet:
    facts = list(map(pyarrow.parquet.read_metadata, parts))
    check_bytes(sum(each.row_group(at).total_byte_size for each in facts for at in range(each.num_row_groups)), source)
    check_file_cells(sum(each.num_rows * each.num_columns for each in facts), source)
    frames, texts = [], None
    if len(parts) == 1 and facts[0].num_rows >= FEWEST_ROWS:  # its text stays encoded
        texts = [field.name for field in facts[0].schema.to_arrow_schema() if field.type in _TEXT_TYPES]
    for part in parts:
        # Arrow's own partitioning would read shop=001 as the number 1.
        partitions = (name.partition("=") for name in part.relative_to(source).parts[:-1])
        frame = pyarrow.parquet.ParquetFile(part, read_dictionary=texts).read().to_pandas()
        frames.append(frame.assign(**{name: unquote(value) for name, _, value in partitions}))
        if set(frames[-1]) != set(frames[0]):
            raise UserError(f"{part} has other columns than {parts[0]}.", "Keep only the parts of one table there.")
    return sheet_of_frame(pd.concat(frames) if len(frames) > 1 else frames[0], source.name)


def _read_text(file: Path, encoding: str, wanted: Wanted) -> Sheet:
    size = file.stat().st_size
    if infer_compression(file, "infer"):
        size = 0
        with get_handle(file, "rb", compression="infer", is_text=False) as opened:
            while block := opened.handle.read(1 << 24):
                size += len(block)
                check_bytes(size, file)
    header = wanted.header or 0
    lines = _read_lines(file, encoding, HEAD_ROWS + header)
    if not "".join(lines).strip():
        raise _empty(file)
    separator = find_separator(lines[max(0, header - 1) :] or lines) or _NO_SEPARATOR
    source: Path | str = file
    if size <= _LARGE_BYTES and any(map(_is_comment_with_an_open_quote, lines)):
        lines = [
            line.replace('"', "") if _is_comment_with_an_open_quote(line) else line
            for line in _read_lines(file, encoding)
        ]
        source = "".join(lines)
    widths = _count_cells(lines, separator)

    columns = None
    padded = any(f'{separator} "' in line for line in lines)
    if size > _LARGE_BYTES and separator != " " and not padded:
        columns = _read_with_arrow(file, encoding, separator, max(widths), size // max(map(len, lines)))
    elif size <= _LARGE_BYTES and separator == " " and not any('"' in line for line in _uncommented(lines)):
        rows = spaced_cells(_read_lines(file, encoding))
        widths = list(map(len, rows))
        columns = [_as_chunks(pa.array(cells, pa.large_string())) for cells in itertools.zip_longest(*rows)]
    if columns is None:
        try:
            columns = _read_with_pandas(source, encoding, separator, max(widths))
        except pd.errors.ParserError:  # a later table or a footnote may be wider than the first lines
            if size > _LARGE_BYTES:
                raise
            widths = _count_cells(_read_lines(file, encoding), separator)
            check_file_cells(len(widths) * max(widths), file)
            columns = _read_with_pandas(source, encoding, separator, max(widths))
    return find_table(replace(_unnamed(file, columns), separator=separator, cells_in_line=widths), wanted)


def _unnamed(file: Path, columns: list[pa.ChunkedArray]) -> Sheet:
    return Sheet(file.name, [""] * len(columns), columns, pd.RangeIndex(1, len(columns[0]) + 1))


def _count_cells(lines: list[str], separator: str) -> list[int]:
    return list(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))


def _uncommented(lines: Iterable[str]) -> Iterator[str]:
    return (line for line in lines if not re.match(COMMENT, line))


def _is_comment_with_an_open_quote(line: str) -> bool:
    return bool(re.match(f"{COMMENT} ", line)) and line.count('"') % 2 == 1


def _read_with_pandas(source: Path | str, encoding: str, separator: str, width: int) -> list[pa.ChunkedArray]:
    """`source` is a file, or its text."""
    frame = pd.read_csv(
        io.StringIO(source) if isinstance(source, str) else source,
        sep=separator,
        encoding=encoding,
        header=None,
        names=range(width),
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    return [_as_chunks(pa.array(frame[column], pa.large_string(), from_pandas=True)) for column in frame]


def _read_lines(file: Path, encoding: str, count: int | None = None) -> list[str]:
    """Without a byte-order mark. More than `count` are read where most of them are comments."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with get_handle(file, "r", encoding=codec, compression="infer") as opened:
        lines = list(itertools.islice(opened.handle, count))
        while count and len(lines) < 20 * count and len(list(_uncommented(lines))) < count / 2:
            more = list(itertools.islice(opened.handle, count))
            if not more:
                break
            lines += more
    if lines:  # utf-16-le and utf-16-be have no codec that drops it
        lines[0] = lines[0].lstrip("\ufeff")
    return lines


def _as_chunks(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """A line that is shorter than the others ends in empty cells."""
    return pc.fill_null(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]), "")


def _read_with_arrow(file: Path, encoding: str, separator: str, width: int, rows: int) -> list[pa.ChunkedArray] | None:
    """Much faster than pandas' own parser, but only for lines of one width and closed quotes. `rows` is an estimate."""
    names = [str(column) for column in range(width)]
    packed, is_long = infer_compression(file, "infer") is not None, rows >= FEWEST_ROWS
    block_size = max(_BLOCK_BYTES_IF_LONG if is_long else _BLOCK_BYTES, width << 12)
    try:
        with get_handle(file, "rb", compression="infer", is_text=False) as opened:
            arguments = (
                opened.handle if packed else str(file),
                pyarrow.csv.ReadOptions(
                    column_names=names, encoding=encoding, block_size=block_size, use_threads=not packed
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            if is_long:
                columns = compact_columns(pyarrow.csv.open_csv(*arguments))
            else:
                columns = pyarrow.csv.read_csv(*arguments).columns
    except pa.ArrowInvalid:
        return None
    if "\n" in columns[-1][-1].as_py():  # an unclosed quote has swallowed the rest of the file
        return None
    pa.default_memory_pool().release_unused()
    return columns


def _read_workbook(file: Path, tab: str | None, wanted: Wanted) -> Sheet:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), file)
    with pd.ExcelFile(file, engine="calamine") as book:
        chosen = [name for name in book.sheet_names if tab is None or folded(name) == folded(tab)]
        if not chosen:
            raise UserError(f"{file.name} has no sheet {tab}.", f"Set data.sheet to one of {some(book.sheet_names)}.")
        heads = {name: _cells(book, name, HEAD_ROWS + (wanted.header or 0)) for name in chosen}
        tables = [name for name, rows in heads.items() if sum(map(_has_value, rows)) > 2] or chosen[:1]
        rows = _cells(book, tables[0], None)
    columns = [pa.chunked_array([pa.array(column, pa.large_string())]) for column in zip(*rows, strict=True)]
    if not columns:
        raise _empty(file)
    sheet = find_table(replace(_unnamed(file, columns), unit="row"), wanted)
    if len(tables) > 1:
        sheet.warnings.append(OtherSheetsIgnored(tables[0], Names.of(tables[1:])))
    elif len(chosen) > 1:
        sheet.notes.append(SheetRead(tables[0]))
    return sheet


def _has_value(row: list[str]) -> bool:
    return any(kind(cell) in ("number", "date") for cell in row)


def _cells(book: pd.ExcelFile, tab: str, rows: int | None) -> list[list[str]]:
    frame = pd.read_excel(book, tab, header=None, dtype=object, na_filter=False, nrows=rows)
    return [[_cell_text(value) for value in row] for row in frame.to_numpy().tolist()]


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):  # a workbook stores days as fractions, so 08:00 can be 07:59:59.999
        return str(pd.Timestamp(value).round("s" if abs(value.microsecond - 500_000) > 495_000 else "ms"))
    text = str(value)
    if isinstance(value, float) and re.search(r"\.\d{3}$", text):
        return text + "0"  # or 1.234 could be read as 1234 with a thousands mark
    return text


def _empty(file: Path) -> UserError:
    return UserError(f"{file.name} is empty.", "Give a table with a row of names and rows of values.")
