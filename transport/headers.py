"""What travels beside each post, in its record's header. docs/kafka.md gives the layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NAME = "tagstream"
VERSION = 1

ENTRY = np.dtype(
    [
        ("version", "u1"),
        ("replay", "V8"),
        ("sequence", "<i8"),
        ("planned", "<f8"),
        ("sent", "<f8"),
        ("role", "u1"),
    ]
)
"""The header holds one of these for each post of the record."""


def prefix(replay: str) -> bytes:
    """How every header of a replay begins."""
    return bytes([VERSION]) + bytes.fromhex(replay)


def entries(
    replay: str, first: int, planned: NDArray[np.float64], roles: NDArray[np.uint8]
) -> NDArray[Any]:
    """Entries for consecutive posts. `sent` is left to be filled in."""
    made = np.zeros(len(planned), ENTRY)
    made["version"], made["replay"] = VERSION, bytes.fromhex(replay)
    made["sequence"] = np.arange(first, first + len(planned))
    made["planned"], made["role"] = planned, roles
    return made


def column(entries: NDArray[Any], bounds: NDArray[np.int64]) -> pa.BinaryArray:
    """The headers of records, each with the entries from one of `bounds` to the next."""
    positions = (bounds * ENTRY.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(positions), pa.py_buffer(entries.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def find(headers: Sequence[tuple[str, bytes | None]]) -> bytes:
    """Our header among a record's, or nothing."""
    for name, value in headers:
        if name == NAME:
            return value or b""
    return b""


def parse(values: bytes | memoryview) -> NDArray[Any]:
    return np.frombuffer(values, ENTRY, len(values) // ENTRY.itemsize)
