"""Keeping a part of the data."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Integers, Mask, gather, owners
from tagstream.posts.post import normalize_tag
from tagstream.replay.files.spool import Spool


def between(posts: pa.RecordBatch, since: float, until: float) -> pa.RecordBatch:
    """Of posts in time order, those from `since` and before `until`."""
    start, end = np.searchsorted(np.asarray(posts["time"]), [since, until])
    return posts[start:end]


def without_tags(posts: pa.RecordBatch, dropped: Iterable[str]) -> pa.RecordBatch:
    unwanted = pa.array(map(normalize_tag, dropped), pa.string())
    return _with_only(posts, ~np.asarray(pc.is_in(posts["tags"].flatten(), unwanted)))


def sample_users(rows: Spool, size: float, seed: int) -> Iterator[pa.RecordBatch]:
    """All the rows of some users. With one seed, a larger sample contains a smaller one."""
    users: set[str] = set()
    for batch in rows:
        users.update(batch["user"].unique().to_pylist())
    count = int(size) if size >= 1 else max(1, round(size * len(users)))
    drawn = sorted(users, key=lambda user: hashlib.sha256(f"{seed}:{user}".encode()).digest())
    chosen = set(drawn[:count])
    for batch in rows:
        present = [user for user in batch["user"].unique().to_pylist() if user in chosen]
        yield batch.filter(pc.is_in(batch["user"], pa.array(present, pa.string())))


def core(posts: Spool, least: int) -> Iterator[pa.RecordBatch]:
    """The p-core: the largest part in which each user, resource and tag is in `least` posts."""
    kept = _in_core(posts, least)
    start = 0
    for batch in posts:
        count = len(batch["tags"].flatten())
        yield _with_only(batch, kept[start : start + count])
        start += count


def _with_only(posts: pa.RecordBatch, kept: Mask) -> pa.RecordBatch:
    """With some of their assignments. A post that is left with none goes."""
    lists = gather(posts["tags"].flatten().filter(kept), owners(posts["tags"])[kept], len(posts))
    pruned = posts.set_column(posts.schema.get_field_index("tags"), "tags", lists)
    return pruned.filter(np.diff(lists.offsets) > 0)


def _in_core(posts: Spool, least: int) -> Mask:
    """Which assignments stay. Only their ids are held in memory."""
    names = [name for name in ("user", "resource") if name in posts.schema.names]
    parties = [_ids(batch[name] for batch in posts) for name in names]
    tag = _ids(batch["tags"].flatten() for batch in posts)
    sizes = np.concatenate([np.diff(batch["tags"].offsets) for batch in posts])
    post = np.repeat(np.arange(posts.rows, dtype=np.int32), sizes)

    kept = np.full(len(tag), True)
    while True:
        alive = np.full(posts.rows, False)
        alive[post[kept]] = True
        for party in parties:
            alive &= _common(party, alive, least)
        remaining = kept & alive[post]
        remaining &= _common(tag, remaining, least)
        if np.array_equal(remaining, kept):
            return kept
        kept = remaining


def _common(ids: Integers, counted: Mask, least: int) -> Mask:
    return (np.bincount(ids[counted], minlength=ids.max() + 1) >= least)[ids]


def _ids(columns: Iterable[pa.Array]) -> Integers:
    encoded = pa.chunked_array(column.cast(pa.large_string()) for column in columns)
    return np.concatenate([chunk.indices for chunk in encoded.dictionary_encode().chunks])
