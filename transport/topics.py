"""Questions about a cluster's topics, and creating one."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from tagstream.posts.errors import TagstreamError
from tagstream.transport import clients
from tagstream.transport.settings import Cluster

Record = Any
"""A `ConsumerRecord` of kafka-python."""

T = TypeVar("T")

SMALL_SEGMENTS = {"segment.bytes": str(50 << 20)}
"""Only full segments are compacted or deleted. Confluent Cloud allows none smaller than this."""

COMPACTED = {"cleanup.policy": "compact", **SMALL_SEGMENTS}

_MISSING_SECONDS = 4.0
_BRIEF_MS = 2_000


class Description(NamedTuple):
    """`id` differs between a topic and a later one of the same name."""

    id: str
    partitions: int


class Deleted(TagstreamError):
    """A topic has gone, with its records."""


class Presence:
    """Tells a deleted topic from one that a starting broker does not know of yet.

    Without an `id`, the topic is the first of its name that is seen.
    """

    def __init__(self, name: str, id: str | None = None) -> None:
        self.name, self._id = name, id
        self._missing_since: float | None = None

    def confirm(self, found: str | None) -> bool:
        """Whether the topic is there, given the id that the broker now has for its name."""
        self._id = self._id or found
        if found and found == self._id:
            self._missing_since = None
            return True
        self._missing_since = self._missing_since or time.monotonic()
        if found or time.monotonic() > self._missing_since + _MISSING_SECONDS:
            raise Deleted(
                f"topic {self.name} was deleted while it was in use, or its broker lost its data"
            )
        return False


class Topics:
    """A connection for looking at topics. Each call waits for a broker that is briefly away.

    If `brief`, a question about offsets gives up soon.
    """

    def __init__(self, cluster: Cluster, brief: bool = False) -> None:
        self.cluster = cluster
        self._admin = clients.admin(cluster)
        self._consumer: Any = None
        self._timeout_ms = _BRIEF_MS if brief else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._admin.close()
        if self._consumer is not None:
            self._consumer.close()

    def describe(self, topic: str, hidden_is_missing: bool = False) -> Description | None:
        """None if there is no such topic."""

        def ask() -> Description | None:
            (found,) = self._admin.describe_topics([topic])
            error = errors.for_code(found["error_code"])
            hidden = hidden_is_missing and error is errors.TopicAuthorizationFailedError
            if hidden or error is errors.UnknownTopicOrPartitionError:
                return None
            if error is not errors.NoError:
                raise error()
            return Description(str(found.get("topic_id")), len(found["partitions"]))

        return self._patiently(f"look up topic {topic} in", ask)

    def require(self, topic: Presence) -> None:
        """Raise if the topic was deleted."""
        while not topic.confirm((found := self.describe(topic.name)) and found.id):
            time.sleep(0.1)

    def ensure(
        self, topic: str, partitions: int = 1, configs: Mapping[str, str] | None = None
    ) -> Description:
        """The topic, created with these settings if it is missing."""

        def create() -> Description:
            wanted = {"num_partitions": partitions, "configs": configs or {}}
            (answer,) = self._admin.create_topics({topic: wanted}, raise_errors=False)["topics"]
            error = errors.for_code(answer["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(answer.get("error_message") or error.description)
            for _ in range(100):
                if created := self.describe(topic):
                    return created
                time.sleep(0.01)
            raise errors.UnknownTopicOrPartitionError()

        return self.describe(topic) or self._patiently(f"create topic {topic} in", create)

    def delete(self, *topics: str) -> None:
        with clients.explained(self.cluster, f"delete topic {topics[0]} from"):
            self._admin.delete_topics(topics, raise_errors=False)

    def setting(self, topic: str, name: str) -> str:
        """The value of one of a topic's settings, or nothing if we may not know it."""
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, [name])
        with suppress(errors.KafkaError, KeyError):
            found = self._admin.describe_configs([resource], config_filter="all")
            return found["topic"][topic][name]["value"] or ""
        return ""

    def beginnings(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(topic, partitions, self._reader().beginning_offsets)

    def ends(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(
            topic, partitions, lambda wanted: self._reader().end_offsets(wanted, self._timeout_ms)
        )

    def offsets_at(self, topic: str, partitions: Iterable[int], when: float) -> dict[int, int]:
        """Each partition's first record written at `when` or later; its end if there is none."""
        ends = self.ends(topic, partitions)  # first, so that no record slips in between
        stamp = max(0, round(when * 1000))

        def ask(wanted: list[Any]) -> dict[Any, Any]:
            # Asked with others, a partition without a leader would seem to have no such record.
            return {one: self._reader().offsets_for_times({one: stamp})[one] for one in wanted}

        found = self._offsets(topic, ends, ask)
        return {p: found[p].offset if found[p] else end for p, end in ends.items()}

    def records(self, topic: str, partition: int, start: int, end: int) -> list[Record]:
        """A partition's records from offset `start` up to `end`. It is meant for a few."""
        reader, place = self._reader(), TopicPartition(topic, partition)
        reader.assign([place])
        reader.seek(place, start)
        records: list[Record] = []

        def read_on() -> None:
            records.extend(reader.poll(200).get(place, ()))
            if (reader.position(place, 200) or start) < end:
                raise errors.KafkaTimeoutError("no answer")

        if start < end:
            self._patiently(f"read topic {topic} from", read_on)
        return [record for record in records if record.offset < end]

    def _reader(self) -> Any:
        if self._consumer is None:
            self._consumer = clients.consumer(self.cluster)
        return self._consumer

    def _offsets(
        self, topic: str, partitions: Iterable[int], ask: Callable[[list[Any]], Mapping[Any, Any]]
    ) -> dict[int, Any]:
        wanted = [TopicPartition(topic, partition) for partition in partitions]

        def attempt() -> dict[int, Any]:
            try:
                found = ask(wanted)
            except KeyError:  # how the client reports that only some partitions have a leader
                raise errors.LeaderNotAvailableError() from None
            return {place.partition: found[place] for place in wanted}

        return self._patiently(f"find the offsets of topic {topic} in", attempt)

    def _patiently(self, doing: str, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + self.cluster.patience
        with clients.explained(self.cluster, doing):
            while True:
                try:
                    return attempt()
                except (errors.RetriableError, errors.KafkaTimeoutError):
                    if time.monotonic() > deadline:
                        raise
                time.sleep(0.05)
