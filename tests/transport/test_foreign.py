"""Topics that other clients wrote."""

import json
import time

import pytest
from kafka import KafkaProducer

from tagstream.posts.decoder import Decoder
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.fields import Fields
from tagstream.transport.consuming import rejects
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import Publisher
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.kafka import dated, everything, kcat, line, some_posts, take, write
from tests.support.programs import wait_for

POSTS = some_posts(600)
TO_END = Consuming(stop_at_end=True)


def test_posts_are_planned_and_sent_at_their_records_timestamps(cluster, topic):
    write(cluster, topic, [])
    written = [time.time() // 1 - seconds for seconds in (50, 20, 70)]
    with KafkaProducer(bootstrap_servers=cluster.address) as producer:
        for post, seconds in zip(dated(1, 2, 3), written, strict=True):
            producer.send(topic, line(post), timestamp_ms=int(seconds * 1000))
    source = Topic(cluster, topic, TO_END)
    batch = everything(source)
    assert batch.extra("planned").tolist() == batch.extra("sent").tolist() == written
    assert source.fingerprint.endswith(":0..3")


def test_lag_follows_the_broker_while_no_batch_is_taken(cluster, topic):
    write(cluster, topic, POSTS[:30], POSTS[30:50])
    source = Topic(cluster, topic, Consuming(lateness=0))
    assert source.lag == 50
    batches = source.batches()
    take(batches, 50)
    assert source.lag == 0
    write(cluster, topic, POSTS[50:100], POSTS[100:300])
    wait_for(lambda: source.lag == 250)


def test_a_reader_reports_only_the_rejects_that_it_claims(cluster, topic):
    write(cluster, topic, POSTS[:1], POSTS[1:2])
    for partition in range(2):
        kcat(cluster, "-P", "-t", topic, "-p", partition, stdin=b"junk %d" % partition)
    consuming = Consuming(stop_at_end=True, dead_letter_topic=f"{topic}-dead")
    source = Topic(cluster, topic, consuming, claims=lambda partition: partition == 1)
    assert (len(list(source)), source.rejected, source.rejected_by_replayer) == (2, 1, 0)
    assert kcat(cluster, "-C", "-t", f"{topic}-dead", "-e", "-q") == b"junk 1\n"


@pytest.mark.parametrize(
    ("cause", "kind"),
    [
        ("it is not JSON: unexpected character", "it is not JSON"),
        ("'ann: 7' is not a time", "… is not a time"),
        ("the post has 2,000 tags; the limit is 1,000", "the post has … tags"),
        ("there is no tags field among [ann, bob]: name it", "there is no tags field"),
        ("a topic's weight must be a number, not 'ann'", "a topic's weight must be a number"),
    ],
)
def test_a_counted_cause_quotes_no_record(cause, kind):
    assert rejects.kind_of(cause) == kind


def test_a_named_field_that_a_short_topic_lacks_is_refused(cluster, topic):
    write(cluster, topic, POSTS[:3])
    with pytest.raises(InputError, match="titel"):
        list(Topic(cluster, topic, TO_END, Decoder(Fields(text_field="titel"))))


def test_follow_is_refused(cluster, topic):
    write(cluster, topic, POSTS[:1])
    with pytest.raises(InputError, match="--follow is for a replay"):
        Topic(cluster, topic, Consuming(follow=True))


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_a_compressed_batch_is_read_from_its_middle(cluster, topic, codec):
    write(cluster, topic, [])
    lines = b"\n".join(map(line, POSTS))
    kcat(cluster, "-P", "-t", topic, "-z", codec, "-Xlinger.ms=100", stdin=lines)
    position = Topic(cluster, topic).position() | {"offsets": [[0, 217]]}
    assert list(Topic(cluster, topic, TO_END, position=position)) == POSTS[217:]


def test_a_compacted_topic_is_read_across_its_gaps(cluster, topic):
    eager = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
    keyed = [b"%d:%s" % (n if n % 3 else 0, line(post)) for n, post in enumerate(POSTS[:100])]
    with Topics(cluster) as topics:
        topics.ensure(topic, 1, eager)
        kcat(cluster, "-P", "-t", topic, "-K:", stdin=b"\n".join(keyed))
        kcat(cluster, "-P", "-t", topic, "-K:", stdin=b"last:" + line(POSTS[100]))
        wait_for(lambda: len(topics.records(topic, 0, 0, 101)) == 68)
    expected = [post for n, post in enumerate(POSTS[:101]) if n % 3 or n == 99]
    assert list(Topic(cluster, topic, TO_END)) == expected


def test_bad_records_are_counted_and_copied_and_stop_nothing(cluster, topic):
    a, b, c, d = dated(1, 2, 3, 4)
    records = [
        b"k:" + line(a),
        b"k:\xff not JSON",
        b"gone:",
        b"k:" + json.dumps(b.to_record(), indent=2).encode(),
        b"k:" + b"\n".join([line(c), b'{"user":"u"}', line(d), b""]),
    ]
    write(cluster, topic, [])
    kcat(cluster, "-P", "-t", topic, "-K:", "-Z", "-D|", stdin=b"|".join(records))
    source = Topic(cluster, topic, Consuming(stop_at_end=True, dead_letter_topic=f"{topic}-dead"))
    assert list(source) == [a, b, c, d]
    assert (source.rejected, source.tombstones) == (3, 1)
    assert sum(source.causes.values()) == 3 and source.causes["it is not JSON"] == 1
    assert Topic(cluster, topic, position=source.position()).causes == source.causes
    with Topics(cluster) as topics:
        letters = topics.records(f"{topic}-dead", 0, 0, 3)
    assert [letter.value for letter in letters] == [b"\xff not JSON", None, b'{"user":"u"}']
    notes = dict(letters[2].headers)
    assert notes["tagstream-offset"] == b"4" and b"no tags field" in notes["tagstream-cause"]


def test_a_start_time_after_a_partitions_last_record_starts_it_at_its_end(cluster, topic):
    old, older, new, newest = dated(2, 1, 3, 4)
    write(cluster, topic, [old], [older])
    start = time.time() + 0.01
    time.sleep(0.02)
    write(cluster, topic, [new], [])
    from_time = Topic(cluster, topic, Consuming(start, lateness=0))
    from_end = Topic(cluster, topic, Consuming("end", lateness=0))
    write(cluster, topic, [], [newest])
    assert take(from_time.batches(), 2) == [new, newest]
    assert take(from_end.batches(), 1) == [newest]


def test_aborted_transactions_are_not_posts(cluster, topic):
    write(cluster, topic, [])
    one, other = (
        KafkaProducer(bootstrap_servers=cluster.address, transactional_id=f"{topic}-{n}")
        for n in range(2)
    )
    posts, kept = iter(dated(*range(12))), []
    for producer in one, other:
        producer.init_transactions()
    for aborting, committing in (one, other), (other, one), (one, other):
        for producer in one, other:
            producer.begin_transaction()
        for producer in [aborting, committing] * 2:
            producer.send(topic, line(post := next(posts))).get(30)
            kept += [post] * (producer is committing)
        committing.commit_transaction()
        aborting.abort_transaction()
    for producer in one, other:
        producer.close(5)
    assert take(Topic(cluster, topic, Consuming(lateness=0.2)).batches(), 6) == kept
    one_by_one = Cluster(cluster.address, {"max_partition_fetch_bytes": 1})
    assert list(Topic(one_by_one, topic, TO_END)) == kept


def test_a_missing_or_replaced_topic_is_an_error(cluster, topic):
    with pytest.raises(InputError, match="there is no topic"):
        Topic(cluster, topic, TO_END)
    write(cluster, topic, POSTS[:1])
    batches = Topic(cluster, topic).batches()
    next(batches)
    with Topics(cluster) as topics:
        topics.delete(topic)
        time.sleep(0.2)
        write(cluster, topic, POSTS[:5])
    with pytest.raises(TagstreamError, match="was deleted while"):
        take(batches, 100)


def test_published_lines_arrive_in_order(cluster, topic):
    lines = [line(post) for post in some_posts(5_000)]
    with Publisher(cluster, topic) as publisher:
        publisher.publish(lines[:10], [b"key"] * 10)
        publisher.publish(lines[10:])
    assert kcat(cluster, "-C", "-t", topic, "-e", "-q").splitlines() == lines
    with pytest.raises(InputError, match="both read and written"):
        Topic(cluster, topic, Consuming(output_topic=topic))
