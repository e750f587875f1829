"""Records from some partitions of a topic, and how far each has been read."""

import logging
import sys
import threading
import time
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import replace
from typing import Self

from kafka import TopicPartition, errors

from tagstream.posts.durations import format_duration
from tagstream.posts.errors import TagstreamError
from tagstream.transport import clients, marks
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Description, Record, Topics

_POLL_MS = 150
_WATCH_SECONDS = 1.0
_SLOW_SECONDS = 5.0

log = logging.getLogger(__name__)


class Feed:
    """Reads from `offsets`, which it keeps up to date, and not past `stops` if they are given."""

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        found: Description,
        offsets: dict[int, int],
        stops: Mapping[int, int] | None = None,
        marks_from: int | None = None,
    ) -> None:
        self.offsets = offsets
        self._cluster, self._topic, self._found = cluster, topic, found
        self._stops, self._marks_from = stops, marks_from
        self._side = TopicPartition(marks.side_topic(topic), 0)
        self._ends: dict[int, int] = {}
        self._places: dict[int, TopicPartition] = {}
        self._paused: Set[int] = set()
        self._latest: Description | None = found
        self._heard_at = self._polled_at = time.monotonic()
        self._said_slow = False
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._consumer = clients.consumer(self._cluster)
        self._assign()
        threading.Thread(target=self._watch, name="topic watch", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._consumer.close()

    @property
    def partition_count(self) -> int:
        return (self._latest or self._found).partitions

    @property
    def lag(self) -> int:
        """Records that are known to be waiting."""
        return sum(max(0, end - self.offsets[p]) for p, end in self._ends.items())

    def at_end(self, partition: int) -> bool:
        """Whether the broker has confirmed that the partition holds nothing more."""
        offset = self.offsets[partition]
        return self.stopped(partition) or offset >= self._ends.get(partition, sys.maxsize)

    def stopped(self, partition: int) -> bool:
        return self._stops is not None and self.offsets[partition] >= self._stops.get(partition, 0)

    def poll(self) -> tuple[dict[int, list[Record]], list[Record]]:
        """What is waiting, by partition, and the new marks. Waits briefly if nothing is."""
        try:
            # All of it at once: a fetch left in the client would make its partition look idle.
            fetched = self._consumer.poll(_POLL_MS, max_records=sys.maxsize)
            records = {p: self._advance(p, fetched.get(at, [])) for p, at in self._places.items()}
        except errors.KafkaError as error:
            raise self._explain(error) from None
        if self._latest is None or self._latest.id != self._found.id:
            raise TagstreamError(f"topic {self._topic} was deleted while it was being read")
        self._check_contact(bool(fetched))
        return {p: some for p, some in records.items() if some}, fetched.get(self._side, [])

    def pause(self, partitions: Set[int]) -> None:
        """Fetch nothing for these partitions or for those past their stop, and again for others."""
        paused = {p for p in self.offsets if self.stopped(p)}
        paused |= {p for p in partitions if not self.at_end(p)}
        if paused != self._paused:
            self._consumer.pause(*(self._places[p] for p in paused))
            for partition in self._paused - paused:
                self._consumer.resume(self._places[partition])
            self._refresh_ends(self._paused - paused)
            self._paused = paused

    def add_new_partitions(self) -> None:
        if self.partition_count > len(self.offsets):
            for partition in range(len(self.offsets), self.partition_count):
                self.offsets[partition] = 0
            log.info(f"Topic {self._topic} now has {len(self.offsets)} partitions.")
            self._assign()

    def _assign(self) -> None:
        self._places = {p: TopicPartition(self._topic, p) for p in self.offsets}
        starts = {self._places[p]: offset for p, offset in self.offsets.items()}
        if self._marks_from is not None:
            starts[self._side] = self._marks_from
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
                self._ends[place.partition] = end

    def _advance(self, partition: int, records: list[Record]) -> list[Record]:
        place = self._places[partition]
        if (highwater := self._consumer.highwater(place)) is not None:
            self._ends[partition] = max(highwater, self._ends.get(partition, 0))
        offset = self.offsets[partition]
        if records:
            offset = records[-1].offset + 1
        elif not self.at_end(partition):
            # Transactions' markers and compacted records take offsets too.
            offset = self._consumer.position(place, 0) or offset
        if self._stops is not None and offset > (stop := self._stops.get(partition, 0)):
            records = [record for record in records if record.offset < stop]
            offset = max(stop, self.offsets[partition])
        self.offsets[partition] = offset
        return records

    def _explain(self, error: Exception) -> TagstreamError:
        if isinstance(error, errors.OffsetOutOfRangeError):
            (place, offset), *_ = error.args[0].items()
            return TagstreamError(
                f"topic {place.topic}, partition {place.partition}, no longer holds offset "
                f"{offset}: records were deleted, by retention or otherwise, before they were read"
            )
        if isinstance(error, errors.UnsupportedCodecError):
            hint = "pip install 'kafka-python[lz4,snappy,zstd]'"
            return TagstreamError(f"topic {self._topic} is compressed: {error.args[0]}; {hint}")
        return clients.failure(self._cluster, f"read topic {self._topic} from", error)

    def _check_contact(self, heard: bool) -> None:
        """A poll of a dead broker looks like one of an idle topic, so `_watch` keeps asking."""
        now = time.monotonic()
        if heard or now - self._polled_at > _SLOW_SECONDS:  # we were away, not the broker
            self._heard_at = now
        self._polled_at = now
        silence, patience = now - self._heard_at, self._cluster.patience
        if silence > patience + _WATCH_SECONDS:
            cause = f"no answer for {format_duration(patience)}"
            raise clients.failure(self._cluster, f"read topic {self._topic} from", cause)
        if silence > _SLOW_SECONDS and not self._said_slow:
            log.info(f"Kafka at {self._cluster.address} is not answering; still trying.")
        self._said_slow = silence > _SLOW_SECONDS

    def _watch(self) -> None:
        misses = 0
        while not self._closed.wait(_WATCH_SECONDS):
            with suppress(TagstreamError), Topics(replace(self._cluster, patience=0)) as topics:
                while not self._closed.is_set():
                    found = topics.describe(self._topic)
                    self._heard_at = time.monotonic()
                    # A broker that is starting may not know of the topic yet.
                    misses = 0 if found else misses + 1
                    if found or misses >= 5:
                        self._latest = found
                    self._closed.wait(_WATCH_SECONDS)
