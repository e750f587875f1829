"""The order in which the posts of other people's topics come out."""

import json
import random

import numpy as np
import pytest
from kafka import KafkaAdminClient

from tagstream.posts import role, waiting
from tagstream.posts.batch import Batch
from tagstream.transport.consuming import merge, outliers
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import Publisher
from tagstream.transport.settings import Cluster
from tests.support.kafka import dated, everything, kcat, line, some_posts, take, write
from tests.support.programs import wait_for

POSTS = some_posts(600)
TO_END = Consuming(stop_at_end=True)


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


def test_a_position_without_timestamps_or_causes_still_opens(cluster, topic):
    """As the first release saved it, with one post waiting and a leap unjudged."""
    first, leap, *rest = dated(1, 1_000, 1_001, 1_002)
    write(cluster, topic, [first, leap, *rest])
    held, unjudged = (
        waiting.save(Batch.of([post]).replace(suggested=[()], role=[role.BOTH], partition=[0]))
        for post in (first, leap)
    )
    position = Topic(cluster, topic).position() | {"offsets": [[0, 2]], "rejected": 2}
    del position["causes"], position["starts"]
    position["merge"] = {
        "waiting": {"keys": "AAAAAAAA8D8=", "posts": held},
        "distrusted": 0,
        "suggestions": False,
        "partitions": [[0, 1.0, unjudged]],
    }
    source = Topic(cluster, topic, TO_END, position=position)
    batch = everything(source)
    assert list(batch) == [first, leap, *rest] and source.causes == {"other": 2}
    assert (batch.extra("sent") > 1e9).all() and "suggested" not in batch.columns.schema.names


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
