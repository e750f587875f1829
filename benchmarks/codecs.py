"""`bll_c` on Avro and Protobuf topics, against a consumer that only decodes them.

Confluent's serialisers write the records, with a real registry. Connecting and compiling count for
nobody. Lobsters is looped to the length of the synthetic stream.
"""

import time
from collections.abc import Iterator

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import SerializationContext

from benchmarks.harness import Figure, lobsters, scaled, synthetic_file
from benchmarks.kafka import TimedTopic, first_posts, new_topic, steady_rate
from tagstream.posts.decoder import Decoder
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.schemas import Decoding
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.registry import POST_SCHEMAS, apicurio, as_record, framed, message_classes

POSTS = 500_000
REPEATS = 3


def measure() -> Iterator[Figure]:
    files = {"synthetic": synthetic_file(scaled(POSTS)), "lobsters": lobsters()}
    with LocalBroker() as broker, Topics(Cluster(broker.address)) as topics, apicurio() as registry:
        for name, file in files.items():
            posts = first_posts(file, scaled(POSTS))
            for kind in ("avro", "protobuf"):
                topic, count = new_topic(topics), len(posts)
                records = [as_record(kind, post) for post in posts]
                fill(broker.address, topic, framed(registry, kind, POST_SCHEMAS[kind], records))
                del records
                codec = Decoding(registry).codec(topics.cluster)
                decode = deserializer(registry, kind)
                ours = theirs = 0.0
                for _ in range(REPEATS):
                    reading = Consuming(stop_at_end=True), Decoder(codec=codec)
                    ours = max(
                        ours, steady_rate(TimedTopic(topics.cluster, topic, *reading), count)
                    )
                    theirs = max(theirs, decoding_rate(broker.address, topic, count, decode))
                what = f"`bll_c` on {name} posts as {kind.title()}, against Confluent only decoding"
                detail = f"{ours:,.0f} and {theirs:,.0f} posts/s"
                yield Figure(what, ours / theirs, at_least=1, detail=detail)


def fill(address, topic, values):
    settings = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": address, **settings})
    for value in values:
        producer.produce(topic, value)
    producer.flush()


def deserializer(registry, kind):
    client = SchemaRegistryClient({"url": registry})
    by_topic = {"subject.name.strategy": topic_subject_name_strategy}
    if kind == "avro":
        return AvroDeserializer(client, conf=by_topic)
    return ProtobufDeserializer(
        message_classes({"post.proto": POST_SCHEMAS[kind]})["Post"], by_topic
    )


def decoding_rate(address, topic, count, decode):
    """Records a second, once the first has come and its schema is known."""
    prompt = {"fetch.queue.backoff.ms": 10, "queued.min.messages": 1_000_000}
    consumer = Consumer({"bootstrap.servers": address, "group.id": topic, **prompt})
    consumer.assign([TopicPartition(topic, 0, 0)])
    context = SerializationContext(topic, "value")
    decode(consumer.poll(60).value(), context)
    seen, start = 1, time.perf_counter()
    while seen < count:
        records = consumer.consume(min(5_000, count - seen), 1)
        for record in records:
            decode(record.value(), context)
        seen += len(records)
    seconds = time.perf_counter() - start
    consumer.close()
    return (count - 1) / seconds
