"""One real broker for the whole session, and posts to send through it."""

import json
import os
import random
import secrets
import subprocess
import time

import pytest

from tagstream.posts.batch import Batch, batched
from tagstream.posts.post import Post
from tagstream.posts.source import Source
from tests.support.programs import need


class Listed(Source):
    """The given posts, with a role for each if `roles` is given."""

    def __init__(self, posts, size=1_000, roles=None, **description):
        self.posts, self.size, self.roles, self.total = list(posts), size, roles, len(posts)
        vars(self).update(description)

    @property
    def fingerprint(self):
        return vars(self).get("fingerprint")

    def batches(self):
        for number, batch in enumerate(batched(self.posts, self.size)):
            roles = self.roles and self.roles[number * self.size :][: self.size]
            yield batch.replace(role=roles) if roles else batch


def some_posts(count, seed=0, users=20):
    """Posts from 2005 in stream order, with ties, each on a resource of its own."""
    rng = random.Random(seed)
    return sorted(
        (
            Post(
                f"u{rng.randrange(users)}",
                f"r{number}",
                1_120_000_000.0 + rng.randrange(count),
                tuple(sorted(rng.sample("abcdefgh", rng.randint(1, 3)))),
            )
            for number in range(count)
        ),
        key=lambda post: (post.time, post.user, post.resource),
    )


def everything(source):
    return Batch.concat(list(source.batches()))


def take(batches, count):
    """At least `count` posts from a stream that need not end."""
    posts, deadline = [], time.monotonic() + 60
    while len(posts) < count:
        assert time.monotonic() < deadline, f"only {len(posts)} posts came"
        posts += next(batches)
    return posts


def kcat(cluster, *args, stdin=b""):
    in_order = "-Xmax.in.flight=1"  # a new topic may refuse the first batch, and take the second
    command = [need("kcat"), "-b", cluster.address, in_order, *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True, timeout=60).stdout


def line(post):
    return json.dumps(post.to_record()).encode()


def write(cluster, topic, *partitions):
    """Give each partition its posts, with kcat."""
    from tagstream.transport.topics import Topics

    with Topics(cluster) as topics:
        topics.ensure(topic, len(partitions))
    for number, posts in enumerate(partitions):
        if posts:
            lines = b"\n".join(map(line, posts))
            kcat(cluster, "-P", "-t", topic, "-p", number, "-Xbatch.num.messages=15", stdin=lines)


def dated(*times):
    return [Post("u", f"r{n}", float(t), ("a",)) for n, t in enumerate(times)]


def outbox_for(cluster, *names):
    from tagstream.transport.outbox import Outbox
    from tagstream.transport.topics import Topics

    with Topics(cluster) as topics:
        return Outbox(cluster, {name: topics.ensure(name).id for name in names})


def is_running(pid):
    state = subprocess.run([need("ps"), "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def local_broker(**options):
    """A broker that is not started yet. Skips the test if there can be none."""
    from tagstream.transport.broker import LocalBroker

    need("java")
    if "KAFKA_HOME" not in os.environ:
        need("mvn")
    return LocalBroker(**options)


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests, so leave it running. It deletes and compacts records at once."""
    prompt = {"log.retention.check.interval.ms": 200, "log.cleaner.backoff.ms": 200}
    with local_broker(properties=prompt) as running:
        yield running


@pytest.fixture
def cluster(broker):
    from tagstream.transport.settings import Cluster

    return Cluster(broker.address)


@pytest.fixture
def topic():
    """A name that no topic has yet."""
    return f"test-{secrets.token_hex(6)}"
