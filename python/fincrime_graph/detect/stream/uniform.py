"""Cuts JSON lines that all have the same keys in the same order into columns, which is quicker than to parse them."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Positions = NDArray[np.intp]

_KEY = re.compile(rb'(?:^\{|,) ?"(\w+)": ?')
# Arrow's decimals overflow unnoticed past 38 digits.
_LONGEST_NUMBER = 30
_QUOTE = ord('"')


def read_uniform(block: bytes, starts: Positions, ends: Positions, fields: pa.Schema) -> pa.Table | None:
    """`starts` and `ends` are where each line has its braces. Raises ArrowInvalid for a number that does not fit.

    Every byte is accounted for: as part of a key, of a null, of a number, or of a text that needs no escape.
    """
    keys = list(_KEY.finditer(block[: ends[0]]))
    names = [key[1].decode() for key in keys]
    if not keys or len(set(names) & set(fields.names)) < len(names) or b"\\" in block:
        return None
    content = np.frombuffer(block, np.uint8)
    commas = np.flatnonzero(content == ord(","))
    if len(commas) != len(starts) * (len(keys) - 1):
        return None
    cuts = [starts, *commas.reshape(len(starts), -1).T.copy(), ends]
    columns = []
    for key, name, start, end in zip(keys, names, cuts, cuts[1:], strict=False):
        first = start + len(key[0])
        if (first >= end).any() or not _all_have(content, start, key[0]):
            return None
        if (column := _values(content, first, end, fields.field(name).type)) is None:
            return None
        columns.append(column)
    return pa.table(columns, names)


def _values(content: Bytes, starts: Positions, ends: Positions, kind: pa.DataType) -> pa.Array | None:
    first = content.take(starts)
    is_null = first == ord("n")
    nulls = np.flatnonzero(is_null)
    if (ends[nulls] - starts[nulls] != 4).any() or not _all_have(content, starts[nulls], b"null"):
        return None
    if kind == pa.string():
        is_quoted = (first == _QUOTE) & (content.take(ends - 1) == _QUOTE) & (ends - starts > 1)
        if not (is_null | is_quoted).all():
            return None
        inside = _bytes(texts := _cut(content, starts + 1, ends - 1, is_null))
        return None if (inside == _QUOTE).any() or (inside < ord(" ")).any() else texts
    if not (is_null | _is_edged_as_number(content, starts + (first == ord("-")), ends)).all():
        return None
    inside = _bytes(numbers := _cut(content, starts, ends, is_null))
    # What is left for the cast to refuse is a second point or sign, and a slash.
    return None if (inside < ord("-")).any() or (inside > ord("9")).any() else numbers.cast(kind)


def _is_edged_as_number(content: Bytes, starts: Positions, ends: Positions) -> NDArray[np.bool_]:
    """`starts` are past the sign. Arrow would also take .5, 5. and 05."""
    first, second, last = (content.take(at, mode="clip") - ord("0") for at in (starts, starts + 1, ends - 1))
    return (first <= 9) & (last <= 9) & ((first > 0) | (second > 9)) & (ends - starts <= _LONGEST_NUMBER)


def _bytes(texts: pa.Array) -> Bytes:
    return np.frombuffer(texts.buffers()[2], np.uint8)


def _all_have(content: Bytes, starts: Positions, text: bytes) -> bool:
    at_each_byte = np.ndarray(len(content) - len(text) + 1, f"V{len(text)}", content, strides=(1,))
    return at_each_byte[starts].tobytes() == text * len(starts)


def _cut(content: Bytes, starts: Positions, ends: Positions, is_null: NDArray[np.bool_]) -> pa.Array:
    """The block is seen as an array in which the values alternate with what lies between them."""
    bounds = np.column_stack([starts, ends]).astype(np.int32)
    pieces = pa.StringArray.from_buffers(bounds.size - 1, pa.py_buffer(bounds), pa.py_buffer(content))
    return pieces.take(pa.array(np.arange(0, bounds.size, 2), mask=is_null if is_null.any() else None))
