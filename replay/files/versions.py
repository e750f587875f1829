"""Rows that may be versions of one post, as in an export of a topic, to each post once."""

import logging
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.replay.files import filters, ordering
from tagstream.replay.files.cleaning import Cleaner
from tagstream.replay.files.spool import Spool
from tagstream.replay.options import ReadOptions

if TYPE_CHECKING:
    from tagstream.posts.identity.versions import Versions

logger = logging.getLogger(__name__)

_UNDATED_EDITS = (
    "An edit with its post's own time was taken to be as late as the rows above it. If the rows "
    "are not in the order of their writing, name each one's time with --changed-field."
)


class FirstVersions(NamedTuple):
    posts: Spool
    counts: dict[str, int]
    caveats: tuple[str, ...]


def first_versions(
    cleaner: Cleaner, blocks: Iterable[pa.RecordBatch], options: ReadOptions
) -> FirstVersions:
    """The posts among the cleaner's blocks. Every id is remembered, in about 80 bytes a row."""
    layout, settle = cleaner.table.layout, options.fields.settle
    if not layout.has_ids:
        options.fields.refuse_without_ids()
        return FirstVersions(Spool(blocks), {}, ())
    if "id" not in layout.paths:
        raise InputError("its change events have no `id`: name the rows' key with --id-field")
    if cleaner.one_a_row:
        raise InputError(
            "with ids, a row must have all of its post's tags: "
            "if it does, say what would join them with --tag-separator"
        )
    from tagstream.posts.identity.versions import Versions, caveats_of  # this loads Numba

    is_dated = "changed" in layout.paths
    rows = Spool(_numbered(blocks, is_dated))
    versions = Versions(settle, {}, 2 * rows.rows + 1)
    posts: Iterable[pa.RecordBatch] = _posts(rows, versions)
    if options.drop_tags:
        posts = (filters.without_tags(some, options.drop_tags) for some in posts)
    spool, counts = Spool(posts), versions.totals
    rows.close()
    if counts:
        logger.info(
            "Rows that gave no post: %s.", ", ".join(f"{k}: {n:,}" for k, n in counts.items())
        )
    guessed = (_UNDATED_EDITS,) * bool(settle and counts.get("edits") and not is_dated)
    return FirstVersions(spool, counts, caveats_of(counts, settle) + guessed)


def _numbered(blocks: Iterable[pa.RecordBatch], is_dated: bool) -> Iterator[pa.RecordBatch]:
    """With each row's place in the file, and the latest time so far."""
    count, latest = 0, -math.inf
    for rows in filter(len, blocks):
        times = np.asarray(rows["time"])
        reached = times if is_dated else np.maximum(np.maximum.accumulate(times), latest)
        numbers = pa.array(np.arange(len(rows)) + count)
        yield Batch(rows.append_column("row", numbers)).replace(reached=reached).columns
        count, latest = count + len(rows), reached[-1]


def _posts(rows: Spool, versions: "Versions") -> Iterator[pa.RecordBatch]:
    from tagstream.posts.identity.hashing import hashes_of
    from tagstream.posts.identity.versions import with_hashes

    def ready(records: Batch, complete_until: float) -> Iterator[pa.RecordBatch]:
        if len(posts := versions.posts(records.times, records, complete_until)[1]):
            yield posts.columns.drop_columns(["row", "reached"])

    records = None
    for chunk in ordering.whole_ties(ordering.by_time(rows)):
        records = with_hashes(Batch(chunk.take(np.lexsort([chunk["row"], chunk["time"]]))))
        # A row with a time of its own was written then, wherever it stands.
        firsts = np.unique(hashes_of(records.numbers("id_hash"), records.times), True)[1]
        reached = records.numbers("reached").copy()
        reached[firsts] = records.times[firsts]
        yield from ready(records.replace(reached=reached), records.times[-1])
    if records is not None:
        yield from ready(records[:0], math.inf)
