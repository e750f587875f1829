"""A source sent through Kafka and read back, within one run."""

import logging
import secrets
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Source
from tagstream.replay.options import Pace
from tagstream.replay.replayer.plan import ReplayPlan, prepare
from tagstream.replay.replayer.process import Replayer
from tagstream.transport import marks
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.settings import Cluster, Endpoint, Sending
from tagstream.transport.topics import Topics

log = logging.getLogger(__name__)


class Replayed(Topic):
    """A topic whose replayer starts when reading does, and whose failure is the reader's."""

    def __init__(
        self,
        replayer: Replayer,
        plan: ReplayPlan,
        consuming: Consuming | None,
        position: Mapping[str, Any] | None,
    ) -> None:
        super().__init__(plan.cluster, plan.topic, consuming, position=position)
        self.replayer = replayer
        self.consumed = self.consumed or plan.mark.first

    @property
    def sent(self) -> int:
        return self.replayer.progress.sent

    @property
    def acknowledged(self) -> int:
        return self.replayer.progress.acknowledged

    def batches(self) -> Generator[Batch, None, None]:
        with closing(super().batches()) as batches:
            for batch in batches:
                yield batch
                self.replayer.read = self.consumed
                self.replayer.check()
        self.replayer.check(wait=True)

    def _connected(self) -> None:
        self.replayer.start()


@contextmanager
def through_kafka(
    source: Source,
    kafka: Endpoint,
    pace: Pace | None = None,
    sending: Sending | None = None,
    consuming: Consuming | None = None,
    position: Mapping[str, Any] | None = None,
) -> Iterator[Replayed]:
    """Replay `source`, which is ordered and not yet paced, and give it back as a topic.

    A topic that was not named is the run's own, and is deleted afterwards. To resume, pass the
    same source and the topic's `position()`: a named topic is read on from there, and a topic or
    broker of the run's own is given only the remaining posts.
    """
    cluster, sending = kafka.cluster, sending or Sending()
    topic = kafka.topic or f"tagstream-{secrets.token_hex(6)}"
    if consuming:
        reason = "is for `evaluate`: a run reads its own replay whole and in order"
        consuming.refuse(reason, "start", "lateness", "stop_at_end", "follow")
    skip, now = 0, None
    if position and not position.get("replay"):
        raise InputError("cannot resume: the position was not saved from a replay")
    if position and (cluster.is_local or kafka.topic is None):
        skip, now, position = position["merge"]["next"], position["now"], None
    elif position:
        sending = replace(sending, resume=True, append=False)

    with ExitStack() as stack:
        if cluster.is_local:
            broker = stack.enter_context(LocalBroker())
            cluster = Cluster(broker.address, patience=cluster.patience)
            log.info(f"Started Apache Kafka at {cluster.address}; the topic is {topic}.")
        if position:
            Topic(cluster, topic, position=position)  # refuses before anything is written
        plan = prepare(source, cluster, topic, pace or Pace(), sending, skip, now)
        if kafka.topic is None and not kafka.cluster.is_local:
            stack.callback(_delete, cluster, topic)
        replayer = stack.enter_context(Replayer(source, plan))
        yield Replayed(replayer, plan, consuming, position)


def _delete(cluster: Cluster, topic: str) -> None:
    try:
        with Topics(cluster) as topics:
            topics.delete(topic, marks.side_topic(topic))
    except TagstreamError as error:
        log.info(f"The run's topic {topic} is left behind: {error}.")
