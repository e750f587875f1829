"""Records from some partitions of a topic, and how far each has been read."""

import logging
import sys
import time
from collections.abc import Callable, Mapping, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple, Self

from kafka import TopicPartition, errors

from tagstream.posts.batch import Batch
from tagstream.posts.codecs import TryLater
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import TagstreamError
from tagstream.posts.waiting import Keys
from tagstream.transport import clients, marks
from tagstream.transport.consuming import watch
from tagstream.transport.consuming.place import Place
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.records import Records
from tagstream.transport.settings import Cluster

_POLL_MS = 150
_SLOW_SECONDS = 5.0
_STALE_SECONDS = 0.25

log = logging.getLogger(__name__)


class Parsed(NamedTuple):
    """Some records of one partition, as posts and as the records that hold none."""

    partition: int
    posts: Batch
    keys: Keys
    """The posts' sequence numbers, or their times."""

    rejects: list[Reject]


class _Fetched(NamedTuple):
    records: dict[TopicPartition, Records]
    parsed: list[Parsed]
    at: float


class Feed:
    """Reads on from the offsets of `place`, which it keeps up to date, and not past `stops`.

    While there is a backlog, another thread fetches and parses the records of the next `poll`.
    """

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        place: Place,
        stops: Mapping[int, int] | None,
        parse: Callable[[Records], Parsed],
    ) -> None:
        self.offsets = place.offsets
        self.ends: dict[int, int] = {}
        """Each partition's end, as the latest fetch gave it."""

        self.watch = watch.Watch(cluster, topic, place.found, place.replay)
        self._cluster, self._topic, self._place, self._stops = cluster, topic, place, stops
        self._side = TopicPartition(marks.side_topic(topic), 0)
        self._places: dict[int, TopicPartition] = {}
        self._paused: Set[int] = set()
        self._heard_at = self._polled_at = time.monotonic()
        self._said_slow = False
        self._parse, self._aside = parse, ThreadPoolExecutor(1, "read ahead")
        self._next: Future[_Fetched] | None = None
        self._unparsed: dict[TopicPartition, Records] = {}  # while the schema registry is away

    def __enter__(self) -> Self:
        self._consumer = clients.column_consumer(self._cluster)
        self._assign()
        self.watch.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.watch.close()
        self._aside.shutdown()
        self._consumer.close()

    def at_end(self, partition: int) -> bool:
        """Whether the broker has confirmed that the partition holds nothing more."""
        offset = self.offsets[partition]
        return self.stopped(partition) or offset >= self.ends.get(partition, sys.maxsize)

    def stopped(self, partition: int) -> bool:
        return self._stops is not None and self.offsets[partition] >= self._stops.get(partition, 0)

    def poll(self) -> tuple[list[Parsed], Records | None]:
        """What is waiting in each partition, and the new marks. Waits briefly if nothing is."""
        try:
            coming, self._next = self._next, None
            records, parsed, fetched_at = coming.result() if coming else self._fetch()
            if time.monotonic() > fetched_at + _STALE_SECONDS:
                self._refresh_ends(self.offsets.keys())
            for partition, place in self._places.items():
                self._advance(partition, records.get(place))
        except errors.KafkaError as error:
            raise self._explain(error) from None
        except TryLater:
            time.sleep(_POLL_MS / 1000)
            return [], None
        if self.watch.deleted:
            raise self.watch.deleted
        self._check_contact(bool(records))
        if all(map(self.at_end, self.offsets)):
            self.watch.caught_up_at = time.monotonic()
        elif records:
            self._next = self._aside.submit(self._fetch)
        return parsed, records.get(self._side)

    def pause(self, partitions: Set[int]) -> None:
        """Fetch nothing for these partitions or for those past their stop, and again for others."""
        paused = {p for p in self.offsets if self.stopped(p)}
        paused |= {p for p in partitions if not self.at_end(p)}
        if paused != self._paused:
            self._await_consumer()
            self._consumer.pause(*(self._places[p] for p in paused))
            for partition in self._paused - paused:
                self._consumer.resume(self._places[partition])
            self._refresh_ends(self._paused - paused)
            self._paused = paused

    def look_for_ends(self) -> None:
        """Make `at_end` tell of this moment, and not of the last fetch."""
        self._await_consumer()
        self.ends.clear()
        self._refresh_ends(self.offsets.keys())

    def add_new_partitions(self) -> None:
        if self.watch.partitions > len(self.offsets):
            for partition in range(len(self.offsets), self.watch.partitions):
                self.offsets[partition] = 0
            log.info(f"Topic {self._topic} now has {len(self.offsets)} partitions.")
            self._await_consumer()
            self._next, self._unparsed = None, {}  # what was read ahead is fetched again
            self._assign()

    def _await_consumer(self) -> None:
        """Only one thread at a time may use it."""
        if self._next:
            wait([self._next])

    def _fetch(self) -> _Fetched:
        fetched, now = self._unparsed or self._consumer.fetch(_POLL_MS), time.monotonic()
        if any(some.offsets[-1] + 1 < self._consumer.highwater(at) for at, some in fetched.items()):
            self._consumer.prefetch()
        own = [fetched[place] for place in self._places.values() if place in fetched]
        if (stops := self._stops) is not None:
            own = [some[: some.offsets.searchsorted(stops.get(some.partition, 0))] for some in own]
        self._unparsed = fetched
        parsed = [self._parse(some) for some in own if some]
        self._unparsed = {}
        return _Fetched(fetched, parsed, now)

    def _assign(self) -> None:
        self._places = {p: TopicPartition(self._topic, p) for p in self.offsets}
        starts = {self._places[p]: offset for p, offset in self.offsets.items()}
        if self._place.mark:
            starts[self._side] = self._place.marks_from
        self._consumer.assign(list(starts))
        for place, offset in starts.items():
            self._consumer.seek(place, offset)
        self._refresh_ends(self.offsets.keys())

    def _refresh_ends(self, partitions: Set[int]) -> None:
        """Ask anew, since a fetch that waited out a pause tells of an end long past."""
        # The next poll finds any trouble. A partition without a leader is a KeyError here.
        with suppress(errors.KafkaError, KeyError):
            places = [self._places[p] for p in partitions]
            for place, end in self._consumer.end_offsets(places, 2_000).items():
                self.ends[place.partition] = end

    def _advance(self, partition: int, records: Records | None) -> None:
        place = self._places[partition]
        if (highwater := self._consumer.highwater(place)) is not None:
            self.ends[partition] = max(highwater, self.ends.get(partition, 0))
        offset = self.offsets[partition]
        if records:
            offset = int(records.offsets[-1]) + 1
        elif not self.at_end(partition):
            # Transactions' markers and compacted records take offsets too.
            offset = self._consumer.position(place, 0) or offset
        if self._stops is not None and offset > (stop := self._stops.get(partition, 0)):
            offset = max(stop, self.offsets[partition])
        self.offsets[partition] = offset

    def _explain(self, error: Exception) -> TagstreamError:
        if isinstance(error, errors.OffsetOutOfRangeError):
            (place, offset), *_ = error.args[0].items()
            return TagstreamError(
                f"topic {place.topic}, partition {place.partition}, no longer holds offset "
                f"{offset}: retention removed records before they were read, the topic was "
                "deleted, or its broker lost data"
            )
        if isinstance(error, errors.LogTruncationError):
            return TagstreamError(
                f"topic {self._topic} no longer holds records that were read from it: it was "
                "deleted, or its broker lost data"
            )
        if isinstance(error, errors.UnsupportedCodecError):
            hint = "pip install 'kafka-python[lz4,snappy,zstd]'"
            return TagstreamError(f"topic {self._topic} is compressed: {error.args[0]}; {hint}")
        return clients.failure(self._cluster, f"read topic {self._topic} from", error)

    def _check_contact(self, heard: bool) -> None:
        """A poll of a dead broker looks like one of an idle topic, so the watch keeps asking."""
        now = time.monotonic()
        if heard or now - self._polled_at > _SLOW_SECONDS:  # we were away, not the broker
            self._heard_at = now
        self._polled_at = now
        silence, patience = now - max(self._heard_at, self.watch.heard_at), self._cluster.patience
        if silence > patience + 2 * watch.SECONDS:
            cause = f"no answer for {format_duration(patience)}"
            raise clients.failure(self._cluster, f"read topic {self._topic} from", cause)
        if silence > _SLOW_SECONDS and not self._said_slow:
            log.info(f"Kafka at {self._cluster.address} is not answering; still trying.")
        self._said_slow = silence > _SLOW_SECONDS
