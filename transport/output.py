"""Topics that the evaluator writes to: recommendations, and records that it could not use."""

from collections.abc import Sequence
from itertools import cycle
from typing import Self

import numpy as np

from tagstream.posts.errors import InputError
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.outbox import Outbox
from tagstream.transport.records import Column, Outgoing, partitions_for
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics

_PARCEL = 4_096
_MOST_VALUE_BYTES = 900_000
_MOST_KEY_BYTES = 50_000
_MOST_CAUSE_BYTES = 10_000


class Publisher:
    """Sends JSON lines to a topic, which is created if it is missing.

    Leaving without an error means that every line was acknowledged.
    """

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.topic = topic
        with Topics(cluster) as topics:
            found = topics.ensure(topic)
        self._partitions, self._turns = found.partitions, cycle(range(found.partitions))
        self._outbox = Outbox(cluster, {topic: found.id})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._outbox:
            if kind is None or not issubclass(kind, Exception):  # Ctrl-C loses nothing either
                self.flush()

    def publish(self, lines: Column, keys: Column = ()) -> None:
        """Queue a record for each line. Lines of one key, such as a user, stay in order."""
        if len(keys) not in (0, len(lines)):
            raise InputError(f"there are {len(lines):,} lines, but {len(keys):,} keys")
        self._send(lines, keys, {})

    def flush(self) -> None:
        """Return when every record so far has been acknowledged."""
        self._outbox.flush()

    def _send(self, values: Column, keys: Column, headers: dict[str, Column]) -> None:
        self._outbox.check()
        if len(keys):
            records = Outgoing(values, keys, headers, partitions_for(keys, self._partitions))
        else:
            records = Outgoing(values, None, headers, np.full(len(values), next(self._turns)))
        for start in range(0, len(records), _PARCEL):
            self._outbox.send(self.topic, records, slice(start, start + _PARCEL))


class DeadLetters(Publisher):
    """Copies unusable records, each with its place and cause in headers."""

    def add(self, rejects: Sequence[Reject]) -> None:
        if not rejects:
            return
        origins, values, causes = zip(*rejects, strict=True)
        topics, partitions, offsets, keys = zip(*origins, strict=True)
        cut_from = [len(v) if v and len(v) > _MOST_VALUE_BYTES else None for v in values]
        notes: dict[str, Sequence[object]] = {
            "cause": [cause[:_MOST_CAUSE_BYTES] for cause in causes],
            "topic": topics,
            "partition": partitions,
            "offset": offsets,
            "cut-from": cut_from,
        }
        self._send(
            [value and value[:_MOST_VALUE_BYTES] for value in values],
            [key and key[:_MOST_KEY_BYTES] for key in keys],
            {f"tagstream-{name}": list(map(_as_text, column)) for name, column in notes.items()},
        )


def _as_text(note: object) -> bytes | None:
    return None if note is None else str(note).encode()
