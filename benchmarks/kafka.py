"""`bll_c` on lobsters through a real broker, against Hand-rolled and the Bare client.

Throughput runs from the first send to the last score, so start-up counts for nobody.
"""

import secrets
from collections.abc import Iterator

import numpy as np

from benchmarks import kafka_baselines as baselines
from benchmarks.harness import Figure, lobsters, scaled
from tagstream import models, replay, stream
from tagstream.posts.batch import BATCH_SIZE, Batch
from tagstream.posts.source import Source
from tagstream.replay.replayer.through import through_kafka
from tagstream.transport.broker import LocalBroker
from tagstream.transport.settings import Cluster, Endpoint, Sending
from tagstream.transport.topics import Topics

RATE = 10_000
REPEATS = 3


def measure() -> Iterator[Figure]:
    file = lobsters()
    posts = Batch.concat(list(replay.read(file).batches()))[: scaled(100_000)]
    count = len(posts)
    with LocalBroker() as broker, Topics(cluster := Cluster(broker.address)) as topics:

        def baseline(run, *more):
            topics.ensure(topic := secrets.token_hex(6))
            return run(broker.address, topic, file, count, *more)

        def throughput(pack):
            planned, _, scored = through(posts, cluster, replay.Pace(), pack)
            return count / (scored[-1] - planned[0])

        produced, consumed = np.max([baseline(baselines.bare_client) for _ in range(REPEATS)], 0)
        by_hand = max(baseline(baselines.hand_rolled) for _ in range(2))
        single, packed = (max(throughput(pack) for _ in range(REPEATS)) for pack in (1, 1_000))

        what = "Through Kafka with `bll_c`, one post a record, against"
        detail = f"{single:,.0f} and {by_hand:,.0f} posts/s"
        yield Figure(f"{what} Hand-rolled", single / by_hand, at_least=10, detail=detail)
        detail = f"it produces {produced:,.0f} and consumes {consumed:,.0f} posts/s"
        ceiling = min(produced, consumed)
        yield Figure(f"{what} the Bare client", single / ceiling, at_least=0.5, detail=detail)
        what, detail = "Packed by 1,000, against Hand-rolled", f"{packed:,.0f} posts/s"
        yield Figure(what, packed / by_hand, at_least=25, detail=detail)

        ours, bare, errors = [], [], []
        for _ in range(REPEATS):
            planned, sent, scored = through(posts, cluster, replay.Pace(rate=RATE), 1)
            ours.append(p99(scored - planned))
            bare.append(p99(baseline(baselines.bare_latencies, RATE)))
            errors.append(abs((count - 1) / (sent[-1] - sent[0]) / RATE - 1))
        what = f"End-to-end p99 at {RATE:,} posts/s, against the Bare client"
        ours, bare = np.median(ours), np.median(bare)
        detail = f"{ours * 1e3:.2f} ms, {bare * 1e3:.2f} ms"
        yield Figure(what, ours / bare, at_most=2, detail=detail)
        yield Figure("Achieved rate's distance from `--rate`", max(errors) * 100, "%", at_most=1)


def p99(latencies):
    """Without the first fifth, as a warm-up."""
    return np.percentile(latencies[len(latencies) // 5 :], 99)


def through(posts, cluster, pace, pack):
    """Each post's planned, sent and scored times."""
    clock = Clock()
    evaluation = stream.Evaluation({"bll_c": models.create("bll_c")}, stream.Settings(), [clock])
    with through_kafka(InMemory(posts), Endpoint(cluster.address), pace, Sending(pack)) as topic:
        evaluation.run(topic)
    planned, sent, scored = zip(*clock.rounds, strict=True)
    return np.concatenate(planned), np.concatenate(sent), np.repeat(scored, list(map(len, sent)))


class Clock(stream.Observer):
    def __init__(self):
        self.rounds = []

    def observe(self, step):
        self.rounds.append((step.batch.extra("planned"), step.batch.extra("sent"), step.finished))


class InMemory(Source):
    """Posts that were read beforehand, as the baselines' are."""

    def __init__(self, posts):
        self.posts, self.total = posts, len(posts)

    def batches(self):
        return (self.posts[n : n + BATCH_SIZE] for n in range(0, self.total, BATCH_SIZE))
