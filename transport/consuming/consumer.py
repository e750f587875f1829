"""A Kafka topic as a source of posts: one of our replays, or anyone's traffic."""

import logging
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.fields.mapping import TOMBSTONE, Decoder
from tagstream.posts.source import Source
from tagstream.transport import clients, marks
from tagstream.transport.consuming.by_sequence import BySequence
from tagstream.transport.consuming.by_time import ByTime
from tagstream.transport.consuming.feed import Feed
from tagstream.transport.consuming.merge import Merge, Reject
from tagstream.transport.consuming.place import POSITION_VERSION, Place, locate
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import DeadLetters
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Record, Topics

_SHOWN_REJECTS = 5
_LOOK_SECONDS = 0.15
_SILENT_SECONDS = 30.0

log = logging.getLogger(__name__)


class Topic(Source):
    """The posts of a topic, in order. It joins no group, and commits and creates nothing.

    `decoder` reads other people's records. `partitions` limits reading to some partitions.
    `position` goes on from what `position()` once returned. Iterating a second time goes on too.
    """

    consumed = 0
    """Posts given out so far."""

    tombstones = 0
    """Records without a value. They count as `rejected` too."""

    lag: int = 0
    """Posts known to be in the topic and not yet given out. A foreign record counts as one."""

    partition_count = 0

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        consuming: Consuming | None = None,
        decoder: Decoder | None = None,
        partitions: Sequence[int] | None = None,
        position: Mapping[str, Any] | None = None,
    ) -> None:
        self.cluster, self.topic, self.name = cluster, topic, f"topic {topic}"
        self._consuming = consuming = consuming or Consuming()
        if topic in (consuming.dead_letter_topic, consuming.output_topic):
            raise InputError(f"topic {topic} cannot be both read and written to")
        self._decoder, self._partitions = decoder or Decoder(), partitions
        self._place: Place | None = None
        self._merge: Merge
        self._dead_letters: DeadLetters | None = None
        self._bad = 0
        self._between_batches = True
        with Topics(cluster) as topics:
            self._locate(topics, position or {})

    @property
    def fingerprint(self) -> str | None:
        return self._place.mark.fingerprint if self._place and self._place.mark else None

    def position(self) -> dict[str, Any]:
        """Where the last batch ended, as plain JSON values. Posts read ahead are in it too."""
        place = self._place
        if place is None:
            return {}
        if not self._between_batches:
            raise TagstreamError(f"reading topic {self.topic} broke off in the middle of a batch")
        if self._dead_letters:
            self._dead_letters.flush()
        return {
            "version": POSITION_VERSION,
            "topic": self.topic,
            "topic_id": place.found.id,
            "replay": place.mark.replay if place.mark else None,
            "now": place.mark.now if place.mark else None,
            "partitions": None if self._partitions is None else sorted(set(self._partitions)),
            "offsets": [list(entry) for entry in place.offsets.items()],
            "consumed": self.consumed,
            "rejected": self._bad,
            "tombstones": self.tombstones,
            "merge": self._merge.save(),
        }

    def batches(self) -> Generator[Batch, None, None]:
        place = yield from self._wait_for_topic()
        consuming, merge = self._consuming, self._merge
        stops = place.ends if consuming.stop_at_end else None
        marks_from = place.marks_from if place.mark else None
        with ExitStack() as stack:
            stack.callback(setattr, self, "_dead_letters", None)
            if name := consuming.dead_letter_topic:
                self._dead_letters = stack.enter_context(DeadLetters(self.cluster, name))
            feed = Feed(self.cluster, self.topic, place.found, place.offsets, stops, marks_from)
            stack.enter_context(feed)
            stack.enter_context(clients.rare_collections())
            self._connected()
            active_at = time.monotonic()
            while True:
                self._between_batches = False
                records, new_marks = feed.poll()
                for record in new_marks:
                    self._take_mark(place, record)
                for partition, some in records.items():
                    if rejects := merge.add(partition, some):
                        self._reject(rejects)
                batch = merge.release(feed)
                self.consumed += len(batch)
                ended = self._has_ended(place, feed)
                self._describe(place, feed, ended)
                self._between_batches = True
                yield batch
                if ended:
                    return
                if not place.mark and self._partitions is None and not stops:
                    feed.add_new_partitions()
                feed.pause(merge.ahead(feed))
                if records:
                    active_at = time.monotonic()
                elif place.mark and time.monotonic() > active_at + _SILENT_SECONDS:
                    log.info(f"The replay in topic {self.topic} is silent, but has not ended.")
                    active_at = float("inf")

    def _connected(self) -> None:
        """Called when records can be read without delay."""

    def _wait_for_topic(self) -> Generator[Batch, None, Place]:
        if self._place is None:
            if self._consuming.start == "end":  # it has ended nowhere yet: all to come is new
                self._consuming = replace(self._consuming, start="beginning")
            with Topics(self.cluster) as topics:
                missing = "" if topics.describe(self.topic) else ", which does not exist yet"
                log.info(f"Waiting for posts in topic {self.topic}{missing}.")
                while not self._locate(topics, {}):
                    yield EMPTY
                    time.sleep(_LOOK_SECONDS)
        assert self._place
        return self._place

    def _locate(self, topics: Topics, position: Mapping[str, Any]) -> bool:
        consuming = self._consuming
        self._place = place = locate(topics, self.topic, consuming, self._partitions, position)
        if place is None:
            return False
        saved = position.get("merge", {})
        if place.mark:
            everywhere = len(place.offsets) == len(place.mark.starts)
            whole = everywhere and consuming.start == "beginning"
            self._merge = BySequence(self.topic, place.mark, whole, saved)
            if any(place.mark.starts):
                log.info(f"Topic {self.topic} holds earlier records; reading its latest replay.")
        else:
            self._merge = ByTime(self._decoder, consuming.lateness, saved)
            allowance = format_duration(consuming.lateness)
            log.info(f"Ordering topic {self.topic} by time; posts may be {allowance} out of order.")
        self.consumed, self._bad = position.get("consumed", 0), position.get("rejected", 0)
        self.tombstones = position.get("tombstones", 0)
        self.partition_count = place.found.partitions
        self._describe(place, None, False)
        return True

    def _take_mark(self, place: Place, record: Record) -> None:
        assert place.mark and isinstance(self._merge, BySequence)
        mark = marks.parse(record)
        if mark.replay != place.mark.replay:  # another replay was appended, so ours is over
            finished = place.mark.state == "finished"
            mark = replace(place.mark, state="finished" if finished else "interrupted")
        place.mark = self._merge.mark = mark
        place.marks_from = record.offset + 1

    def _has_ended(self, place: Place, feed: Feed) -> bool:
        if all(map(feed.stopped, place.offsets)):
            return True
        mark = place.mark
        if not mark or mark.state == "running":
            return False
        if mark.state == "interrupted" and self._consuming.follow:
            return False
        return all(offset >= mark.offsets[p] for p, offset in place.offsets.items())

    def _reject(self, rejects: list[Reject]) -> None:
        for record, _, cause in rejects:
            self._bad += 1
            self.tombstones += cause == TOMBSTONE
            if self._bad <= _SHOWN_REJECTS:
                where = f"topic {self.topic}, partition {record.partition}, offset {record.offset}"
                log.info(f"Skipped a record in {where}: {cause}.")
            elif self._bad == _SHOWN_REJECTS + 1:
                log.info("Further unusable records are only counted.")
        if self._dead_letters:
            self._dead_letters.add(rejects)

    def _describe(self, place: Place, feed: Feed | None, ended: bool) -> None:
        merge, self.rejected = self._merge, self._bad
        if feed:
            self.lag, self.partition_count = feed.lag + len(merge.waiting), feed.partition_count
        if isinstance(merge, ByTime) and merge.distrusted:
            self.caveats = (
                f"{merge.distrusted:,} post(s) dated ahead of the stream were scored as late. "
                "Times that name no zone are read as UTC.",
            )
        if isinstance(merge, BySequence):
            mark = merge.mark
            self.name, self.synthetic, self.caveats = mark.name, mark.synthetic, mark.caveats
            self.holds_out, self.rejected = mark.holds_out, self._bad + mark.rejected
            if merge.whole:
                self.total, self.lag = mark.total, max(self.lag, mark.posts - merge.next)
            if ended and (mark.state != "finished" or merge.next < mark.posts):
                how = "was interrupted" if mark.state == "interrupted" else "had not finished"
                self.caveats += (f"The replay {how} after {merge.next:,} posts.",)
                log.info(self.caveats[-1])
