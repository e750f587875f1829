"""Every use of kafka-python's private interfaces, which hold only for its minor version.

Whole record batches are handed to its producer and taken from its consumer. Connections,
idempotence, retries, checksums and compression stay with the library.
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import IsolationLevel
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from tagstream.transport import framing
from tagstream.transport.records import Outgoing, Records

_FORMAT = 2
_READ_BYTES = 1 << 20


class NetClient(KafkaNetClient):  # type: ignore[misc]
    """Creates no topic by asking about it, and reads from its sockets in large pieces."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # The library does not pass these two on.
        self.cluster.config["allow_auto_create_topics"] = False
        self.cluster.config["retry_backoff_ms"] = settings["retry_backoff_ms"]
        connect = self._manager._build_transport

        async def connect_widely(*arguments: Any, **keywords: Any) -> Any:
            transport = await connect(*arguments, **keywords)
            transport._sock = _WideSocket(transport._sock)
            return transport

        self._manager._build_transport = connect_widely


class _WideSocket:
    """Reads all that has come. The library asks for 4 kB, and waits for the GIL after each read."""

    def __init__(self, socket: Any) -> None:
        self._socket, self._buffer = socket, np.empty(_READ_BYTES, np.uint8).data
        self.fileno, self.send = socket.fileno, socket.send

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def recv(self, _: int) -> bytes:
        return bytes(self._buffer[: self._socket.recv_into(self._buffer)])


class Producer(KafkaProducer):  # type: ignore[misc]
    """Takes records by the column. After one has failed, it sends no more."""

    error: BaseException | None = None

    def append(
        self, topic: str, partition: int, records: Outgoing, rows: framing.Numbers
    ) -> tuple[Any, int]:
        """Queue these rows. Gives the future of the last, and the bytes that they take."""
        queues, place, size = self._accumulator, TopicPartition(topic, partition), 0
        while len(rows):
            with queues._tp_lock(place):
                if queues._closed:
                    raise errors.IllegalStateError("the producer is closed")
                queue = queues._batches[place]
                # Records gather in the last batch while the one before it is on its way.
                count, added = self._fill(queue[-1], records, rows) if queue else (0, 0)
                if is_new := not count:
                    settings = self.config["compression_attrs"], self.config["batch_size"]
                    batch = ProducerBatch(place, MemoryRecordsBuilder(_FORMAT, *settings))
                    count, added = self._fill(batch, records, rows)
                    queue.append(batch)
                    queues._incomplete.add(batch)
                future = queue[-1]._record_futures[-1]
            if is_new:
                self._sender.wakeup()
            rows, size = rows[count:], size + added
        return future, size

    def abandon(self, error: BaseException | None = None) -> None:
        """Drop what is unsent. `close` would first wait for it, for ever if the broker is stuck."""
        self.error = self.error or error
        self._sender.force_close()

    def look_up(self, *topics: str) -> Any:
        """Ask about these topics now, and from time to time. Gives the future of the answer."""
        for topic in topics:
            self._metadata.add_topic(topic)
        answer = self._metadata.request_update()
        self._sender.wakeup()
        return answer

    def topic_id(self, topic: str) -> str | None:
        """By the latest answer. None if that did not have the topic."""
        if topic in self._metadata.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(topic)
        is_known = self._metadata.partitions_for_topic(topic)
        return str(self._metadata.topic_id(topic)) if is_known else None

    def _fill(self, batch: Any, records: Outgoing, rows: framing.Numbers) -> tuple[int, int]:
        """Do what `batch.try_append` would for each row that fits. Gives their number and size."""
        if batch.records.is_full() and batch.record_count:
            return 0, 0
        builder, now = batch.records._builder, int(time.time() * 1000)
        first = builder._first_timestamp or now
        before, room = batch.record_count, self.config["batch_size"] - builder.size()
        columns = records.data, records.spans, records.names
        framed, count = framing.frame(*columns, rows, before, now - first, room)
        if count:
            builder._buffer += framed.data
            builder._first_timestamp = first
            builder._max_timestamp = max(now, builder._max_timestamp or now)
            builder._num_records = batch.records._next_offset = before + count
            builder._last_offset = last = before + count - 1
            future = FutureRecordMetadata(batch.produce_future, last, now, None, -1, -1, -1)
            batch._record_futures += [_Unawaited(self.abandon)] * (count - 1)
            batch._record_futures.append(future.add_errback(self.abandon))
        return count, len(framed)


class _Unawaited:
    """Stands in for the future of each record, which the library needs to split a batch."""

    def __init__(self, fail: Callable[[BaseException], None]) -> None:
        self._fail = fail

    def rebind(self, batch_future: Any, index: int) -> None:
        if index == 0:  # so that each part has a future that reports its failure
            FutureRecordMetadata(batch_future, 0, None, None, -1, -1, -1).add_errback(self._fail)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """Gives records by the column."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._fetcher.PartitionRecords = Fetch

    def fetch(self, timeout_ms: int) -> dict[TopicPartition, Records]:
        """All that has come: a fetch left in the client would make its partition look idle."""
        polled = self.poll(timeout_ms, max_records=sys.maxsize)
        return {place: records for place, (records,) in polled.items()}

    def prefetch(self) -> None:
        """Ask for more without waiting for it."""
        self._fetcher.send_fetches()


class Fetch(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a broker's answer, which is given out as one `Records`."""

    def _maybe_skip_record(self, record: Any) -> bool:
        return False

    def _unpack_records(self, place: TopicPartition, fetched: Any, *_: Any) -> Iterator[Records]:
        contents, batches, end = [], [], self.fetch_offset
        for batch in map(_in_current_format, fetched):
            if self.check_crcs and not batch.validate_crc():
                raise self._damage(batch.base_offset, "its checksum is wrong")
            self.leader_epoch, end = batch.leader_epoch, batch.next_offset
            if not (self._is_aborted(batch) or batch.is_control_batch):
                batch._maybe_uncompress()
                contents.append(memoryview(batch._buffer)[batch._pos :])
                counts = len(contents[-1]), batch.records_count, batch.base_offset
                by_broker = batch.timestamp_type == batch.LOG_APPEND_TIME
                timestamp = batch.max_timestamp if by_broker else batch.first_timestamp
                batches.append((*counts, timestamp, by_broker))
        records = self._records(b"".join(contents), batches) if batches else None
        self.next_fetch_offset, self.bytes_read = end, sum(map(len, contents))
        if records:
            yield records
        self.drain()

    def _records(self, content: bytes, batches: list[Any]) -> Records:
        if len(content) >= 2**31:  # which an Arrow column cannot hold
            raise self._damage(self.fetch_offset, "it unpacks to over 2 GB")
        data = np.frombuffer(content, np.uint8)
        try:
            offsets, timestamps, spans = framing.unframe(data, np.array(batches, np.int64))
        except ValueError as error:
            raise self._damage(self.fetch_offset, error) from None
        topic, partition = self.topic_partition
        records = Records(topic, partition, offsets, timestamps, spans, data)
        return records[offsets.searchsorted(self.fetch_offset) :]  # a batch comes whole

    def _is_aborted(self, batch: Any) -> bool:
        if not batch.is_transactional or self.isolation_level != IsolationLevel.READ_COMMITTED:
            return False
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.records_count and self._contains_abort_marker(batch):  # compaction may empty it
            self.aborted_producer_ids.discard(batch.producer_id)
        return bool(self._is_batch_aborted(batch))

    def _damage(self, offset: int, cause: object) -> Exception:
        place = f"partition {self.topic_partition.partition}, at or after offset {offset}"
        return Damaged(f"a batch in {place} cannot be read: {cause}")


class Damaged(errors.KafkaError):  # type: ignore[misc]
    """Records that no retry will mend."""


def _in_current_format(batch: Any) -> Any:
    """A log that is older than Kafka 0.11 still holds batches in formats 0 and 1."""
    if batch.magic == _FORMAT:
        return batch
    if not batch.validate_crc():
        raise Damaged("a batch of an old format cannot be read: its checksum is wrong")
    builder = MemoryRecordsBuilder(_FORMAT, 0, sys.maxsize)
    old = list(batch)
    for record in old:
        builder.skip(record.offset - old[0].offset - builder.next_offset())
        builder.append(record.timestamp or -1, record.key, record.value)
    builder.close()
    header = old[0].offset.to_bytes(8) + builder.buffer()[8:12] + (-1).to_bytes(4, signed=True)
    return DefaultRecordBatch(header + builder.buffer()[16:])  # at its offset, with no leader epoch


def stay_in_group(consumer: KafkaConsumer) -> None:
    """Join, or rejoin if need be. `poll` needs a timeout, and loses a join that outlasts it."""
    consumer._coordinator.poll()
