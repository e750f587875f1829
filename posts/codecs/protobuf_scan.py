"""A compiled loop that finds one field in many Protobuf messages, which must be valid."""

import numpy as np

from tagstream.posts.arrays import Integers
from tagstream.posts.compiling import BYTES, LIST, NUMBER, Bytes, compiled, inlined

_VARINT, _FIXED_64, _SIZED, _GROUP_START, _GROUP_END, _FIXED_32 = range(6)


@inlined
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 64, 7):
        byte, at = int(data[at]), at + 1
        number |= np.int64(byte & 0x7F) << shift  # type: ignore[assignment]
        if byte < 0x80:
            break
    return number, at


@compiled(BYTES, LIST, LIST, NUMBER)
def scan(data: Bytes, starts: Integers, lengths: Integers, wanted: int) -> Integers:
    """Three rows, with a column for each time that the field occurs: message, number and start.

    The number of some bytes is their length, and that of a float is its bits.
    """
    found, count = np.empty((3, lengths.sum() // 2), np.int64), 0  # a field takes two bytes
    for message in range(len(starts)):
        at, depth = starts[message], 0
        while at < starts[message] + lengths[message]:
            tag, at = _read_varint(data, at)
            kind, number = tag & 7, 0
            if kind in (_VARINT, _SIZED):
                number, at = _read_varint(data, at)
            elif kind in (_FIXED_32, _FIXED_64):
                for shift in range(0, 32 if kind == _FIXED_32 else 64, 8):
                    number, at = number | np.int64(data[at]) << shift, at + 1  # type: ignore[assignment]
            else:
                depth += 1 if kind == _GROUP_START else -1
                continue
            if tag >> 3 == wanted and not depth:
                found[0, count], found[1, count], found[2, count] = message, number, at
                count += 1
            at += number if kind == _SIZED else 0
    return found[:, :count]
