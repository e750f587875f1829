"""Records that hold no post: counted, reported, and sorted by cause."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from tagstream.posts.decoder import TOMBSTONE
from tagstream.transport.consuming.stretches import BadStretches
from tagstream.transport.records import Origin

_SHOWN = 5
_MOST_CAUSES = 20
_LONGEST_CAUSE = 60
_OTHER = "other"

# A cause goes on with an explanation, or quotes from the record.
_EXPLANATION = re.compile(r"(: |; |, not | among ).*", re.DOTALL)
_QUOTATION = re.compile(r"""(?<!\w)(['"]).*\1|(?<!\w)-?\d[\d,.e+-]*""", re.DOTALL)

log = logging.getLogger(__name__)


class Reject(NamedTuple):
    """A record, or one line of it, that holds no post."""

    record: Origin
    value: bytes | None
    cause: str


class RejectCounts:
    """Goes on from the counts in a saved position."""

    def __init__(self, position: Mapping[str, Any]) -> None:
        self.total: int = position.get("rejected", 0)
        self.tombstones: int = position.get("tombstones", 0)
        unsorted = {TOMBSTONE: self.tombstones, _OTHER: self.total - self.tombstones}
        self.causes = +Counter[str](position.get("causes", unsorted))
        self._stretches = BadStretches(position.get("stretches", {}))

    def save(self) -> dict[str, Any]:
        counts = {"rejected": self.total, "tombstones": self.tombstones}
        return counts | {"causes": dict(self.causes), "stretches": self._stretches.save()}

    def caveats(self, posts: int) -> tuple[str, ...]:
        """What a result of so many posts must say."""
        if (found := self._stretches.caveats()) or self.total - self.tombstones <= posts:
            return found
        cause = next(cause for cause, _ in self.causes.most_common() if cause != TOMBSTONE)
        return (f"Most records were unusable. The commonest cause: {cause}.",)

    def add(self, reject: Reject) -> None:
        self.total += 1
        self.tombstones += reject.cause == TOMBSTONE
        kind = kind_of(reject.cause)
        self.causes[kind if kind in self.causes or len(self.causes) < _MOST_CAUSES else _OTHER] += 1
        if reject.cause != TOMBSTONE:
            self._stretches.add(reject.record, kind)
        if self.total <= _SHOWN:
            topic, partition, offset, _ = reject.record
            where = f"topic {topic}, partition {partition}, offset {offset}"
            log.info(f"Skipped a record in {where}: {reject.cause}.")
        elif self.total == _SHOWN + 1:
            log.info("Further unusable records are only counted.")


def kind_of(cause: str) -> str:
    """The cause without what it says of one record, so that it can be a metric's label."""
    return _EXPLANATION.sub("", _QUOTATION.sub("…", cause))[:_LONGEST_CAUSE]
