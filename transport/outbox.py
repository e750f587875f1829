"""Sends that are bounded, checked, and never leave a gap.

kafka-python queues without limit, and goes on sending after a send has failed.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple, Self

from kafka.errors import KafkaError, KafkaTimeoutError

from tagstream.posts.durations import format_duration
from tagstream.transport import clients
from tagstream.transport.settings import Cluster

Outgoing = tuple[bytes | None, bytes | None, list[tuple[str, bytes]] | None, int | None]
"""A record's value, key, headers and partition."""

OnAcknowledged = Callable[[dict[int, int]], None]
"""Told the offset after the last record in each partition that was written to."""

_MOST_BYTES = 8 << 20
_RECORD_BYTES = 500  # what the client keeps for a record beside its value
_SLOW_SECONDS = 5
_HURRIED_SECONDS = 3

log = logging.getLogger(__name__)


class _Parcel(NamedTuple):
    topic: str
    futures: list[Any]
    size: int
    then: OnAcknowledged | None


class Outbox:
    """A producer whose every call raises once any send has failed or has waited too long.

    Once `hurry` is set, too long is a few seconds.
    """

    def __init__(self, cluster: Cluster, *topics: str, hurry: Event | None = None) -> None:
        self._cluster, self._hurry = cluster, hurry or Event()
        self._producer = clients.producer(cluster)
        self._parcels: deque[_Parcel] = deque()
        self._size = 0
        self._error: BaseException | None = None
        self._waiting_since = 0.0
        self._said_slow = False
        for topic in topics:
            with clients.explained(cluster, f"send to topic {topic} in"):
                self._producer.partitions_for(topic)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self, topic: str, records: Iterable[Outgoing], then: OnAcknowledged | None = None
    ) -> None:
        """Queue the records, once there is room. `then` is called from a later call, in order."""
        self._wait_until(_MOST_BYTES)
        send, fail = self._producer.send, self._fail
        futures, size = [], 0
        try:
            for value, key, headers, partition in records:
                futures.append(send(topic, value, key, headers, partition).add_errback(fail))
                size += _RECORD_BYTES + len(value or b"")
        except KafkaError as error:
            cause = self._error or error
            raise clients.failure(self._cluster, f"send to topic {topic} in", cause) from None
        if not self._parcels:
            self._waiting_since = time.monotonic()
        self._parcels.append(_Parcel(topic, futures, size, then))
        self._size += size

    def check(self) -> None:
        """Take note of the acknowledgements that have come, without waiting for any."""
        self._settle()

    def flush(self) -> None:
        """Return when everything has been acknowledged."""
        self._wait_until(0)

    def close(self) -> None:
        """Drop whatever is still unsent."""
        self._abandon()
        with suppress(KafkaError):
            self._producer.close(timeout=1)

    def _wait_until(self, size: int) -> None:
        while (awaited := self._settle()) is not None and self._size > size:
            with suppress(KafkaError):  # `_settle` reports it
                awaited.get(timeout=0.1)

    def _settle(self) -> Any:
        """Finish the parcels that are acknowledged, and return a future of the next one."""
        while self._parcels:
            parcel = self._parcels[0]
            awaited = next((f for f in reversed(parcel.futures) if not f.succeeded()), None)
            if awaited is not None:
                self._complain(parcel.topic)
                return awaited
            self._parcels.popleft()
            self._size -= parcel.size
            self._waiting_since, self._said_slow = time.monotonic(), False
            if parcel.then:
                parcel.then({f.value.partition: f.value.offset + 1 for f in parcel.futures})
        return None

    def _complain(self, topic: str) -> None:
        patience = _HURRIED_SECONDS if self._hurry.is_set() else self._cluster.patience
        waited = time.monotonic() - self._waiting_since
        if waited > patience:
            self._fail(KafkaTimeoutError(f"nothing acknowledged for {format_duration(patience)}"))
        if self._error:
            raise clients.failure(self._cluster, f"send to topic {topic} in", self._error)
        if waited > _SLOW_SECONDS and not self._said_slow:
            self._said_slow = True
            log.info(f"Kafka at {self._cluster.address} is not taking records; still trying.")

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._abandon()

    def _abandon(self) -> None:
        # The public `close` first waits for every send, and does not close if one is stuck.
        self._producer._sender.force_close()
