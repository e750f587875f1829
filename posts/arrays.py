"""Small tools for columns."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

THREADS = min(os.cpu_count() or 1, 4)

_T = TypeVar("_T")
_R = TypeVar("_R")


def parallel(work: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
    """`map` on a few threads, which never runs more than a few items ahead."""
    pending: deque[Future[_R]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def intern(values: pa.Array) -> tuple[Integers, pa.Array]:
    """An id for each value, and the distinct values by id."""
    encoded = values.dictionary_encode()
    return np.asarray(encoded.indices), encoded.dictionary


def ranks(values: pa.Array) -> Integers:
    """Numbers from 0 that sort as the values do, equal for equal values."""
    if pa.types.is_list(values.type):  # of texts. What parts them sorts below any character.
        texts = pc.replace_substring(values.flatten(), "\0", "\0\1")
        values = pc.binary_join(gather(texts, owners(values), len(values)), "\0\0")
    elif pa.types.is_nested(values.type):
        if not np.diff(values.offsets).any():
            return np.zeros(len(values), np.int64)
        lists = [tuple(value) for value in values.to_pylist()]
        places = {value: place for place, value in enumerate(sorted(set(lists)))}
        return np.array([places[value] for value in lists], np.int64)
    ids, distinct = intern(values)
    return _text_ranks(distinct)[ids]


def _text_ranks(texts: pa.Array) -> Integers:
    """Most texts differ in their first eight bytes, which sort far faster as a number."""
    heads = pc.binary_slice(texts.view(pa.binary()), 0, 8).view(pa.string())
    numbers = np.frombuffer(content(pc.ascii_rpad(heads, 8, "\0")), ">u8").astype(np.uint64)
    order = np.argsort(numbers)
    starts = changes(numbers[order])
    if len(tied := in_runs(starts)):
        order[tied] = order[tied][np.asarray(pc.sort_indices(texts.take(order[tied])))]
        starts[tied] = changes(texts.take(order[tied]))
    places = np.empty(len(texts), np.int64)
    places[order] = np.cumsum(starts) - 1
    return places


def in_runs(starts: Mask) -> Integers:
    """The positions in runs of two or more, given where each run starts."""
    return np.flatnonzero(~(starts & np.append(starts[1:], True)))


def owners(lists: pa.Array) -> Integers:
    """For each item of the flattened lists, the position of its list."""
    return np.repeat(np.arange(len(lists)), np.diff(lists.offsets))


def gather(items: pa.Array, owners: Integers, count: int) -> pa.Array:
    """The opposite of flattening: `count` lists, from items in the order of their owners."""
    offsets = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(owners, minlength=count), out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, items)


def gather_sets(ids: Integers, names: pa.Array, owners: Integers, count: int) -> pa.Array:
    """Like `gather` of `names[ids]`, in any order, to lists that are sorted and have no repeats."""
    places = _text_ranks(names)
    name_at = np.zeros(len(names) + 1, np.int32)
    name_at[places] = np.arange(len(names))
    pairs = np.sort(owners.astype(np.int64) << 32 | places[ids])
    pairs = pairs[changes(pairs)]
    return gather(names.take(name_at[pairs & 0xFFFF_FFFF]), pairs >> 32, count)


def patched(values: pa.Array, positions: Integers, others: pa.Array) -> pa.Array:
    """`values` with `others` at some positions."""
    if len(positions) == len(values):
        return others
    sources = np.arange(len(values))
    sources[positions] = len(values) + np.arange(len(others))
    return pa.concat_arrays([values, others]).take(sources)


def only_where(values: pa.Array, mask: Mask) -> pa.Array:
    """`values` with nulls elsewhere."""
    return values if mask.all() else values.take(pa.array(np.arange(len(mask)), mask=~mask))


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Where a regular expression is found. A null has none."""
    found = pc.match_substring_regex(texts, pattern)
    return np.asarray(found.fill_null(False) if found.null_count else found)


def changes(values: Any) -> Mask:
    """Where a value differs from the one before it. The first one does."""
    differs = np.ones(len(values), bool)
    if isinstance(values, np.ndarray):
        differs[1:] = values[1:] != values[:-1]
    elif len(values) > 1:
        differs[1:] = pc.not_equal(values[1:], values[:-1])
    return differs


def content(texts: pa.Array) -> memoryview:
    """The bytes of all the texts, one after another, without a copy."""
    _, offsets, data = texts.buffers()
    if data is None or not len(texts):
        return memoryview(b"")
    bounds = np.frombuffer(offsets, np.int32)[texts.offset :]
    return memoryview(data).cast("B")[bounds[0] : bounds[len(texts)]]


def binary(pieces: Iterable[bytes]) -> pa.Array:
    """A binary column. No piece is kept, since each of orjson's holds a far larger buffer."""
    data, ends = bytearray(), [0]
    for piece in pieces:
        data += piece
        ends.append(len(data))
    buffers = [None, pa.py_buffer(np.array(ends, np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(ends) - 1, buffers)


def join_lines(lines: pa.Array, between: str = "\n") -> bytes:
    whole = pa.ListArray.from_arrays([0, len(lines)], lines)
    return bytes(pc.binary_join(whole, pa.scalar(between, lines.type))[0].as_buffer())


def blank(kind: pa.DataType, count: int) -> pa.Array:
    """A column of empty texts, lists or maps."""
    offsets = pa.py_buffer(np.zeros(count + 1, np.int32))
    if kind == pa.string():
        return pa.Array.from_buffers(kind, count, [None, offsets, pa.py_buffer(b"")])
    return pa.Array.from_buffers(kind, count, [None, offsets], children=[pa.array([], kind).values])
