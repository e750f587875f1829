"""Being a member of a Kafka consumer group, which says whose each partition is."""

import threading
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, Self

from kafka import ConsumerRebalanceListener, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from tagstream.posts.errors import InputError
from tagstream.transport import clients, internals
from tagstream.transport.settings import Cluster

_TIMING = {"session_timeout_ms": 10_000, "heartbeat_interval_ms": 500}
_POLL_SECONDS = 0.1
_LEAVE_SECONDS = 2


class _Ranges(RangePartitionAssignor):  # type: ignore[misc]
    """Under a name of its own, so that Kafka lets no worker into another application's group."""

    name = "tagstream-range"


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Polls on a thread of its own, so that no model, however slow, outlasts the poll interval.

    It takes no posts and commits nothing. Partitions go to members in the order of their names.
    """

    def __init__(self, cluster: Cluster, topic: str, group: str, name: str) -> None:
        self._cluster, self._topic, self._group, self._name = cluster, topic, group, name
        self._owned: frozenset[int] | None = None
        self._error: Exception | None = None
        self._leaving = threading.Event()

    def __enter__(self) -> Self:
        cluster = self._cluster
        with (
            closing(clients.admin(cluster)) as admin,
            clients.explained(cluster, self._doing),
            suppress(errors.RetriableError),  # as on a cluster that has had no group yet
        ):
            if admin.list_group_offsets(self._group).get(self._group):
                raise self._taken()
        settings = {
            "client_id": f"{cluster.settings.get('client_id', 'tagstream')}-{self._name}",
            "group_id": self._group,
            "partition_assignment_strategy": [_Ranges],
        }
        self._consumer = clients.consumer(
            replace(cluster, settings={**_TIMING, **cluster.settings, **settings})
        )
        self._consumer.subscribe([self._topic], listener=self)
        self._thread = threading.Thread(target=self._attend, name="membership", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join(_LEAVE_SECONDS)
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=1_000 * _LEAVE_SECONDS)

    @property
    def owned(self) -> frozenset[int] | None:
        """The latest assignment, or `None` before the first."""
        if isinstance(self._error, errors.InconsistentGroupProtocolError):
            raise self._taken()
        if self._error:
            raise clients.failure(self._cluster, self._doing, self._error)
        return self._owned

    def on_partitions_revoked(self, revoked: Any) -> None:
        """Work goes on: the same partitions often come back, and counting twice does no harm."""

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._owned = frozenset(place.partition for place in assigned)

    @property
    def _doing(self) -> str:
        return f"join group {self._group} in"

    def _taken(self) -> InputError:
        return InputError(f"group {self._group} belongs to another application: name another")

    def _attend(self) -> None:
        try:
            self._consumer.partitions_for_topic(self._topic)  # or the first assignment is empty
            while not self._leaving.is_set():
                with suppress(errors.RetriableError, errors.KafkaTimeoutError):
                    internals.stay_in_group(self._consumer)
                self._leaving.wait(_POLL_SECONDS)
        except Exception as error:
            self._error = error
