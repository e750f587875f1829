"""Holding each post until its tags have had their time to be edited."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts import change, role
from tagstream.posts.arrays import Mask, patched
from tagstream.posts.batch import Batch
from tagstream.posts.waiting import Keys, Waiting

_NOT_SENT = ["__debezium_unavailable_value"]  # a long value that an update left as it was


class _Revision(NamedTuple):
    changed: float
    reached: float
    tags: list[str] | None
    """`None` for a delete."""

    is_early: bool
    """Whether it was read before the post's first version."""


class Settled(NamedTuple):
    keys: Keys
    posts: Batch
    """With their final tags, and in `reached` the time at which they were first given any."""

    is_deleted: Mask


class Settling:
    """Keeps `seconds` of the stream, and the revisions of `most_early` posts that have not come."""

    def __init__(self, seconds: float, most_early: int, saved: Mapping[str, Any]) -> None:
        self._seconds, self._most_early = seconds, most_early
        self.waiting = Waiting(saved.get("waiting"))
        self._held: set[int] = set(map(int, saved.get("held", ())))
        self._revisions = dict(_loaded(saved.get("revisions", ())))
        self._early = OrderedDict(_loaded(saved.get("early", ())))

    def hold(self, keys: Keys, posts: Batch) -> None:
        self.waiting.add(np.maximum.accumulate(keys), posts)
        ids = posts.numbers("id_hash").tolist()
        self._held.update(ids)
        for post in self._early.keys() & ids:
            self._revisions[post] = self._early.pop(post)

    def revise(self, versions: Batch, is_early: Mask) -> None:
        """Note edits and deletes. Those of a post that has settled are too late."""
        names = "id_hash", "change", "changed", "reached", "tags"
        columns = is_early.tolist(), *(versions.columns[name].to_pylist() for name in names)
        for early, post, kind, changed, reached, tags in zip(*columns, strict=True):
            if tags != _NOT_SENT and (early or post in self._held):
                left = None if kind >= change.DELETE else tags
                known = self._revisions if post in self._held else self._early
                known.setdefault(post, []).append(_Revision(changed, reached, left, early))
                if len(self._early) > self._most_early:
                    self._early.popitem(last=False)

    def take(self, complete_until: float) -> Settled:
        """The posts whose time is up, given that every record before this time has been read."""
        keys, posts = self.waiting.take(complete_until - self._seconds)
        is_deleted = np.zeros(len(posts), bool)
        if not len(posts):
            return Settled(keys, posts, is_deleted)
        ids, column = posts.numbers("id_hash").tolist(), posts.columns["tags"]
        self._held.difference_update(ids)
        is_ahead, stored = posts.roles & role.LATE, posts.numbers("changed")
        times = np.where(is_ahead, np.minimum(posts.times, keys), posts.times)
        tagged_at = np.where(np.diff(column.offsets) > 0, posts.times, math.inf)
        final: dict[int, list[str]] = {}
        for row in [row for row, post in enumerate(ids) if post in self._revisions]:
            revisions = self._revisions.pop(ids[row], ())
            for changed, reached, tags, is_early in sorted(revisions, key=lambda one: one.changed):
                made = max(reached, times[row] + (changed - stored[row]))
                if made <= times[row] + self._seconds and not (is_early and changed < stored[row]):
                    final[row], is_deleted[row] = tags or [], tags is None
                    tagged_at[row] = min(tagged_at[row], made if tags else math.inf)
        if final:
            column = patched(column, np.array([*final]), pa.array(final.values(), column.type))
        return Settled(keys, posts.replace(tags=column, reached=tagged_at), is_deleted)

    def save(self) -> dict[str, Any]:
        return {
            "waiting": self.waiting.save(),
            "held": [*map(str, self._held)],
            "revisions": _saved(self._revisions),
            "early": _saved(self._early),
        }


def _saved(revisions: Mapping[int, list[_Revision]]) -> list[Any]:
    return [[str(post), [*map(list, own)]] for post, own in revisions.items()]


def _loaded(saved: Any) -> list[tuple[int, list[_Revision]]]:
    return [(int(post), [_Revision(*one) for one in own]) for post, own in saved]
