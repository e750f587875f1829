"""Joining rows into posts."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import (
    Floats,
    Integers,
    Mask,
    changes,
    gather_sets,
    intern,
    owners,
    parallel,
    ranks,
)
from tagstream.replay.files import ordering
from tagstream.replay.files.spool import Spool

_ROUNDING = 5e-7  # of a time in floating point, which must not decide a gap that is at the limit
_KEYS = ("user", "resource", "time")

# With no limit to the gap, each row is moved to its post's time, so that it need not wait there.
_AT_LAST_ROW = """
    SELECT * REPLACE (max(time) OVER (PARTITION BY user, resource) AS time), time AS given
    FROM posts ORDER BY time
"""


def merged(rows: Spool, longest_gap: float) -> Iterator[pa.RecordBatch]:
    """Posts in order of time, in batches that split no tie.

    Rows of one user and resource join while each follows the last by at most `longest_gap`;
    without a resource, rows of one user, time and text do. A post has the time of its last row.
    """
    if "resource" not in rows.schema.names:
        return _merge_in_order(ordering.by_time(rows), 0.0)
    if longest_gap == math.inf and rows.bytes > ordering.SORT_IN_MEMORY / 4:
        return _merge_in_order(ordering.query(rows, _AT_LAST_ROW), 0.0)
    return _merge_in_order(ordering.by_time(rows), longest_gap and longest_gap + _ROUNDING)


def _merge_in_order(chunks: Iterable[pa.RecordBatch], gap: float) -> Iterator[pa.RecordBatch]:
    return parallel(_Finished.posts, _finished(chunks, gap))


class _Finished(NamedTuple):
    """Rows in time order, and which of them belong to posts that can grow no further."""

    rows: pa.RecordBatch
    last: Integers
    done: Mask

    def posts(self) -> pa.RecordBatch:
        rows, last, done = self
        is_post = done & (last == np.arange(len(rows)))
        post_of_any = (np.cumsum(is_post) - 1)[last]
        post_of = post_of_any[done]
        names = rows.schema.names
        posts = rows.select([name for name in _KEYS if name in names]).filter(is_post)
        tags = rows["tags"]
        row_of: slice | Integers = slice(None)
        if pa.types.is_list(tags.type):
            tags, row_of = tags.flatten(), owners(tags)
        (ids, tags), kept = intern(tags), done[row_of]
        sets = gather_sets(ids[kept], tags, post_of_any[row_of][kept], len(posts))
        posts = posts.append_column("tags", sets)
        given = np.asarray(rows["given" if "given" in names else "time"])[done]
        for name in names:
            if name not in (*_KEYS, "tags", "given"):
                posts = posts.append_column(name, _latest(rows[name].filter(done), given, post_of))
        return posts


def _finished(chunks: Iterable[pa.RecordBatch], gap: float) -> Iterator[_Finished]:
    """Only the rows of posts that might still grow are held."""
    held: list[pa.RecordBatch] = []
    for chunk in filter(len, chunks):
        held.append(chunk)
        # Waiting until the open rows are outnumbered keeps the work linear however many they are.
        if gap < math.inf and sum(map(len, held)) >= 2 * len(held[0]):
            rows = pa.concat_batches(held)
            times, last = np.asarray(rows["time"]), _last_rows(rows, gap)
            done = times[-1] - times[last] > gap
            held = [rows.take(np.flatnonzero(~done))]
            yield _Finished(rows, last, done)
    if held:
        rows = pa.concat_batches(held)
        yield _Finished(rows, _last_rows(rows, gap), np.full(len(rows), True))


def _last_rows(rows: pa.RecordBatch, gap: float) -> Integers:
    """For each row, the position of the last row of its post."""
    key = intern(rows["user"])[0].astype(np.int64)
    if name := next((n for n in ("resource", "text") if n in rows.schema.names), None):
        key = key << 32 | intern(rows[name])[0]
    order = np.argsort(key, kind="stable")
    starts = changes(key[order])
    starts[1:] |= np.diff(np.asarray(rows["time"])[order]) > gap
    ends = np.append(starts[1:], True)
    last = np.empty_like(order)
    last[order] = order[ends][np.cumsum(starts) - 1]
    return last


def _latest(values: pa.Array, given: Floats, post_of: Integers) -> pa.Array:
    """For each post, the last value that is not empty. The order of the rows plays no part."""
    if not len(values):
        return values
    rank = ranks(values)
    has_empty = not values[int(rank.argmin())].as_py()
    order = np.lexsort([rank, given, (rank > 0) | (not has_empty), post_of])
    return values.take(order[np.append(changes(post_of[order])[1:], True)])
