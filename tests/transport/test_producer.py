import json
import socket
import threading
import time
import urllib.request

import confluent_kafka
import pyarrow as pa
import pytest

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post
from tagstream.replay.options import Pace
from tagstream.replay.replayer.encoding import Encoded
from tagstream.replay.replayer.exporter import exported
from tagstream.replay.replayer.plan import prepare
from tagstream.replay.replayer.sender import Progress, send
from tagstream.transport import headers
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.output import Publisher
from tagstream.transport.records import partitions_of
from tagstream.transport.settings import Cluster, Sending
from tagstream.transport.topics import Topics
from tests.support.kafka import Listed, everything, kcat, outbox_for, some_posts
from tests.support.programs import free_port, wait_for

POSTS = some_posts(300)


def held_lines(cluster, topic):
    return kcat(cluster, "-C", "-t", topic, "-e", "-q").splitlines()


def test_another_client_sees_only_posts_keyed_by_user_where_it_would_put_them(cluster, topic):
    send(Listed(POSTS), cluster, topic, sending=Sending(partitions=3))
    listed = kcat(cluster, "-C", "-t", topic, "-e", "-q", "-f", "%p %k %s\n").splitlines()
    rows = [line.split(b" ", 2) for line in listed]
    assert sorted(Post.from_record(json.loads(value)) for *_, value in rows) == sorted(POSTS)
    assert all(json.loads(value)["user"] == key.decode() for _, key, value in rows)

    with Topics(cluster) as topics:
        topics.ensure(f"{topic}-theirs", 3)
    keyed = b"".join(key + b":x\n" for _, key, _ in rows)
    kcat(cluster, "-P", "-t", f"{topic}-theirs", "-K:", "-Xpartitioner=murmur2", stdin=keyed)
    theirs = kcat(cluster, "-C", "-t", f"{topic}-theirs", "-e", "-q", "-f", "%p %k\n")
    assert set(theirs.splitlines()) == {partition + b" " + key for partition, key, _ in rows}


def test_posts_from_2005_outlast_default_retention(cluster, topic):
    bait = f"{topic}-bait"
    with Topics(cluster) as topics:
        topics.ensure(topic)  # with the broker's defaults, as a user might have made it
        send(Listed(POSTS), cluster, topic)
        topics.ensure(bait, 1, {"retention.ms": "1"})
        kcat(cluster, "-P", "-t", bait, stdin=b"x")
        wait_for(lambda: topics.beginnings(bait, [0])[0])  # retention has now run
    assert list(Topic(cluster, topic)) == POSTS


def test_packs_are_capped_by_bytes(cluster, topic):
    posts = [post._replace(text="x" * 90_000) for post in POSTS[:30]]
    posts.append(posts[-1]._replace(text="x" * 990_000))
    send(Listed(posts), cluster, topic, sending=Sending(pack=1_000))
    assert list(Topic(cluster, topic)) == posts


@pytest.mark.parametrize("refused", [150, 299])
def test_a_refused_send_fails_the_replay_and_nothing_is_sent_past_it(cluster, topic, refused):
    with Topics(cluster) as topics:
        topics.ensure(topic, 1, {"max.message.bytes": "5000"})
    posts = list(POSTS)
    posts[refused] = posts[refused]._replace(text="x" * 6_000)
    progress = Progress()
    with pytest.raises(TagstreamError, match=r"cannot send to topic .*MessageSizeTooLarge"):
        send(Listed(posts), cluster, topic, progress=progress)
    held = [Post.from_record(json.loads(line)) for line in held_lines(cluster, topic)]
    assert held == posts[: len(held)] and progress.acknowledged <= len(held) <= refused
    reader = Topic(cluster, topic)
    assert len(list(reader)) <= refused and "interrupted" in reader.caveats[0]


def test_a_batch_that_is_too_large_is_split_with_each_post_once(cluster, topic):
    with Topics(cluster) as topics:
        topics.ensure(topic, 2, {"max.message.bytes": "2000"})
    assert send(Listed(POSTS), cluster, topic).acknowledged == len(POSTS)
    assert list(Topic(cluster, topic)) == POSTS and len(held_lines(cluster, topic)) == len(POSTS)


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_librdkafka_reads_what_a_replay_writes(cluster, topic, codec):
    before = time.time()
    send(Listed(POSTS, 70), Cluster(cluster.address, {"compression_type": codec}), topic)
    settings = {"bootstrap.servers": cluster.address, "group.id": topic, "check.crcs": True}
    reader = confluent_kafka.Consumer(settings | {"enable.auto.commit": False})
    reader.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
    records = reader.consume(len(POSTS), 30)
    reader.close()
    assert [Post.from_record(json.loads(record.value())) for record in records] == POSTS
    assert [record.key().decode() for record in records] == [post.user for post in POSTS]
    assert all(before - 0.01 < record.timestamp()[1] / 1000 < time.time() for record in records)
    entries = headers.parse(b"".join(headers.find(record.headers()) for record in records))
    assert entries["sequence"].tolist() == list(range(len(POSTS)))
    assert (entries["sent"] >= entries["planned"]).all()


def test_arrow_columns_are_published_where_their_keys_belong(cluster, topic):
    with Topics(cluster) as topics:
        topics.ensure(topic, 3)
    batch = everything(Listed(POSTS))[5:]
    with Publisher(cluster, topic) as publisher:
        publisher.publish(batch.columns["resource"].view(pa.binary()), batch.columns["user"])
        publisher.publish([])
    listed = kcat(cluster, "-C", "-t", topic, "-e", "-q", "-f", "%p %k %s\n").decode().splitlines()
    places = zip(partitions_of(batch, 3), batch, strict=True)
    assert sorted(listed) == sorted(f"{p} {post.user} {post.resource}" for p, post in places)


def test_a_second_replay_is_refused_unless_appended(cluster, topic):
    send(Listed(POSTS), cluster, topic)
    with pytest.raises(InputError, match=r"already holds a replay.*--append"):
        send(Listed(POSTS), cluster, topic)
    assert send(Listed(POSTS), cluster, topic, sending=Sending(resume=True)).sent == 0
    send(Listed(POSTS[:7]), cluster, topic, sending=Sending(append=True))
    assert list(Topic(cluster, topic)) == POSTS[:7]


def test_a_topic_that_cannot_take_the_replay_is_refused(cluster, topic):
    with Topics(cluster) as topics:
        topics.ensure(topic)
        topics.ensure(f"{topic}-c", 1, {"cleanup.policy": "compact"})
        kcat(cluster, "-P", "-t", topic, stdin=b"theirs\n")
        with pytest.raises(InputError, match="already holds records"):
            send(Listed(POSTS), cluster, topic, sending=Sending(resume=True))
        with pytest.raises(InputError, match="exists with 1 partition"):
            send(Listed(POSTS), cluster, topic, sending=Sending(partitions=2))
        with pytest.raises(InputError, match="compacted"):
            send(Listed(POSTS), cluster, f"{topic}-c")
        assert topics.describe(f"{topic}.tagstream-marks") is None


def test_a_replay_resumes_from_what_each_partition_really_holds(cluster, topic):
    """As after a kill: the partitions got unequally far, and no mark tells of it."""
    plan = prepare(Listed(POSTS), cluster, topic, Pace(), Sending(partitions=3))
    batch = everything(Listed(POSTS))
    partitions = partitions_of(batch, 3)
    entries = headers.entries(plan.mark.replay, 0, batch.times, batch.roles)
    landed = entries["sequence"] < partitions * 100
    with outbox_for(cluster, topic) as outbox:
        encoded = Encoded(batch[landed], entries[landed], partitions[landed], 9)
        outbox.send(topic, *encoded.records(slice(0, landed.sum()), 0.0))
        outbox.flush()

    with pytest.raises(InputError, match=r"unfinished replay.*--resume"):
        send(Listed(POSTS), cluster, topic)
    with pytest.raises(InputError, match="other posts"):
        send(Listed(some_posts(300, seed=1)), cluster, topic, sending=Sending(resume=True))
    progress = send(Listed(POSTS), cluster, topic, sending=Sending(resume=True))
    assert progress.sent == 300 - landed.sum()
    assert len(held_lines(cluster, topic)) == 300
    assert list(Topic(cluster, topic)) == POSTS


def test_a_replay_begun_without_bodies_is_resumed_without_them(cluster, topic):
    stop, digits = threading.Event(), "f" * 32
    stop.set()  # so it ends after its first batch
    send(Listed(POSTS, 100, fingerprint=digits), cluster, topic, stop=stop)
    posts = [post._replace(body="more") for post in POSTS]
    source = Listed(posts, fingerprint=f"{digits}+{digits[:16]}")
    assert send(source, cluster, topic, sending=Sending(resume=True)).sent == 200
    assert list(Topic(cluster, topic)) == POSTS


def test_a_replay_that_is_still_running_cannot_be_resumed(cluster, topic):
    progress, stop = Progress(), threading.Event()
    arguments = Listed(POSTS), cluster, topic, Pace(rate=100, loop=True)
    running = threading.Thread(target=send, args=(*arguments, None, progress, stop))
    running.start()
    try:
        wait_for(lambda: progress.acknowledged)
        with pytest.raises(InputError, match="still writing"):
            send(*arguments, Sending(resume=True))
    finally:
        stop.set()
        running.join()
    assert progress.sent == progress.acknowledged


def test_a_dead_broker_is_one_line():
    dead = Cluster(f"127.0.0.1:{free_port()}", {"bootstrap_timeout_ms": 300})
    with pytest.raises(TagstreamError, match=rf"^cannot reach Kafka at {dead.address}: .*refused$"):
        send(Listed(POSTS), dead, "posts")


def test_the_exporter_serves_counts_and_makes_up_no_value():
    progress = Progress(sent=5, acknowledged=4)
    with exported(progress) as port:
        page = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert "tagstream_sent_posts_total 5.0" in page
    assert "tagstream_acknowledged_posts_total 4.0" in page and "event_time" not in page
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken = exported(progress, port=busy.getsockname()[1])
        with pytest.raises(TagstreamError, match="cannot listen"), taken:
            pass
