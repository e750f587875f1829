"""Sending, evaluating `bll_c` and latency through a real broker, with one post a record.

Connecting and compiling count for nobody. Lobsters is looped to the length of the synthetic
stream. The first run installs Quix Streams in build/bench/quix.
"""

import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from threading import Event

import numpy as np

from benchmarks import kafka_baselines as baselines
from benchmarks.harness import ROOT, Figure, lobsters, run_process, scaled, synthetic_file
from tagstream import models, replay, stream
from tagstream.posts import wire
from tagstream.posts.arrays import join_lines
from tagstream.posts.batch import BATCH_SIZE, Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields
from tagstream.posts.source import Source
from tagstream.replay.replayer.plan import prepare
from tagstream.replay.replayer.sender import Progress, Sender
from tagstream.replay.replayer.through import through_kafka
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.settings import Cluster, Endpoint, Sending
from tagstream.transport.topics import Topics

POSTS = 500_000
RATE = 10_000
PACED_POSTS = 40_000
REPEATS = 3
QUIX = "quixstreams==3.28.1"
BASELINE = ["-P", baselines.__file__]  # without -P, this file would hide kafka-python

NESTED = Fields(
    user_field="author.id",
    resource_field="item.url",
    time_field="created_at",
    tags_field="item.labels",
    text_field="item.title",
)


def measure() -> Iterator[Figure]:
    files = {"synthetic": synthetic_file(scaled(POSTS)), "lobsters": lobsters()}
    with LocalBroker() as broker, Topics(Cluster(broker.address)) as topics:
        for name, file in files.items():
            posts = first_posts(file, scaled(POSTS))
            yield sending(topics, posts, name)
            yield from evaluating(topics, posts, name)
            yield from latency(topics, posts[: scaled(PACED_POSTS)], name)


def sending(topics, posts, name):
    records = [post.to_record() for post in posts]
    ours, theirs = [], []
    for _ in range(REPEATS):
        ours.append(send(topics.cluster, new_topic(topics), posts))
        theirs.append(baselines.sending_rate(topics.cluster.address, new_topic(topics), records))
    detail = f"{max(ours):,.0f} and {max(theirs):,.0f} posts/s"
    what = f"Sending {name} posts, against confluent-kafka"
    return Figure(what, max(ours) / max(theirs), at_least=2, detail=detail)


def evaluating(topics, posts, name):
    cluster, replayed, foreign = topics.cluster, new_topic(topics), new_topic(topics, 6)
    send(cluster, replayed, posts)
    baselines.fill(cluster.address, foreign, map(nested, posts))
    for kind, topic, partitions, fields in (
        ("a replay", replayed, 1, None),
        ("another's topic", foreign, 6, NESTED),
    ):
        place = cluster.address, topic, len(posts)
        open_topic = partial(TimedTopic, cluster, topic, Consuming(stop_at_end=True))
        ours = max(steady_rate(open_topic(Decoder(fields)), len(posts)) for _ in range(REPEATS))
        quix = max(
            float(run_process(quix_python(), *BASELINE, "quix", *place).output) for _ in range(2)
        )
        ceiling = baselines.parsing_rate(*place, partitions)
        what = f"`bll_c` on {kind} of {name} posts, against Quix Streams only parsing"
        detail = f"{ours:,.0f} and {quix:,.0f} posts/s; confluent-kafka parses {ceiling:,.0f}"
        yield Figure(what, ours / quix, at_least=2, detail=detail)


def latency(topics, posts, name):
    address, ours, theirs, errors = topics.cluster.address, [], [], []
    with tempfile.NamedTemporaryFile() as file:
        file.write(join_lines(wire.lines(posts)))
        file.flush()
        for _ in range(REPEATS):
            with through_kafka(InMemory(posts), Endpoint(address), replay.Pace(rate=RATE)) as topic:
                planned, sent, scored = clocked(topic)
            ours.append(p99(scored - planned))
            errors.append(abs((len(posts) - 1) / (sent[-1] - sent[0]) / RATE - 1))
            theirs_topic = new_topic(topics)
            command = [
                sys.executable,
                *BASELINE,
                "paced",
                address,
                theirs_topic,
                file.name,
                str(RATE),
            ]
            start = partial(subprocess.Popen, command)
            theirs.append(p99(baselines.latencies(address, theirs_topic, len(posts), start)))
    what = (
        f"End-to-end p99 at {RATE:,} {name} posts/s with `bll_c`, against confluent-kafka parsing"
    )
    ours, theirs = np.median(ours), np.median(theirs)
    detail = f"{ours * 1e3:.2f} and {theirs * 1e3:.2f} ms"
    yield Figure(what, ours / theirs, at_most=1.5, detail=detail)
    yield Figure(
        f"Achieved rate's distance from `--rate`, {name}", max(errors) * 100, "%", at_most=1
    )


def first_posts(file, count):
    batches, laps = [], replay.paced(replay.read(file), replay.Pace(loop=True)).batches()
    while sum(map(len, batches)) < count:
        batches.append(next(laps))
    return Batch.concat(batches)[:count]


def nested(post):
    """A key and a value as someone's own application might write them."""
    item = {"url": post.resource, "title": post.text, "labels": post.tags}
    time = datetime.fromtimestamp(post.time, UTC).isoformat(timespec="milliseconds")
    return post.user, {"author": {"id": post.user}, "created_at": time, "item": item}


def new_topic(topics, partitions=1):
    topics.ensure(topic := secrets.token_hex(6), partitions)
    return topic


def quix_python():
    folder = ROOT / "build" / "bench" / "quix"
    if not (installed := folder / QUIX).exists():
        run_process(sys.executable, "-m", "venv", folder)
        run_process(folder / "bin" / "pip", "install", QUIX)
        installed.touch()
    return folder / "bin" / "python"


def send(cluster, topic, posts):
    """Posts a second, from before the first is encoded until the last mark is acknowledged."""
    plan = prepare(InMemory(posts), cluster, topic, replay.Pace(), Sending())
    with Sender(plan, Progress(), Event()) as sender:
        start = time.perf_counter()
        sender.send(InMemory(posts))
        return len(posts) / (time.perf_counter() - start)


def steady_rate(topic, count):
    """Posts a second, from before the first fetch until the last is scored."""
    _, _, scored = clocked(topic)
    assert len(scored) == count
    return count / (scored[-1] - topic.connected_at)


def p99(latencies):
    """Without the first fifth, as a warm-up."""
    return np.percentile(latencies[len(latencies) // 5 :], 99)


def clocked(topic):
    """Each post's planned, sent and scored times."""
    clock = Clock()
    stream.Evaluation({"bll_c": models.create("bll_c")}, stream.Settings(), [clock]).run(topic)
    planned, sent, scored = zip(*clock.rounds, strict=True)
    return np.concatenate(planned), np.concatenate(sent), np.repeat(scored, list(map(len, sent)))


class Clock(stream.Observer):
    def __init__(self):
        self.rounds = []

    def observe(self, step):
        self.rounds.append((step.batch.extra("planned"), step.batch.extra("sent"), step.finished))


class TimedTopic(Topic):
    def _connected(self):
        self.connected_at = time.time()


class InMemory(Source):
    """Posts that were read beforehand, as the baselines' are."""

    def __init__(self, posts):
        self.posts, self.total = posts, len(posts)

    def batches(self):
        return (self.posts[n : n + BATCH_SIZE] for n in range(0, self.total, BATCH_SIZE))
