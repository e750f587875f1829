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
from tagstream.transport.consuming import merge, outliers, rejects
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import Publisher
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.kafka import everything, kcat, some_posts, take
from tests.support.programs import wait_for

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
        ([1, 1e6, 500, 2e6, 3e6, 3e6], True, ([], 6)),  # one ordinary late post
        ([1, 1e6, *[-1e6] * 8], True, ([], 10)),  # late whatever is believed
        ([1, 1e6], True, ([], 1)),  # nothing bears it out
    ],
)
def test_a_leap_is_judged_by_the_posts_after_it(times, final, verdict):
    assert outliers.false_leaps(np.array(times, float), 0.0, 5.0, final) == verdict


@pytest.mark.parametrize("partitions", [1, 6])
def test_a_leap_before_a_pause_holds_up_no_later_post(cluster, topic, partitions):
    posts = dated(*range(1_600_000_000, 1_600_006_000))
    stray = posts[2_999]._replace(time=posts[2_999].time + 120 * 86_400)
    first, then = [*posts[:3_000], stray], posts[3_000:]
    write(cluster, topic, *(first[p::partitions] for p in range(partitions)))
    batches, taken = Topic(cluster, topic, Consuming(lateness=1)).batches(), []

    def has_given(count):
        taken.append(next(batches))
        return sum(map(len, taken)) == count

    wait_for(lambda: has_given(3_001))
    with Publisher(cluster, topic) as publisher:
        publisher.publish([line(post) for post in then], [post.resource.encode() for post in then])
    wait_for(lambda: has_given(6_001))
    batch = Batch.concat(taken)
    assert list(batch) == first + then
    assert batch.roles.tolist() == [role.BOTH | role.UNCONFIRMED * (p == stray) for p in batch]


def test_sparse_partitions_end_in_time_order(cluster, topic):
    posts = dated(*range(0, 40_000, 1_000))
    write(cluster, topic, posts[0:9:2], posts[1:9:2] + posts[9::3], posts[10::3], posts[11::3])
    batch = everything(Topic(cluster, topic, TO_END))
    assert list(batch) == posts
    assert batch.roles.tolist() == [role.BOTH] * 39 + [role.BOTH | role.UNCONFIRMED]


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
