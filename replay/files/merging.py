"""Joining rows of one tag each into posts."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tagstream.replay.files import ordering
from tagstream.replay.files.arrays import Integers, changes, gather_sets, intern, ranks
from tagstream.replay.files.spool import Spool

_ROUNDING = 5e-7  # of a time in floating point, which must not decide a gap that is at the limit
_KEYS = ("user", "resource", "time", "tags", "given")

# With no limit to the gap, each row is moved to its post's time, so that it need not wait there.
_AT_LAST_ROW = """
    SELECT * REPLACE (max(time) OVER (PARTITION BY user, resource) AS time), time AS given
    FROM posts ORDER BY time
"""


def merged(rows: Spool, longest_gap: float) -> Iterator[pa.RecordBatch]:
    """Posts in order of time, in batches that split no tie.

    Rows of one user and resource join while each follows the last by at most `longest_gap`;
    without a resource, rows of one user and time do. A post has the time of its last row.
    """
    if "resource" not in rows.schema.names:
        return _merge_in_order(ordering.by_time(rows), 0.0)
    if longest_gap == math.inf and rows.bytes > ordering.SORT_IN_MEMORY / 4:
        return _merge_in_order(ordering.query(rows, _AT_LAST_ROW), 0.0)
    return _merge_in_order(ordering.by_time(rows), longest_gap and longest_gap + _ROUNDING)


def _merge_in_order(chunks: Iterable[pa.RecordBatch], gap: float) -> Iterator[pa.RecordBatch]:
    """Only the rows of posts that might still grow are held."""
    held: list[pa.RecordBatch] = []
    for chunk in filter(len, chunks):
        held.append(chunk)
        # Waiting until the open rows are outnumbered keeps the work linear however many they are.
        if gap < math.inf and sum(map(len, held)) >= 2 * len(held[0]):
            rows = pa.concat_batches(held)
            posts, still_open = _join(rows, gap, now=rows["time"][-1].as_py())
            held = [still_open]
            yield posts
    if held:
        yield _join(pa.concat_batches(held), gap, now=math.inf)[0]


def _join(rows: pa.RecordBatch, gap: float, now: float) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The posts that no row from `now` on can join, and the rows of the others."""
    times = np.asarray(rows["time"])
    last = _last_rows(rows, gap)
    done = np.full(len(rows), True) if now == math.inf else now - times[last] > gap
    is_post = done & (last == np.arange(len(rows)))
    post_of = (np.cumsum(is_post) - 1)[last[done]]
    finished = rows.filter(done)

    keys = [name for name in ("user", "resource", "time") if name in rows.schema.names]
    posts = rows.select(keys).filter(is_post)
    posts = posts.append_column("tags", gather_sets(finished["tags"], post_of, len(posts)))
    given = np.asarray(finished["given" if "given" in rows.schema.names else "time"])
    for name in rows.schema.names:
        if name not in _KEYS:
            posts = posts.append_column(name, _latest(finished[name], given, post_of))
    return posts, rows.filter(~done)


def _last_rows(rows: pa.RecordBatch, gap: float) -> Integers:
    """For each row, the position of the last row of its post."""
    key = intern(rows["user"])[0].astype(np.int64)
    if "resource" in rows.schema.names:
        key = key << 32 | intern(rows["resource"])[0]
    order = np.argsort(key, kind="stable")
    starts = changes(key[order])
    starts[1:] |= np.diff(np.asarray(rows["time"])[order]) > gap
    ends = np.append(starts[1:], True)
    last = np.empty_like(order)
    last[order] = order[ends][np.cumsum(starts) - 1]
    return last


def _latest(values: pa.Array, given: np.ndarray, post_of: Integers) -> pa.Array:
    """For each post, the last value that is not empty. The order of the rows plays no part."""
    if not len(values):
        return values
    rank = ranks(values)
    has_empty = not values[int(rank.argmin())].as_py()
    order = np.lexsort([rank, given, (rank > 0) | (not has_empty), post_of])
    return values.take(order[np.append(changes(post_of[order])[1:], True)])
