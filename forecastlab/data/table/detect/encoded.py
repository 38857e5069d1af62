"""Columns of very long tables that hold each distinct text once, and a small code for each row.

Ids, dates and counts repeat, and as text they would take several times the memory of the panel that they become.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FEWEST_ROWS = 1_000_000  # of a table that is worth encoding
_MOST_DISTINCT = 0.25  # of a column's first rows


def is_encoded(values: pa.ChunkedArray | pa.Array) -> bool:
    return bool(pa.types.is_dictionary(values.type))


def decoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(values.type.value_type) if is_encoded(values) else values


def codes_and_texts(values: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.Array]:
    """Of an encoded column, whose chunks share their texts. Some of those may be in no row."""
    codes = pa.chunked_array([chunk.indices for chunk in values.chunks], values.type.index_type)
    return codes, values.chunk(0).dictionary if values.num_chunks else pa.array([], values.type.value_type)


def compact_columns(batches: Iterable[pa.RecordBatch]) -> list[pa.ChunkedArray]:
    """The columns of text, of which those that repeat themselves are encoded as they are read."""
    chunks: list[list[pa.Array]] = []
    for batch in batches:
        if not chunks:
            repeats = [pc.count_distinct(cells).as_py() <= _MOST_DISTINCT * len(cells) for cells in batch.columns]
            chunks = [[] for _ in repeats]
        for own, cells, encode in zip(chunks, batch.columns, repeats, strict=True):
            own.append(_narrowed(cells.dictionary_encode()) if encode else cells)
    return [_with_shared_texts(own) if is_encoded(own[0]) else pa.chunked_array(own) for own in chunks]


def _with_shared_texts(chunks: list[pa.DictionaryArray]) -> pa.ChunkedArray:
    texts = pa.chunked_array([chunk.dictionary for chunk in chunks]).unique()
    code_type = _code_type(len(texts))
    for at, chunk in enumerate(chunks):
        codes = pc.index_in(chunk.dictionary, texts).cast(code_type).take(chunk.indices)
        chunks[at] = pa.DictionaryArray.from_arrays(codes, texts, safe=False)
    return pa.chunked_array(chunks)


def _narrowed(cells: pa.DictionaryArray) -> pa.DictionaryArray:
    codes = cells.indices.cast(_code_type(len(cells.dictionary)))
    return pa.DictionaryArray.from_arrays(codes, cells.dictionary, safe=False)


def _code_type(texts: int) -> pa.DataType:
    return pa.from_numpy_dtype(np.min_scalar_type(-texts - 1))
