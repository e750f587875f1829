"""Topics that are made for a replay, and topics that vanish while they are in use."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tagstream.posts.errors import TagstreamError
from tagstream.replay.options import Pace
from tagstream.replay.replayer.encoding import Encoded
from tagstream.replay.replayer.plan import prepare
from tagstream.replay.replayer.sender import send
from tagstream.stream.group.log import GroupLog
from tagstream.transport import headers, marks
from tagstream.transport import topics as topics_module
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.output import Publisher
from tagstream.transport.records import partitions_of
from tagstream.transport.settings import Sending
from tagstream.transport.topics import Topics
from tests.support.kafka import Listed, everything, outbox_for, some_posts, take
from tests.support.programs import wait_for

POSTS = some_posts(300)


@pytest.mark.parametrize("gone", ["topic", "marks", "replaced"])
def test_a_topic_deleted_during_a_replay_fails_both_sides(cluster, topic, gone, monkeypatch):
    monkeypatch.setattr(topics_module, "_MISSING_SECONDS", 0.3)
    name = marks.side_topic(topic) if gone == "marks" else topic
    with ThreadPoolExecutor() as pool, Topics(cluster) as topics:
        replay = pool.submit(send, Listed(POSTS), cluster, topic, Pace(rate=20))
        batches = Topic(cluster, topic).batches()
        take(batches, 3)
        topics.delete(name)
        if gone == "replaced":
            wait_for(lambda: topics.describe(name) is None)
            topics.ensure(name)
        with pytest.raises(TagstreamError, match="was deleted"):
            take(batches, len(POSTS))
        with pytest.raises(TagstreamError, match="was deleted"):
            replay.result()
        assert gone == "replaced" or topics.describe(name) is None  # no client made it again


def test_what_a_replay_wrote_after_its_topic_was_replaced_is_not_read(cluster, topic):
    plan = prepare(Listed(POSTS), cluster, topic, Pace(), Sending())
    batch = everything(Listed(POSTS))
    entries = headers.entries(plan.mark.replay, 0, batch.times, batch.roles)
    with Topics(cluster) as topics:
        topics.delete(topic)
        wait_for(lambda: topics.describe(topic) is None)
    with outbox_for(cluster, topic) as outbox:
        encoded = Encoded(batch, entries, partitions_of(batch, 1), 1)
        outbox.send(topic, *encoded.records(slice(100, 300), 0.0))
        outbox.flush()
    with pytest.raises(TagstreamError, match="deleted during its replay"):
        Topic(cluster, topic)


def test_an_output_topic_deleted_after_its_last_acknowledgement_is_an_error(cluster, topic):
    replaced = pytest.raises(TagstreamError, match="was deleted")
    with replaced, Publisher(cluster, topic) as publisher, Topics(cluster) as topics:
        publisher.publish([b"line"])
        publisher.flush()
        topics.delete(topic)
        wait_for(lambda: topics.describe(topic) is None)
        topics.ensure(topic)


def test_a_groups_topic_that_was_replaced_is_an_error(cluster, topic):
    with GroupLog(cluster, topic) as log:
        log.open_for_writing()
        log.flush()
        log.topics.delete(log.topic)
        wait_for(lambda: log.topics.describe(log.topic) is None)
        log.topics.ensure(log.topic)
        for use in log.refresh, log.flush:
            with pytest.raises(TagstreamError, match="was deleted"):
                use()


def test_only_an_endless_replays_topic_has_a_size_limit(cluster, topic):
    for name, loop in (topic, False), (f"{topic}-loop", True):
        prepare(Listed(POSTS), cluster, name, Pace(loop=loop), Sending(partitions=2))
    with Topics(cluster) as topics:
        assert topics.setting(topic, "retention.bytes") == "-1"
        assert topics.setting(f"{topic}-loop", "retention.bytes") == str(512 << 20)
        for name in marks.side_topic(topic), f"{topic}-loop":
            assert topics.setting(name, "segment.bytes") == "52428800"  # Confluent Cloud's least


def test_a_refused_topic_comes_with_the_brokers_reason(cluster, topic):
    with (
        Topics(cluster) as topics,
        pytest.raises(TagstreamError, match=r"segment\.bytes.*at least"),
    ):
        topics.ensure(topic, 1, {"segment.bytes": "1"})
