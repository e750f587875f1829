"""A replay is read back exactly as it was sent."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from kafka import KafkaAdminClient, TopicPartition

from tagstream.posts import role
from tagstream.posts.batch import Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.fields import Fields
from tagstream.posts.post import Post
from tagstream.replay.options import Pace
from tagstream.replay.replayer.sender import Progress, send
from tagstream.transport import headers, marks
from tagstream.transport.consuming import merge
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.records import Outgoing
from tagstream.transport.settings import Cluster, Sending
from tagstream.transport.topics import Topics
from tests.support.kafka import Listed, everything, kcat, outbox_for, some_posts, take
from tests.support.programs import wait_for

POSTS = some_posts(3_000)


def in_small_fetches(cluster):
    return Cluster(cluster.address, {"max_partition_fetch_bytes": 4_000, "batch_size": 2_000})


@pytest.mark.parametrize(("pack", "partitions"), [(1, 1), (100, 1), (1, 4), (64, 5)])
def test_posts_roles_and_description_arrive_in_order(cluster, topic, pack, partitions):
    posts = POSTS + POSTS[:10]  # held-out posts go back in time
    roles = [role.LEARN] * len(POSTS) + [role.SCORE] * 10
    told = {"name": "n", "rejected": 3, "synthetic": True, "caveats": ("c",), "fingerprint": "f"}
    progress = send(
        Listed(posts, 700, roles, **told), cluster, topic, None, Sending(pack, partitions)
    )
    assert (progress.sent, progress.acknowledged, progress.finished) == (3_010, 3_010, True)

    source = Topic(cluster, topic)
    assert (source.total, source.partition_count) == (3_010, partitions)
    batch = everything(source)
    assert list(batch) == posts and batch.roles.tolist() == roles
    assert (batch.extra("sent") >= batch.extra("planned")).all()
    assert len(set(zip((post.user for post in batch), batch.extra("partition"), strict=True))) == 20
    assert {name: getattr(source, name) for name in told} == told
    assert (source.consumed, source.lag) == (3_010, 0)


def test_logged_suggestions_travel_with_their_posts(cluster, topic):
    class Logged(Listed):
        def batches(self):
            return (batch.replace(suggested=[["b", "a"], []]) for batch in super().batches())

    send(Logged(POSTS[:2]), cluster, topic)
    assert everything(Topic(cluster, topic)).columns["suggested"].to_pylist() == [["b", "a"], []]


def test_chosen_partitions_keep_their_order_even_if_one_is_empty(cluster, topic):
    posts = some_posts(600, users=7)
    send(Listed(posts), cluster, topic, sending=Sending(7, 8))
    whole = everything(Topic(cluster, topic))
    used = sorted(set(whole.extra("partition").tolist()))
    chosen = [*used[:2], min(set(range(8)) - set(used))]
    expected = [
        post for post, p in zip(whole, whole.extra("partition"), strict=True) if p in chosen
    ]
    assert list(Topic(cluster, topic, partitions=chosen)) == expected != posts
    with pytest.raises(InputError, match="partitions 0 to 7"):
        Topic(cluster, topic, partitions=[8])


def test_a_partition_that_is_far_ahead_waits_for_the_others(cluster, topic, monkeypatch):
    monkeypatch.setattr(merge, "_MOST_WAITING", 50)
    posts = [post._replace(text="x" * 300 * (post.user < "u15")) for post in POSTS[:1_000]]
    cluster = in_small_fetches(cluster)
    send(Listed(posts), cluster, topic, sending=Sending(partitions=3))
    assert list(Topic(cluster, topic)) == posts


def test_reading_goes_on_from_any_position(cluster, topic):
    cluster = in_small_fetches(cluster)
    send(Listed(POSTS[:400]), cluster, topic, sending=Sending(25, 3))
    kcat(cluster, "-P", "-t", topic, "-p", 0, stdin=b"junk\n")
    posts, position, restarts = [], None, 0
    while len(posts) < 400:
        source = Topic(cluster, topic, position=position)
        batches = source.batches()
        posts += take(batches, 1)
        position = json.loads(json.dumps(source.position()))
        batches.close()
        restarts += 1
    assert posts == POSTS[:400] and restarts > 2
    last = Topic(cluster, topic, position=position)
    assert (list(last), last.consumed, last.rejected) == ([], 400, 1)


def test_a_position_is_refused_on_another_topic_or_replay(cluster, topic):
    for name in (topic, f"{topic}-2"):
        send(Listed(POSTS[:5]), cluster, name)
    position = Topic(cluster, topic).position()
    with pytest.raises(InputError, match=f"saved for topic {topic}"):
        Topic(cluster, f"{topic}-2", position=position)
    with pytest.raises(InputError, match="other partitions"):
        Topic(cluster, topic, partitions=[0], position=position)
    send(Listed(POSTS[:5]), cluster, topic, sending=Sending(append=True))
    with pytest.raises(InputError, match="another replay"):
        Topic(cluster, topic, position=position)
    with Topics(cluster) as topics:
        topics.delete(topic)
        wait_for(lambda: topics.describe(topic) is None)
    send(Listed(POSTS[:5]), cluster, topic)
    with pytest.raises(InputError, match="earlier topic of that name"):
        Topic(cluster, topic, position=position)


def test_a_reader_waits_for_the_replay_and_gets_an_idle_ones_last_post_at_once(cluster, topic):
    posts = [Post(f"u{n}", "r", 1_000.0 * (n // 3), ("a",)) for n in range(4)]
    source, stop = Topic(cluster, topic), threading.Event()
    batches = source.batches()
    assert not len(next(batches))
    with ThreadPoolExecutor() as pool:
        pace, sending = Pace(speed=1, max_gap=1_000), Sending(100, 4)
        replay = pool.submit(send, Listed(posts), cluster, topic, pace, sending, Progress(), stop)
        try:
            assert take(batches, 3) == posts[:3]
            assert [len(next(batches)) for _ in range(3)] == [0, 0, 0]
        finally:
            stop.set()
        assert list(Batch.concat(list(batches))) == []
    assert not replay.result().finished
    assert source.caveats == ("The replay was interrupted after 3 posts.",)

    following = Topic(cluster, topic, Consuming(follow=True)).batches()
    assert take(following, 3) == posts[:3] and not len(next(following))
    send(Listed(posts), cluster, topic, sending=Sending(resume=True))
    assert list(Batch.concat(list(following))) == posts[3:]


def test_a_replay_can_be_joined_at_a_time_or_at_its_end(cluster, topic):
    between = []

    class Pausing(Listed):
        def batches(self):
            for batch in super().batches():
                time.sleep(0.02)
                between.append(time.time())
                time.sleep(0.02)
                yield batch

    send(Pausing(POSTS[:200], size=100), cluster, topic, sending=Sending(partitions=3))
    assert list(Topic(cluster, topic, Consuming(start=between[1]))) == POSTS[100:200]
    assert list(Topic(cluster, topic, Consuming(start="end"))) == []


def test_options_for_other_peoples_topics_are_refused(cluster, topic):
    send(Listed(POSTS[:5]), cluster, topic)
    with pytest.raises(InputError, match="--lateness is not for topic"):
        Topic(cluster, topic, Consuming(lateness=1))
    with pytest.raises(InputError, match="--user-field is not for topic"):
        Topic(cluster, topic, decoder=Decoder(Fields(user_field="resource")))
    assert (
        len(list(Topic(cluster, topic, decoder=Decoder(Fields(suggested_field="suggested"))))) == 5
    )


def test_lag_counts_packed_posts_while_no_batch_is_taken(cluster, topic):
    go_on = threading.Event()

    class Halting(Listed):
        def batches(self):
            for batch in super().batches():
                yield batch
                go_on.wait(30)

    with ThreadPoolExecutor() as pool:
        pool.submit(send, Halting(POSTS), cluster, topic, None, Sending(pack=100))
        source = Topic(cluster, topic)
        batches = source.batches()
        take(batches, 1_000)
        go_on.set()
    wait_for(lambda: source.lag == 2_000)


def test_offsets_lost_to_retention_are_an_error(cluster, topic):
    send(Listed(POSTS[:50]), cluster, topic)
    with KafkaAdminClient(bootstrap_servers=cluster.address) as admin:
        admin.delete_records({TopicPartition(topic, 0): 20})
    with pytest.raises(TagstreamError, match=r"no longer holds offset 0.*retention"):
        list(Topic(cluster, topic))


def copy_replay(cluster, topic, offsets):
    """Send these of the replay's records again, to a new topic with a like mark."""
    copy = f"{topic}-copy"
    with Topics(cluster) as topics, outbox_for(cluster, copy, marks.side_topic(copy)) as outbox:
        records = topics.records(topic, 0, 0, max(offsets) + 1)
        mark, _ = marks.latest(topics, topic)
        mark = replace(mark, topic_id=topics.ensure(copy).id, offsets=[len(offsets)])
        stamps = {headers.NAME: [headers.find(records[n].headers) for n in offsets]}
        outbox.send(copy, Outgoing([records[n].value for n in offsets], None, stamps))
        marks.publish(outbox, copy, mark)
        outbox.flush()
    return copy


def test_repeated_records_are_dropped(cluster, topic):
    send(Listed(POSTS[:4]), cluster, topic)
    assert list(Topic(cluster, copy_replay(cluster, topic, [0, 1, 2, 1, 2, 3, 0]))) == POSTS[:4]


def test_a_missing_record_is_an_error(cluster, topic):
    send(Listed(POSTS[:4]), cluster, topic)
    with pytest.raises(TagstreamError, match="has lost post 2 of the replay"):
        list(Topic(cluster, copy_replay(cluster, topic, [0, 1, 3])))
