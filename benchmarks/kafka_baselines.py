"""What a user could pick instead: confluent-kafka, and a Quix Streams application.

Run as a script, this is a baseline's own process. It imports nothing of tagstream's, since Quix
Streams has an environment of its own.
"""

import secrets
import struct
import sys
import tempfile
import time
from pathlib import Path

import orjson
from confluent_kafka import Consumer, Producer, TopicPartition

HEADER = struct.Struct("<B8sqddB")
"""The header of a replay's record: version, id, sequence number, planned, sent and role."""

_PLANNED = 3
_REPLAY = bytes(8)


def sending_rate(address, topic, posts):
    """Posts a second, from the first send to the last acknowledgement."""
    producer = _producer(address, topic, linger_ms=20)
    produce, dumps, pack, clock = producer.produce, orjson.dumps, HEADER.pack, time.time
    start = time.perf_counter()
    for number, post in enumerate(posts):
        now = clock()
        headers = [("tagstream", pack(1, _REPLAY, number, now, now, 3))]
        produce(topic, dumps(post), post["user"], headers=headers)
        if not number % 1_000:
            producer.poll(0)
    assert not producer.flush(60)
    return len(posts) / (time.perf_counter() - start)


def fill(address, topic, records):
    """Write keys and values as an application would."""
    producer = _producer(address, topic, linger_ms=20)
    for key, value in records:
        producer.produce(topic, orjson.dumps(value), key)
    assert not producer.flush(60)


def parsing_rate(address, topic, count, partitions):
    """Posts a second that confluent-kafka and orjson parse, once the first have come."""
    consumer = _consumer(address, topic, partitions)
    first = seen = len(consumer.consume(1, 60))
    start = time.perf_counter()
    while seen < count:
        records = consumer.consume(min(5_000, count - seen), 1)
        for record in records:
            orjson.loads(record.value())
        seen += len(records)
    seconds = time.perf_counter() - start
    consumer.close()
    return (count - first) / seconds


def latencies(address, topic, count, start_sending):
    """Seconds from each post's planned time until a consumer has parsed it."""
    consumer, found = _consumer(address, topic, 1), []
    with start_sending():
        while len(found) < count:
            record = consumer.poll(60)
            orjson.loads(record.value())
            found.append(time.time() - HEADER.unpack(record.headers()[0][1])[_PLANNED])
    consumer.close()
    return found


def _producer(address, topic, linger_ms):
    settings = {
        "bootstrap.servers": address,
        "enable.idempotence": True,
        "linger.ms": linger_ms,
        "queue.buffering.max.messages": 0,  # no limit
        "log_level": 3,
    }
    producer = Producer(settings)
    producer.list_topics(topic)
    time.sleep(1)  # for it to be given a producer's id
    return producer


def _consumer(address, topic, partitions):
    settings = {
        "bootstrap.servers": address,
        "group.id": secrets.token_hex(6),
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 10,  # or a full queue stops fetching for a second
    }
    consumer = Consumer(settings)
    consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
    return consumer


def _send_paced(address, topic, file, rate):
    posts = [orjson.loads(line) for line in Path(file).read_bytes().splitlines()]
    producer = _producer(address, topic, linger_ms=0)
    start, gap = time.time(), 1 / float(rate)
    for number, post in enumerate(posts):
        planned = start + number * gap
        if (early := planned - time.time()) > 0:
            time.sleep(early)
        headers = [("tagstream", HEADER.pack(1, _REPLAY, number, planned, time.time(), 3))]
        producer.produce(topic, orjson.dumps(post), post["user"], headers=headers)
        producer.poll(0)
    assert not producer.flush(60)


def _parse_with_quix(address, topic, count):
    """Prints posts a second, once the first has come."""
    from quixstreams import Application

    seen, start, count = 0, 0.0, int(count)

    def note(post):
        nonlocal seen, start
        seen += 1
        if seen == 1:
            start = time.perf_counter()
        elif seen == count:
            print((count - 1) / (time.perf_counter() - start))
            application.stop()

    with tempfile.TemporaryDirectory() as state:
        application = Application(
            broker_address=address,
            consumer_group=secrets.token_hex(6),
            auto_offset_reset="earliest",
            consumer_extra_config={"fetch.queue.backoff.ms": 10},
            state_dir=state,
            loglevel="ERROR",
        )
        application.dataframe(application.topic(topic, value_deserializer="json")).update(note)
        application.run()


if __name__ == "__main__":
    {"paced": _send_paced, "quix": _parse_with_quix}[sys.argv[1]](*sys.argv[2:])
