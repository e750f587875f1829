"""Topics that other clients wrote."""

import json
import random
import time

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaProducer

from tagstream.posts import role
from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post
from tagstream.transport.consuming import merge, outliers
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import Publisher
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.kafka import everything, kcat, some_posts, take

POSTS = some_posts(600)
TO_END = Consuming(stop_at_end=True)


def line(post):
    return json.dumps(post.to_record()).encode()


def write(cluster, topic, *partitions):
    """Give each partition its posts, with kcat."""
    with Topics(cluster) as topics:
        topics.ensure(topic, len(partitions))
    for number, posts in enumerate(partitions):
        if posts:
            lines = b"\n".join(map(line, posts))
            kcat(cluster, "-P", "-t", topic, "-p", number, "-Xbatch.num.messages=15", stdin=lines)


def dated(*times):
    return [Post("u", f"r{n}", float(t), ("a",)) for n, t in enumerate(times)]


def test_partitions_merge_by_time_and_nothing_is_created_or_committed(cluster, topic):
    rng = random.Random(0)
    shaken = sorted(POSTS, key=lambda post: post.time + rng.uniform(0, 4))
    write(cluster, topic, shaken[0::2], [], shaken[1::2])
    assert list(Topic(cluster, topic, TO_END)) == POSTS
    with KafkaAdminClient(bootstrap_servers=cluster.address) as admin:
        assert [name for name in admin.list_topics() if topic in name] == [topic]
        groups = [group["group_id"] for group in admin.list_groups()]
        offsets = admin.list_group_offsets(groups).values() if groups else []
        assert not any(place.topic == topic for committed in offsets for place in committed)


def test_the_order_depends_on_neither_fetches_nor_restarts(cluster, topic, monkeypatch):
    monkeypatch.setattr(merge, "_MOST_WAITING", 10)
    rng = random.Random(1)
    posts = [post._replace(time=post.time + rng.choice([0] * 30 + [-50, 1e6])) for post in POSTS]
    write(cluster, topic, posts[0:240:3], posts[1:240:3], posts[2:240:3])
    kcat(cluster, "-P", "-t", topic, "-p", 1, stdin=b"junk\n")
    expected = everything(Topic(cluster, topic, TO_END))
    assert len(expected) == 240 and (expected.roles & role.LATE).any()

    small = Cluster(cluster.address, {"max_partition_fetch_bytes": 1_000})
    batches, position = [], None
    while sum(map(len, batches)) < 240:
        source = Topic(small, topic, TO_END, position=position)
        batches.append(next(filter(len, source.batches())))
        position = json.loads(json.dumps(source.position()))
    assert len(batches) > 3 and source.rejected == 1
    assert Batch.concat(batches).columns == expected.columns


def test_idle_partitions_do_not_stall_and_new_ones_are_read(cluster, topic):
    write(cluster, topic, POSTS[:50], [])
    batches = Topic(cluster, topic, Consuming(lateness=0.3)).batches()
    assert take(batches, 50) == POSTS[:50]
    assert not len(next(batches))
    with KafkaAdminClient(bootstrap_servers=cluster.address) as admin:
        admin.create_partitions({topic: 3})
    write(cluster, topic, [], [], POSTS[50:60])
    assert take(batches, 10) == POSTS[50:60]


@pytest.mark.parametrize("future", [4e9, 1.5e9], ids=["after today", "before today"])
def test_one_post_far_in_the_future_spoils_no_other(cluster, topic, future):
    stray = POSTS[100]._replace(time=future)
    write(cluster, topic, [*POSTS[0:200:2][:50], stray, *POSTS[0:200:2][50:]], POSTS[1:200:2])
    source = Topic(cluster, topic, TO_END)
    batch = everything(source)
    late = batch.roles == role.BOTH | role.LATE
    assert list(batch[late]) == [stray] and list(batch[~late]) == POSTS[:200]
    assert "1 post(s) dated ahead" in source.caveats[0]


@pytest.mark.parametrize(
    ("times", "final", "verdict"),
    [
        ([1, 2, 3], False, ([], 3)),
        ([1, 1e6, 1e6 + 1], False, ([], 1)),  # too early to say
        ([1, 1e6, 1e6 + 1], True, ([], 3)),  # the stream was just quiet
        ([1, 1e6, 2, 3], True, ([1], 4)),
        ([1, 1e6, 2e6, *range(2, 12)], False, ([1, 2], 13)),
        ([1, 1e6, 500, 2e6, 3e6], True, ([], 5)),  # one ordinary late post
        ([1, 1e6, -1e6, -1e6, -1e6], True, ([], 5)),  # late whatever is believed
    ],
)
def test_a_leap_is_judged_by_the_posts_after_it(times, final, verdict):
    assert outliers.false_leaps(np.array(times, float), 0.0, 5.0, final) == verdict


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
    kept, dropped = dated(1, 2)
    producer = KafkaProducer(bootstrap_servers=cluster.address, transactional_id=topic)
    producer.init_transactions()
    for post, end in (dropped, producer.abort_transaction), (kept, producer.commit_transaction):
        producer.begin_transaction()
        producer.send(topic, line(post)).get(30)
        end()
    producer.close(5)
    assert take(Topic(cluster, topic, Consuming(lateness=0.2)).batches(), 1) == [kept]
    assert list(Topic(cluster, topic, TO_END)) == [kept]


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
