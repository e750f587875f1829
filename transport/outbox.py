"""Sends that are bounded, checked, and never leave a gap.

kafka-python queues without limit, goes on sending after a send has failed, and takes a new topic
for a deleted one of the same name.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple, Self

from kafka.errors import KafkaError

from tagstream.posts.durations import format_duration
from tagstream.posts.errors import TagstreamError
from tagstream.transport import clients
from tagstream.transport.records import Outgoing
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Presence

OnAcknowledged = Callable[[dict[int, int]], None]
"""Told the offset after the last record in each partition that was written to."""

MOST_BYTES = 8 << 20
"""A send waits while more than this is unacknowledged."""

_FUTURE_BYTES = 1_000  # what is kept for each partition of a send, beside the records
_SLOW_SECONDS = 5
_HURRIED_SECONDS = 3
_ALL = slice(None)

log = logging.getLogger(__name__)


class _Parcel(NamedTuple):
    topic: str
    futures: list[Any]
    size: int
    then: OnAcknowledged | None


class Outbox:
    """A producer whose every call raises once any send has failed or has waited too long.

    `topics` gives the id of each topic that it writes to. Once `hurry` is set, too long is a few
    seconds.
    """

    def __init__(
        self, cluster: Cluster, topics: Mapping[str, str], hurry: Event | None = None
    ) -> None:
        self._cluster, self._hurry = cluster, hurry or Event()
        self._topics = [Presence(topic, id) for topic, id in topics.items()]
        self._parcels: deque[_Parcel] = deque()
        self._ends: dict[tuple[str, int], int] = {}
        self._size = 0
        self._waiting_since = self._checked_at = 0.0
        self._said_slow = False
        self._producer = clients.producer(cluster)
        try:
            self._confirm_topics()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self, topic: str, records: Outgoing, rows: slice = _ALL, then: OnAcknowledged | None = None
    ) -> None:
        """Queue these rows, once there is room. `then` is called from a later call, in order."""
        self._wait_until(MOST_BYTES)
        futures, size = [], 0
        try:
            for partition, own in records.by_partition(rows):
                future, framed = self._producer.append(topic, partition, records, own)
                futures.append(future)
                size += framed + _FUTURE_BYTES
        except KafkaError as error:
            raise self._failure(topic, self._producer.error or error) from None
        if not self._parcels:
            self._waiting_since = time.monotonic()
        self._parcels.append(_Parcel(topic, futures, size, then))
        self._size += size

    def check(self) -> None:
        """Take note of the acknowledgements that have come, without waiting for any."""
        self._settle()

    def drain(self) -> None:
        """Return when everything has been acknowledged."""
        self._wait_until(0)

    def flush(self) -> None:
        """Drain, and make sure that the topics are still there."""
        self.drain()
        self._confirm_topics()

    def close(self) -> None:
        """Drop whatever is still unsent."""
        self._producer.abandon()
        with suppress(KafkaError):
            self._producer.close(timeout=1)

    def _wait_until(self, size: int) -> None:
        while (awaited := self._settle()) is not None and self._size > size:
            with suppress(KafkaError):  # `_settle` reports it
                awaited.get(timeout=0.1)

    def _settle(self) -> Any:
        """Finish the parcels that are acknowledged, and return a future of the next one."""
        if time.monotonic() > self._checked_at + 0.1:
            self._topics_are_there()
        while self._parcels:
            parcel = self._parcels[0]
            for future in parcel.futures:
                if not future.succeeded():
                    self._complain(parcel.topic, "nothing acknowledged")
                    return future
            self._finish(self._parcels.popleft())
        return None

    def _finish(self, parcel: _Parcel) -> None:
        self._size -= parcel.size
        self._waiting_since, self._said_slow = time.monotonic(), False
        # The offset is -1 for a record that the broker already had.
        ends = {
            f.value.partition: f.value.offset + 1 for f in parcel.futures if f.value.offset >= 0
        }
        for partition, end in ends.items():
            if end <= self._ends.get((parcel.topic, partition), 0):
                cause = "it has lost acknowledged records: it was deleted, or its broker lost data"
                self._producer.abandon(TagstreamError(cause))
                raise self._failure(parcel.topic, cause)
            self._ends[parcel.topic, partition] = end
        if parcel.then:
            parcel.then(ends)

    def _confirm_topics(self) -> None:
        """Ask the cluster anew, until it shows every topic."""
        names = [topic.name for topic in self._topics]
        self._waiting_since = time.monotonic()
        while not self._producer.error:
            answered = Event()
            answer = self._producer.look_up(*names).add_both(lambda _, e=answered: e.set())
            answered.wait(0.1)
            if answer.is_done and self._topics_are_there() and answer.succeeded():
                return
            self._complain(names[0], "no answer")
        raise self._failure(names[0], self._producer.error)

    def _topics_are_there(self) -> bool:
        """By the client's latest news. Raises if one is known to be deleted."""
        self._checked_at = time.monotonic()
        there = True
        for topic in self._topics:
            try:
                there &= topic.confirm(self._producer.topic_id(topic.name))
            except (KafkaError, TagstreamError) as error:
                self._producer.abandon(error)
                raise self._failure(topic.name, error) from None
        return there

    def _complain(self, topic: str, silence: str) -> None:
        patience = _HURRIED_SECONDS if self._hurry.is_set() else self._cluster.patience
        waited = time.monotonic() - self._waiting_since
        if waited > patience:
            if not self._topics_are_there():
                silence = "the topic was deleted, or its broker lost its data; it has been missing"
            self._producer.abandon(TagstreamError(f"{silence} for {format_duration(patience)}"))
        if self._producer.error:
            raise self._failure(topic, self._producer.error)
        if waited > _SLOW_SECONDS and not self._said_slow:
            self._said_slow = True
            log.info(f"Kafka at {self._cluster.address} is not taking records; still trying.")

    def _failure(self, topic: str, cause: object) -> TagstreamError:
        return clients.failure(self._cluster, f"send to topic {topic} in", cause)
