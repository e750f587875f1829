"""What travels beside each post, in its record's header. docs/kafka.md gives the layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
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


def find(headers: Sequence[tuple[str, bytes | None]]) -> bytes:
    """Our header among a record's, or nothing."""
    for name, value in headers:
        if name == NAME:
            return value or b""
    return b""


def parse(values: bytes) -> NDArray[Any]:
    return np.frombuffer(values, ENTRY, len(values) // ENTRY.itemsize)
