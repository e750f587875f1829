"""What telling duplicates, edits and deletes from new posts costs `bll_c` on someone's topic.

The baseline is the same reader with that step cut out, on the same records.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from benchmarks import kafka_baselines as baselines
from benchmarks.harness import Figure, lobsters, scaled, synthetic_file
from benchmarks.kafka import NESTED, TimedTopic, clocked, first_posts, nested, new_topic
from tagstream.posts.decoder import Decoder
from tagstream.posts.identity.versions import Versions
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming import by_time
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics

POSTS = 500_000
REPEATS = 5
BY_ID = replace(NESTED, id_field="id")


def measure() -> Iterator[Figure]:
    files = {"synthetic": synthetic_file(scaled(POSTS)), "lobsters": lobsters()}
    with LocalBroker() as broker, Topics(Cluster(broker.address)) as topics:
        for name, file in files.items():
            posts = list(first_posts(file, scaled(POSTS)))
            for what, fields, edited in [
                ("without ids", NESTED, False),
                ("with `--id-field`", BY_ID, False),
                ("with `--id-field`, a tenth edited and a tenth redelivered", BY_ID, True),
            ]:
                baselines.fill(
                    broker.address, topic := new_topic(topics, 6), records(posts, edited)
                )
                ours, bare = [], []
                for _ in range(REPEATS):
                    ours.append(seconds(topics.cluster, topic, fields))
                    with without_identity():
                        bare.append(seconds(topics.cluster, topic, NESTED))
                cost = 100 * (min(ours) / min(bare) - 1)
                detail = f"{len(posts) / min(ours):,.0f} and {len(posts) / min(bare):,.0f} posts/s"
                yield Figure(
                    f"Identity's cost on {name} posts, {what}", cost, "%", None, 15, detail
                )


def records(posts, edited):
    for number, post in enumerate(posts):
        versions = [(number, post)]
        if edited and number >= 100 and number % 5 == 0:
            earlier = posts[number - 100]
            versions.append(
                (number - 100, earlier._replace(tags=("a",)) if number % 10 else earlier)
            )
        for post_id, version in versions:
            key, value = nested(version)
            yield key, {"id": post_id} | value


def seconds(cluster, topic, fields):
    """From before the first fetch until the last post is scored."""
    source = TimedTopic(cluster, topic, Consuming(stop_at_end=True), Decoder(fields))
    return clocked(source)[2][-1] - source.connected_at


@contextmanager
def without_identity():
    with ExitStack() as stack:
        for place, name, stand_in in [
            (by_time, "with_hashes", lambda batch: batch),
            (by_time.ByTime, "_with_bystanders", lambda self, records, state: records),
            (Versions, "posts", lambda self, keys, records, until: (keys, records)),
        ]:
            stack.enter_context(patch.object(place, name, stand_in))
        yield
