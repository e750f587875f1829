"""The replayer's process and the reader, as one run."""

import os
import signal
import time

import pytest

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.replay.options import Pace
from tagstream.replay.replayer import process
from tagstream.replay.replayer.through import through_kafka
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.settings import Endpoint, Sending
from tagstream.transport.topics import Topics
from tests.support.kafka import Listed, everything, is_running, some_posts, take
from tests.support.programs import wait_for

POSTS = some_posts(2_000)


def test_the_clock_starts_with_reading_and_nothing_is_left_behind(cluster):
    source = Listed(POSTS, name="n", rejected=2)
    with through_kafka(
        source, Endpoint(cluster.address), Pace(rate=20_000), Sending(50, 2)
    ) as topic:
        assert (topic.name, topic.total, topic.sent) == ("n", 2_000, 0)
        time.sleep(1)
        began = time.time()
        batch = everything(topic)
    assert list(batch) == POSTS and batch.extra("planned")[0] >= began
    assert (topic.sent, topic.acknowledged, topic.rejected, topic.caveats) == (2_000, 2_000, 2, ())
    assert not is_running(topic.replayer.pid)
    with Topics(cluster) as topics:
        wait_for(lambda: topics.describe(topic.topic) is None)


@pytest.mark.parametrize("named", [True, False])
def test_a_run_resumes_from_its_position(cluster, topic, named):
    kafka, sending = Endpoint(cluster.address, topic if named else None), Sending(partitions=2)
    with through_kafka(Listed(POSTS), kafka, Pace(rate=500, shift_to_now=True), sending) as first:
        posts = take(first.batches(), 50)
        position = first.position()
    pace = Pace(shift_to_now=True)
    with through_kafka(Listed(POSTS), kafka, pace, sending, position=position) as second:
        posts += second
    shift = posts[0].time - POSTS[0].time
    assert posts == [post._replace(time=post.time + shift) for post in POSTS]
    assert (second.consumed, second.caveats) == (2_000, ())


def test_an_endless_replay_waits_for_its_reader(cluster, monkeypatch):
    monkeypatch.setattr(process, "LEAST_KEPT_BYTES", 1 << 20)  # about 2,600 posts are half of it
    with through_kafka(Listed(POSTS), Endpoint(cluster.address), Pace(loop=True)) as topic:
        batches = topic.batches()
        count = len(take(batches, 10_000))
        wait_for(lambda: topic.sent >= count)
        time.sleep(0.3)
        assert topic.sent < count + 4_000


def test_options_that_a_run_cannot_use_are_refused(cluster):
    run = through_kafka(Listed(POSTS), Endpoint(cluster.address), consuming=Consuming("end"))
    with pytest.raises(InputError, match="--from is for"), run:
        pass


def test_a_killed_replayer_fails_the_run(cluster):
    with through_kafka(Listed(POSTS), Endpoint(cluster.address), Pace(rate=100)) as topic:
        batches = topic.batches()
        take(batches, 1)
        os.kill(topic.replayer.pid, signal.SIGKILL)
        with pytest.raises(TagstreamError, match="killed by signal 9"):
            take(batches, 2_000)


def test_the_sources_error_is_the_runs(cluster):
    class Broken(Listed):
        def batches(self):
            yield from super().batches()
            raise InputError("line 7 is bad")

    run = through_kafka(Broken(POSTS), Endpoint(cluster.address))
    with pytest.raises(InputError, match="line 7 is bad"), run as topic:
        list(topic)
