"""What the two ways of merging partitions into one stream have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from tagstream.posts.batch import Batch
from tagstream.posts.waiting import Waiting
from tagstream.transport.consuming.feed import Feed, Parsed
from tagstream.transport.records import Records

_MOST_WAITING = 100_000


class Merge(ABC):
    """Takes each partition's records in their order, and gives out posts in the stream's."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.waiting = Waiting(saved.get("waiting"))

    @property
    def held(self) -> int:
        """How many posts have been read and not given out."""
        return len(self.waiting)

    @abstractmethod
    def parse(self, records: Records) -> Parsed:
        """This may run on another thread, ahead of `add`, so it changes nothing that is saved."""

    @abstractmethod
    def add(self, parsed: Parsed) -> None:
        """Take a partition's next posts, of which there are some."""

    @abstractmethod
    def release(self, feed: Feed) -> Batch:
        """The posts that nothing still unread can precede."""

    @abstractmethod
    def progress(self, partition: int, feed: Feed) -> float:
        """The least key that the partition's unread posts can have."""

    def save(self) -> dict[str, Any]:
        return {"waiting": self.waiting.save()}

    def ahead(self, feed: Feed) -> set[int]:
        """The partitions that should wait for the slowest, so that memory stays bounded."""
        if len(self.waiting) < _MOST_WAITING:
            return set()
        busy = {p: self.progress(p, feed) for p in feed.offsets if not feed.at_end(p)}
        slowest = min(busy.values(), default=0)
        return {partition for partition, progress in busy.items() if progress > slowest}
