"""Putting posts in stream order: first by time, at any size, then within each tie."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import changes, in_runs, parallel, ranks
from tagstream.posts.batch import BATCH_SIZE
from tagstream.posts.fields.mapper import sortable_resources
from tagstream.replay.files.database import database
from tagstream.replay.files.spool import Spool

SORT_IN_MEMORY = 160_000_000
"""Bytes. Up to here, sorting in place is quicker and smaller than starting DuckDB."""

CHUNK = 1 << 16


def by_time(spool: Spool) -> Iterator[pa.RecordBatch]:
    """The rows in order of time, and in any order within a tie."""
    if spool.in_time_order:
        yield from spool
    elif spool.bytes <= SORT_IN_MEMORY:
        yield from _sorted_in_memory(list(spool))
    else:
        yield from query(spool, "SELECT * FROM posts ORDER BY time")


def query(spool: Spool, sql: str) -> Iterator[pa.RecordBatch]:
    """The result of a query on the spool, with the types that the spool has."""
    with database(spool.schema, spool) as connection:
        types = {field.name: field.type for field in spool.schema}
        for batch in connection.sql(sql).to_arrow_reader(CHUNK):
            yield batch.cast(pa.schema({f.name: types.get(f.name, f.type) for f in batch.schema}))


def _sorted_in_memory(blocks: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Taking from one block at a time saves a second copy of everything."""
    order = np.argsort(np.concatenate([block["time"] for block in blocks]))
    starts = np.cumsum([0, *map(len, blocks)])

    def take(start: int) -> pa.RecordBatch:
        wanted = np.sort(order[start : start + CHUNK])
        shares = np.split(wanted, np.searchsorted(wanted, starts[1:-1]))
        chunk = pa.concat_batches(
            [b.take(share - first) for b, share, first in zip(blocks, shares, starts, strict=False)]
        )
        return chunk.take(np.argsort(np.asarray(chunk["time"])))

    return parallel(take, range(0, len(order), CHUNK))


def in_stream_order(chunks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Posts in time order, as batches in which ties are in order too."""
    for posts in parallel(break_ties, whole_ties(chunks)):
        for start in range(0, len(posts), BATCH_SIZE):
            yield posts[start : start + BATCH_SIZE]


def whole_ties(chunks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cut rows in time order anew, so that no tie is split and no piece is small."""
    held: list[pa.RecordBatch] = []
    for chunk in filter(len, chunks):
        times = np.asarray(chunk["time"])
        last_tie = int(np.searchsorted(times, times[-1]))
        can_cut = last_tie or (held and held[-1]["time"][-1].as_py() < times[0])
        if can_cut and 2 * (sum(map(len, held)) + last_tie) >= CHUNK:
            yield pa.concat_batches([*held, chunk[:last_tie]])
            held, chunk = [], chunk[last_tie:]
        held.append(chunk)
    if held:
        yield pa.concat_batches(held)


def break_ties(posts: pa.RecordBatch) -> pa.RecordBatch:
    """Order posts that share a time by user, resource, tags, and then whatever else they have.

    Each column is looked at only for the posts that all the earlier ones leave tied.
    """
    starts = changes(np.asarray(posts["time"]))
    order = np.arange(len(posts))
    for name in posts.drop_columns("time").schema.names:
        if not len(tied := in_runs(starts)):
            break
        column = posts[name].take(order[tied])
        column = sortable_resources(column) if name == "resource" else column
        keys = np.cumsum(starts[tied]) << 32 | ranks(column)
        by_keys = np.argsort(keys)
        order[tied], starts[tied] = order[tied[by_keys]], changes(keys[by_keys])
    return posts if (order[:-1] < order[1:]).all() else posts.take(order)
