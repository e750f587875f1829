"""The Hand-rolled and Bare client baselines. Run as a module, this is their producing process.

The Bare client gets the same tuning of the garbage collector, and is spared hashing its keys.
"""

import gzip
import json
import struct
import subprocess
import sys
import time
from itertools import cycle, islice

import orjson
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.harness import ROOT
from tagstream.transport.clients import rare_collections

TUNED = {"batch_size": 262_144, "metrics_enabled": False}
PLANNED = struct.Struct("<d")


def load(file, count):
    with gzip.open(file) as lines:
        return [orjson.loads(line) for line in islice(lines, count)]


def hand_rolled(address, topic, file, count):
    """Posts a second, from the first send to the last score, with both sides running at once."""
    from prometheus_client import CollectorRegistry, Gauge
    from river import stats, utils

    from tests.support.plain import PlainBLLC

    model, registry = PlainBLLC(), CollectorRegistry()
    f1, mrr = (utils.Rolling(stats.Mean, window_size=1_000) for _ in range(2))
    f1_gauge, mrr_gauge = (Gauge(name, name, registry=registry) for name in ("f1", "mrr"))
    consumer, start = _consumer(address, topic), None
    with _producing("default", address, topic, file, count):
        for record in islice(consumer, count):
            start = start or record.timestamp / 1000
            post = json.loads(record.value)
            tags = post.pop("tags")
            ranks = [rank for rank, tag in enumerate(model.predict_one(post), 1) if tag in tags]
            model.learn_one(post, tags)
            f1.update(2 * sum(rank <= 5 for rank in ranks) / (5 + len(tags)))
            mrr.update(sum(1 / rank for rank in ranks) / len(tags))
            f1_gauge.set(f1.get())
            mrr_gauge.set(mrr.get())
        seconds = time.time() - start
    consumer.close()
    return count / seconds


@rare_collections()
def bare_client(address, topic, file, count):
    """Posts a second when only producing, and when only consuming and decoding."""
    posts = load(file, count)
    producer = KafkaProducer(bootstrap_servers=address, linger_ms=20, **TUNED)
    producer.partitions_for(topic)
    start = time.perf_counter()
    for post in posts:
        producer.send(topic, orjson.dumps(post), post["user"].encode(), partition=0)
    producer.flush()
    producing = time.perf_counter() - start
    producer.close()

    consumer = _consumer(address, topic, max_poll_records=5_000, metrics_enabled=False)
    left, start = count, time.perf_counter()
    while left:
        for records in consumer.poll(100).values():
            left -= len([orjson.loads(record.value) for record in records])
    consuming = time.perf_counter() - start
    consumer.close()
    return count / producing, count / consuming


@rare_collections()
def bare_latencies(address, topic, file, count, rate):
    """Seconds from each post's planned time until a consumer has decoded it."""
    consumer = _consumer(address, topic, max_poll_records=5_000, metrics_enabled=False)
    latencies = []
    with _producing("paced", address, topic, file, count, rate):
        while len(latencies) < count:
            for records in consumer.poll(100).values():
                for record in records:
                    orjson.loads(record.value)
                    latencies.append(time.time() - PLANNED.unpack(record.headers[0][1])[0])
    consumer.close()
    return latencies


def _consumer(address, topic, **settings):
    consumer = KafkaConsumer(bootstrap_servers=address, **settings)
    consumer.assign([TopicPartition(topic, 0)])
    consumer.end_offsets([TopicPartition(topic, 0)])  # connects
    consumer.seek(TopicPartition(topic, 0), 0)
    return consumer


def _producing(*arguments):
    command = [sys.executable, "-m", "benchmarks.kafka_baselines", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT)


def _produce_by_default(address, topic, file, count):
    posts = load(file, int(count))
    producer = KafkaProducer(bootstrap_servers=address)
    for post in posts:
        producer.send(topic, json.dumps(post).encode(), post["user"].encode())
    producer.close()


@rare_collections()
def _produce_paced(address, topic, file, count, rate):
    posts = load(file, int(count))
    producer = KafkaProducer(bootstrap_servers=address, linger_ms=0, **TUNED)
    producer.partitions_for(topic)
    start, gap = time.time(), 1 / float(rate)
    for number, post in enumerate(islice(cycle(posts), int(count))):
        planned = start + number * gap
        if (early := planned - time.time()) > 0:
            time.sleep(early)
        stamp = [("planned", PLANNED.pack(planned))]
        producer.send(topic, orjson.dumps(post), post["user"].encode(), stamp, partition=0)
    producer.close()


if __name__ == "__main__":
    {"default": _produce_by_default, "paced": _produce_paced}[sys.argv[1]](*sys.argv[2:])
