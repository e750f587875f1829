"""64-bit hashes of columns, a row each. Checkpoints store them, so they must never change."""

from typing import Any

import numpy as np
import pyarrow as pa
from numba import types, uint64
from numpy.typing import NDArray

from tagstream.posts.compiling import BYTES, compiled, inlined

Hashes = NDArray[np.uint64]

_HASHES = types.Array(types.uint64, 1, "C")
_WORDS = types.Array(types.uint64, 1, "C", readonly=True)
_OFFSETS = types.Array(types.int32, 1, "C", readonly=True)


def hashes_of(*columns: Any) -> Hashes:
    """The columns hold texts or lists of them, in Arrow, or 64-bit numbers, in NumPy.

    An empty text at the end changes nothing, so a column that may be absent goes last.
    """
    hashes = np.ones(len(columns[0]), np.uint64)
    for column in columns if len(hashes) else ():
        if isinstance(column, np.ndarray):
            _add_words(hashes, np.ascontiguousarray(column).view(np.uint64))
        elif pa.types.is_list(column.type):
            _add_texts(hashes, _offsets(column), *_texts(column.values))
        else:
            _add_texts(hashes, np.arange(len(column) + 1, dtype=np.int32), *_texts(column))
    return hashes


def _offsets(column: pa.Array) -> NDArray[np.int32]:
    if not len(column):
        return np.zeros(1, np.int32)
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def _texts(column: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    return _offsets(column), np.frombuffer(column.buffers()[2] or b"", np.uint8)


@inlined
def _mixed(state: Any, word: Any) -> Any:
    state = (state ^ word) * uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> uint64(32)) * uint64(0xD6E8FEB86659FD93)
    return state ^ state >> uint64(32)


@inlined
def _word(data: Any, start: Any, length: Any) -> Any:
    word = uint64(0)
    for byte in range(length):
        word |= uint64(data[uint64(start + byte)]) << uint64(8 * byte)
    return word


@compiled(_HASHES, _WORDS)
def _add_words(hashes: Hashes, words: Hashes) -> None:
    for row in range(len(hashes)):
        hashes[row] = _mixed(hashes[row], words[row])


@compiled(_HASHES, _OFFSETS, _OFFSETS, BYTES)
def _add_texts(hashes: Hashes, firsts: Any, starts: Any, data: Any) -> None:
    """A row has the texts from its entry in `firsts` to the next row's."""
    for row in range(len(hashes)):
        state = hashes[row]
        for text in range(firsts[row], firsts[row + 1]):
            start, end = np.int64(starts[text]), np.int64(starts[text + 1])
            if start < end:
                while end - start >= 8:
                    state, start = _mixed(state, _word(data, start, 8)), start + 8
                length = uint64(end - start + 1) << uint64(56)
                state = _mixed(state, _word(data, start, end - start) | length)
        hashes[row] = state
