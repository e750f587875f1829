"""What is remembered of the latest posts, by which each record is judged."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import from_dtype, types, uint32, uint64
from numpy.typing import NDArray

from tagstream.posts import change
from tagstream.posts.compiling import compiled, inlined
from tagstream.posts.identity.hashing import Hashes

NEW, DUPLICATE, UNCHANGED, EDIT, DELETE, DELETED_AGAIN = range(6)
"""What a record turns out to be. An `UNCHANGED` one is no copy, but leaves its post as it is."""

EARLY = 8
"""Added to those where the post's first version is not known, so that it may yet come."""

NO_ID = 6
"""In place of a `change`: the record is known only by what it holds."""

_ENTRY = np.dtype([("key", "<u8"), ("first", "<u4"), ("current", "<u4")])
"""A post's id, and digests of its first record and of what it now holds. Or a later record."""

_UNKNOWN, _GONE = 0, 1  # in place of a digest
_ERAS = 1024


class RecentPosts:
    """The last `capacity` posts and changes, in a ring with a chain for each bucket of keys.

    A record that comes out of order, and is as old as a post that is forgotten, is taken for a
    version of that. So is one from before `unread_until`, up to which posts were never read.
    """

    def __init__(self, capacity: int, saved: Mapping[str, Any], unread_until: float | None) -> None:
        self._entries = np.zeros(capacity, _ENTRY)
        self._links = np.zeros(capacity, np.int64)  # entries are numbered from 1, as they come
        self._heads = np.zeros(1 << capacity.bit_length(), np.int64)
        self._eras = np.array(saved.get("eras", [0.0] * (2 * _ERAS + 2)))
        """The stream's time at the end of each of the latest stretches of entries."""
        self._count: int = saved.get("count", 0)
        self._now: float = saved.get("now", -math.inf)
        self.unread_until: float | None = saved.get("unread_until", unread_until)
        if self._count:
            entries = np.frombuffer(base64.b64decode(saved["entries"]), _ENTRY)
            self._entries[: len(entries)] = entries
            _link_all(self._entries, self._links, self._heads, self._count)

    def __len__(self) -> int:
        return min(self._count, len(self._entries))

    def judge(
        self,
        ids: Hashes,
        contents: Hashes,
        records: Hashes,
        changes: NDArray[np.uint8],
        times: NDArray[np.float64],
        stream_times: NDArray[np.float64],
    ) -> NDArray[np.uint8]:
        """What each record is. Its digest in `records` is the same only for a copy of it."""
        kinds = np.empty(len(ids), np.uint8)
        stream_times = np.maximum(np.maximum.accumulate(stream_times), self._now)
        ring = self._entries, self._links, self._heads, self._eras, self._count
        columns = ids, contents, records, changes, times, stream_times
        unread_until = -math.inf if self.unread_until is None else self.unread_until
        self._count = _judge(*ring, unread_until, *columns, kinds)
        self._now = float(stream_times[-1])
        return kinds

    def save(self) -> dict[str, Any]:
        if not self._count:
            return {}
        entries = base64.b64encode(self._entries[: self._count].tobytes()).decode()
        found = {"count": self._count, "now": self._now, "eras": self._eras.tolist()}
        return found | {"entries": entries, "unread_until": self.unread_until}


def _array(kind: Any, readonly: bool = False) -> Any:
    return types.Array(kind, 1, "C", readonly=readonly)


_RING = _array(from_dtype(_ENTRY)), _array(types.int64), _array(types.int64)
_HASHES, _TIMES = _array(types.uint64, True), _array(types.float64, True)


@inlined
def _find(entries: Any, links: Any, heads: Any, count: int, key: Any) -> int:
    """The key's place in the ring, or -1."""
    number = heads[key & uint64(len(heads) - 1)]
    while number > max(count - len(entries), 0):
        place = (number - 1) % len(entries)
        if entries[place].key == key:
            return place  # type: ignore[no-any-return]
        number = links[place]
    return -1


@inlined
def _link(entries: Any, links: Any, heads: Any, number: int, key: Any) -> int:
    """Give the key the place of the entry with this number."""
    place, bucket = (number - 1) % len(entries), key & uint64(len(heads) - 1)
    entries[place].key, links[place], heads[bucket] = key, heads[bucket], number
    return place


@inlined
def _short(digest: Any) -> Any:
    return uint32(digest >> uint64(32) | uint64(2))  # neither `_UNKNOWN` nor `_GONE`


@compiled(*_RING, types.int64)
def _link_all(entries: Any, links: Any, heads: Any, count: int) -> None:
    for number in range(max(count - len(entries), 0) + 1, count + 1):
        _link(entries, links, heads, number, entries[(number - 1) % len(entries)].key)


@compiled(
    *(*_RING, _array(types.float64), types.int64, types.float64),
    *(_HASHES, _HASHES, _HASHES, _array(types.uint8, True), _TIMES, _TIMES, _array(types.uint8)),
)
def _judge(
    entries: Any,
    links: Any,
    heads: Any,
    eras: Any,
    count: int,
    unread_until: float,
    ids: Any,
    contents: Any,
    records: Any,
    changes: Any,
    times: Any,
    stream_times: Any,
    kinds: Any,
) -> int:
    """Fills `kinds`, and returns how many entries have been made."""
    era = max(len(entries) // _ERAS, 1)
    for row in range(len(ids)):
        stated, content, record = changes[row], _short(contents[row]), _short(records[row])
        place = _find(entries, links, heads, count, ids[row])
        is_unknown = place < 0
        if is_unknown:
            count += 1
            place = _link(entries, links, heads, count, ids[row])
            entries[place].first = entries[place].current = _UNKNOWN
            eras[(count - 1) // era % len(eras)] = stream_times[row]
        post = entries[place]

        if stated == NO_ID:
            kinds[row] = NEW if is_unknown else DUPLICATE
        elif post.first == record:
            kinds[row] = DUPLICATE
        elif post.first == _UNKNOWN and stated < change.UPDATE:
            post.first, kinds[row] = record, NEW
            if is_unknown:
                post.current = content
            if times[row] < stream_times[row]:
                lost_until = -math.inf if stated == change.CREATE else unread_until
                forgotten = count - len(entries)
                if forgotten > 0:
                    lost_until = max(lost_until, eras[(forgotten - 1) // era % len(eras)])
                if times[row] <= lost_until:
                    kinds[row] = EDIT if stated == change.UNSTATED else DUPLICATE
        elif _find(entries, links, heads, count, records[row]) >= 0:
            kinds[row] = DUPLICATE
        else:
            if stated >= change.DELETE:
                kind = DELETED_AGAIN if post.current == _GONE else DELETE
                post.current = _GONE
            else:
                kind = UNCHANGED if post.current == content else EDIT
                post.current = content
            kinds[row] = kind + EARLY * (post.first == _UNKNOWN)
            count += 1
            _link(entries, links, heads, count, records[row])
            eras[(count - 1) // era % len(eras)] = stream_times[row]
    return count
