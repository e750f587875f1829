"""Records within a Kafka record batch (format 2), written and found by compiled loops.

A record is its length, an attribute byte, its timestamp and offset relative to the batch's, a key,
a value, and a count of headers with the name and value of each. Numbers are zigzag varints, and
bytes follow their length, which is -1 for null.

Here a *span* is the start and length of some bytes in an array, with that same -1.
"""

import numpy as np
from numpy.typing import NDArray

from tagstream.posts.compiling import BYTES, LIST, NUMBER, SPANS, TABLE, Bytes, compiled, inlined

Numbers = NDArray[np.int64]

KEY, VALUE, HEADERS = range(3)
"""Positions among a record's spans."""


@inlined
def _varint_size(number: int) -> int:
    rest, size = (number << 1) ^ (number >> 63), 1
    while rest > 0x7F:
        rest, size = rest >> 7, size + 1
    return size


@inlined
def _write_varint(out: Bytes, at: int, number: int) -> int:
    rest = (number << 1) ^ (number >> 63)
    while rest > 0x7F:
        out[at] = rest & 0x7F | 0x80
        rest, at = rest >> 7, at + 1
    out[at] = rest
    return at + 1


@inlined
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    rest = 0
    for shift in range(0, 64, 7):
        if at >= len(data):
            break
        byte, at = int(data[at]), at + 1
        rest |= np.int64(byte & 0x7F) << shift  # type: ignore[assignment]
        if byte < 0x80:
            return (rest >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(rest & 1), at
    raise ValueError("a number is cut short")


@inlined
def _copy(out: Bytes, at: int, data: Bytes, start: int, length: int) -> int:
    for step in range(length):
        out[np.uint64(at + step)] = data[np.uint64(start + step)]  # unsigned, it is vectorised
    return at + max(length, 0)


@inlined
def _field_size(length: int) -> int:
    return _varint_size(length) + max(length, 0)


@inlined
def _write_field(out: Bytes, at: int, data: Bytes, start: int, length: int) -> int:
    return _copy(out, _write_varint(out, at, length), data, start, length)


@inlined
def _read_field(data: Bytes, at: int) -> tuple[int, int, int]:
    """Its start and length, and where the next begins."""
    length, at = _read_varint(data, at)
    if not -1 <= length <= len(data) - at:
        raise ValueError("a length is impossible")
    return at, length, at + max(length, 0)


@compiled(BYTES, SPANS, TABLE, LIST, NUMBER, NUMBER, NUMBER)
def frame(
    data: Bytes, spans: Numbers, names: Numbers, rows: Numbers, offset: int, delay: int, room: int
) -> tuple[Bytes, int]:
    """As many of the records in `rows` as fit in `room` bytes, and how many those are.

    A row of `spans` has a key, a value, and a value for each header in `names`; null ones are left
    out. `offset` is the number of records that the batch has already, and `delay` is the time
    since its first, in milliseconds. A batch's first record always fits.
    """
    sizes, headers = np.empty(len(rows), np.int64), np.zeros(len(rows), np.int64)
    total = count = 0
    for row in rows:
        size = 1 + _varint_size(delay) + _varint_size(offset + count)
        size += _field_size(spans[row, KEY, 1]) + _field_size(spans[row, VALUE, 1])
        for header in range(len(names)):
            length = spans[row, HEADERS + header, 1]
            if length >= 0:
                size += _field_size(names[header, 1]) + _field_size(length)
                headers[count] += 1
        size += _varint_size(headers[count])
        if offset + count and total + _field_size(size) > room:
            break
        sizes[count] = size
        total, count = total + _field_size(size), count + 1

    out, at = np.empty(total, np.uint8), 0
    for number in range(count):
        row = rows[number]
        at = _write_varint(out, at, sizes[number])
        out[at] = 0  # no attributes are defined
        at = _write_varint(out, at + 1, delay)
        at = _write_varint(out, at, offset + number)
        at = _write_field(out, at, data, spans[row, KEY, 0], spans[row, KEY, 1])
        at = _write_field(out, at, data, spans[row, VALUE, 0], spans[row, VALUE, 1])
        at = _write_varint(out, at, headers[number])
        for header in range(len(names)):
            length = spans[row, HEADERS + header, 1]
            if length >= 0:
                at = _write_field(out, at, data, names[header, 0], names[header, 1])
                at = _write_field(out, at, data, spans[row, HEADERS + header, 0], length)
    return out, count


@compiled(BYTES, TABLE)
def unframe(data: Bytes, batches: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The offsets, timestamps and spans of the records of some batches, joined in `data`.

    A row of `batches` has the size in bytes, the number of records, the first offset, the
    timestamp, and whether the broker set that for all records. Damage raises `ValueError`.
    """
    total = 0
    for batch in range(len(batches)):
        if not 0 <= batches[batch, 1] <= batches[batch, 0]:
            raise ValueError("the number of records is impossible")
        total += batches[batch, 1]
    offsets, timestamps = np.empty(total, np.int64), np.empty(total, np.int64)
    spans = np.empty((total, 3, 2), np.int64)
    at = row = 0
    for size, count, first_offset, timestamp, set_by_broker in batches:
        batch_end = at + size
        for _ in range(count):
            at, _, end = _read_field(data, at)
            delay, at = _read_varint(data, at + 1)
            offset, at = _read_varint(data, at)
            spans[row, KEY, 0], spans[row, KEY, 1], at = _read_field(data, at)
            spans[row, VALUE, 0], spans[row, VALUE, 1], at = _read_field(data, at)
            spans[row, HEADERS, 0], spans[row, HEADERS, 1] = at, end - at
            headers, at = _read_varint(data, at)
            for _ in range(headers):
                _, _, at = _read_field(data, at)  # its name
                _, _, at = _read_field(data, at)
            if at != end:
                raise ValueError("a record's parts do not add up to its length")
            offsets[row] = first_offset + offset
            timestamps[row] = timestamp if set_by_broker else timestamp + delay
            row += 1
        if at != batch_end:
            raise ValueError("the records do not add up to the batch's length")
    return offsets, timestamps, spans


@compiled(BYTES, TABLE, BYTES)
def find_header(data: Bytes, headers: Numbers, name: Bytes) -> Numbers:
    """The span of each record's first header of this name, given the span of all its headers."""
    found = np.full((len(headers), 2), -1, np.int64)
    for row in range(len(headers)):
        count, at = _read_varint(data, headers[row, 0])
        for _ in range(count):
            name_at, name_length, at = _read_field(data, at)
            start, length, at = _read_field(data, at)
            same = name_length == len(name)
            for step in range(len(name)):
                same = same and data[name_at + step] == name[step]
            if same:
                found[row, 0], found[row, 1] = start, length
                break
    return found


@compiled(BYTES, TABLE)
def gather(data: Bytes, spans: Numbers) -> tuple[Bytes, NDArray[np.int32], Bytes, int]:
    """The three buffers of an Arrow array of the bytes in these spans, and its number of nulls."""
    present, bounds = np.zeros(len(spans) // 8 + 1, np.uint8), np.zeros(len(spans) + 1, np.int32)
    nulls = 0
    for row in range(len(spans)):
        length = spans[row, 1]
        bounds[row + 1] = bounds[row] + max(length, 0)
        present[row >> 3] |= (length >= 0) << (row & 7)
        nulls += length < 0
    out = np.empty(bounds[-1], np.uint8)
    for row in range(len(spans)):
        _copy(out, bounds[row], data, spans[row, 0], spans[row, 1])
    return present, bounds, out, nulls


@compiled(BYTES, TABLE)
def hash_keys(data: Bytes, spans: Numbers) -> Numbers:
    """The hash from which Kafka's own producer takes a key's partition: 31 bits of MurmurHash2."""
    factor, low_32 = 0x5BD1_E995, 0xFFFF_FFFF
    hashes = np.empty(len(spans), np.int64)
    for row in range(len(spans)):
        start, length = spans[row, 0], max(spans[row, 1], 0)
        mixed = 0x9747_B28C ^ length
        for at in range(start, start + length, 4):
            size, word = min(4, start + length - at), 0
            for byte in range(size):
                word |= np.int64(data[at + byte]) << 8 * byte  # type: ignore[assignment]
            if size == 4:
                word = word * factor & low_32
                mixed = (mixed * factor ^ (word ^ word >> 24) * factor) & low_32
            else:
                mixed = (mixed ^ word) * factor & low_32
        mixed = (mixed ^ mixed >> 13) * factor & low_32
        hashes[row] = (mixed ^ mixed >> 15) & 0x7FFF_FFFF
    return hashes
