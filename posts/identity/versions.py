"""From a stream of records, some of which are versions of one post, to each post once."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts import change
from tagstream.posts.arrays import Mask, changes, in_runs
from tagstream.posts.batch import Batch
from tagstream.posts.durations import format_duration
from tagstream.posts.identity import recent
from tagstream.posts.identity.hashing import hashes_of
from tagstream.posts.identity.recent import RecentPosts
from tagstream.posts.identity.settling import Settling
from tagstream.posts.waiting import Keys

REMEMBERED = 1_000_000
"""How many of a topic's latest posts, edits and deletes a record is compared with."""

_COUNTED_AS = {
    recent.DUPLICATE: "duplicates",
    recent.UNCHANGED: "duplicates",
    recent.EDIT: "edits",
    recent.DELETE: "deletes",
}
_OF_VERSIONS = ("change", "changed", "id_hash", "digest")


def with_hashes(batch: Batch) -> Batch:
    """The records with an `id_hash`, a `digest`, a `change` and a `changed`, which may be NaN."""
    columns, names = batch.columns, batch.columns.schema.names
    tags = np.diff(columns["tags"].offsets).astype(np.int64), columns["tags"]
    texts = (columns[name] for name in ("resource", "text") if name in names)
    ids = digests = hashes_of(columns["user"], batch.times + 0.0, *tags, *texts)
    stated = np.full(len(batch), recent.NO_ID, np.uint8)
    if "id" in names:
        has_id = np.asarray(pc.binary_length(columns["id"])) > 0
        ids = np.where(has_id, hashes_of(columns["id"]), digests)
        given = batch.numbers("change") if "change" in names else np.uint8(change.UNSTATED)
        stated = np.where(has_id | (given >= change.UPDATE), given, stated)
        digests = hashes_of(digests, *(columns[name] for name in names if name == "body"))
    changed = batch.numbers("changed") if "changed" in names else np.full(len(batch), np.nan)
    changed = np.where(stated == change.SNAPSHOT, batch.times, changed)
    return batch.replace(change=stated, changed=changed, id_hash=ids, digest=digests)


class Versions:
    """Takes records in the order of their keys, which are times, and gives out the posts.

    The records are `with_hashes`, and have a `reached`. Where they do not say when they were
    `changed`, their `sent` time stands in, or else their own.
    """

    def __init__(
        self,
        settle: float | None,
        saved: Mapping[str, Any],
        remembered: int = REMEMBERED,
        unread_until: float | None = None,
    ) -> None:
        self.counts = defaultdict[int, Counter[str]](Counter)
        """The records that were no new post, and the posts that were left out, by partition."""
        self.counts |= {partition: Counter(own) for partition, own in saved.get("counts", ())}
        self.recent = RecentPosts(remembered, saved.get("recent", {}), unread_until)
        self.settling = Settling(settle, remembered, saved.get("settling", {})) if settle else None

    @property
    def held(self) -> int:
        return len(self.settling.waiting) if self.settling else 0

    @property
    def totals(self) -> dict[str, int]:
        return dict(sum(self.counts.values(), Counter[str]()))

    def posts(self, keys: Keys, records: Batch, complete_until: float) -> tuple[Keys, Batch]:
        """The posts that are ready, given that no record to come has a key below that time.

        Each has in `reached` the time at which it was given its tags.
        """
        if len(records):
            keys, records = self._first_versions(keys, _in_order_of_making(keys, records))
        is_deleted = np.zeros(len(records), bool)
        if self.settling:
            keys, records, is_deleted = self.settling.take(complete_until)
        if not len(records):
            return keys, records
        if (is_untagged := np.diff(records.columns["tags"].offsets) == 0).any():
            self._count("withdrawn", records, is_deleted)
            self._count("untagged", records, is_untagged & ~is_deleted)
            keys, records = keys[~is_untagged], records[~is_untagged]
        posts = Batch(records.columns.drop_columns([*_OF_VERSIONS]))
        return keys, posts if self.settling else posts.replace(reached=posts.times)

    def recall(self, records: Batch) -> None:
        """Remember records from before the stream, and neither count them nor give them out."""
        if len(records):
            self._judged(np.full(len(records), -np.inf), records)

    def save(self) -> dict[str, Any]:
        return {
            "counts": [[partition, dict(own)] for partition, own in self.counts.items()],
            "recent": self.recent.save(),
            "settling": self.settling.save() if self.settling else {},
        }

    def _first_versions(self, keys: Keys, records: Batch) -> tuple[Keys, Batch]:
        judged = self._judged(keys, records)
        kinds, is_new = judged % recent.EARLY, judged == recent.NEW
        if not (all_are_new := is_new.all()):
            for kind, name in _COUNTED_AS.items():
                self._count(name, records, kinds == kind)
        if self.settling:
            records = _dated(records)
            self.settling.hold(keys[is_new], records[is_new])
            revises = np.isin(kinds, (recent.UNCHANGED, recent.EDIT, recent.DELETE))
            self.settling.revise(records[revises], judged[revises] >= recent.EARLY)
        return (keys, records) if all_are_new else (keys[is_new], records[is_new])

    def _judged(self, keys: Keys, records: Batch) -> NDArray[np.uint8]:
        ids, digests, stated = map(records.numbers, ("id_hash", "digest", "change"))
        changed = np.nan_to_num(records.numbers("changed"), nan=0.0)
        copies = hashes_of(ids, digests, changed, stated.astype(np.int64))
        return self.recent.judge(ids, digests, copies, stated, records.times, keys)

    def _count(self, name: str, records: Batch, which: Mask) -> None:
        partitions = records.extra("partition")
        counts = [which.sum()] if partitions is None else np.bincount(partitions[which])
        for partition in np.flatnonzero(counts).tolist():
            self.counts[partition][name] += int(counts[partition])


def caveats_of(counts: Mapping[str, int], settle: float | None) -> tuple[str, ...]:
    """What must be said of the posts that were left out."""
    deleted, untagged = counts.get("withdrawn", 0), counts.get("untagged", 0)
    if settle and (deleted or untagged):
        return (
            f"Within {format_duration(settle)}, {deleted:,} post(s) were deleted and {untagged:,} "
            "were left with no tags. They were neither scored nor learned.",
        )
    if untagged:
        return (
            f"{untagged:,} post(s) had no tags in their first version, and were neither scored "
            "nor learned. --settle waits for their tags.",
        )
    return ()


def _dated(records: Batch) -> Batch:
    """With a `changed` for each. A plain record's `updated_at` is on the posts' own clock."""
    is_plain, reached = records.numbers("change") == change.UNSTATED, records.numbers("reached")
    reached = np.where(is_plain, np.fmax(reached, records.numbers("changed")), reached)
    return records.replace(changed=_times_of_storing(records), reached=reached)


def _times_of_storing(records: Batch) -> Keys:
    changed, sent = records.numbers("changed"), records.extra("sent")
    return np.where(np.isnan(changed), records.times if sent is None else sent, changed)


def _in_order_of_making(keys: Keys, records: Batch) -> Batch:
    """Order the records that share a key, and an id, by what does not depend on their fetching."""
    if not len(tied := in_runs(changes(keys))):
        return records
    ids = records.numbers("id_hash")[tied]
    by_id = ids.argsort()
    if not len(tied := np.sort(tied[by_id[in_runs(changes(ids[by_id]))]])):
        return records
    partitions = records.extra("partition")
    stated = records.numbers("change")
    # A post that was never edited may have no `updated_at`.
    is_dated = (stated != change.UNSTATED) | ~np.isnan(records.numbers("changed"))
    columns = [stated, _times_of_storing(records), is_dated, keys]
    columns = columns if partitions is None else [partitions, *columns]
    order = np.arange(len(records))
    order[tied] = tied[np.lexsort([column[tied] for column in columns])]
    return records if (order[tied] == tied).all() else records[order]
