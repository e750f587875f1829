"""Topics that the evaluator writes to: recommendations, and records that it could not use."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Self

from tagstream.transport.consuming.merge import Reject
from tagstream.transport.outbox import Outbox, Outgoing
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics

_PARCEL = 2_048
_MOST_VALUE_BYTES = 900_000
_MOST_KEY_BYTES = 50_000


class Publisher:
    """Sends JSON lines to a topic, which is created if it is missing.

    Leaving without an error means that every line was acknowledged.
    """

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.topic = topic
        with Topics(cluster) as topics:
            topics.ensure(topic)
        self._outbox = Outbox(cluster, topic)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._outbox:
            if kind is None or not issubclass(kind, Exception):  # Ctrl-C loses nothing either
                self.flush()

    def publish(self, lines: Sequence[bytes], keys: Sequence[bytes] = ()) -> None:
        """Queue a record for each line. Lines of one key, such as a user, stay in order."""
        pairs = zip_longest(lines, keys)
        self._send([(line, key, None, None) for line, key in pairs])

    def flush(self) -> None:
        """Return when every record so far has been acknowledged."""
        self._outbox.flush()

    def _send(self, records: Sequence[Outgoing]) -> None:
        self._outbox.check()
        for start in range(0, len(records), _PARCEL):
            self._outbox.send(self.topic, records[start : start + _PARCEL])


class DeadLetters(Publisher):
    """Copies unusable records, each with its place and cause in headers."""

    def add(self, rejects: Sequence[Reject]) -> None:
        self._send([_letter(reject) for reject in rejects])


def _letter(reject: Reject) -> Outgoing:
    record, value, cause = reject
    notes = {
        "cause": cause,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
    }
    key = record.key and record.key[:_MOST_KEY_BYTES]
    if value is None and key is None:
        value = b""  # the client cannot send a record with neither
    elif value and len(value) > _MOST_VALUE_BYTES:
        value, notes["cut-from"] = value[:_MOST_VALUE_BYTES], len(value)
    return value, key, [(f"tagstream-{k}", str(v).encode()) for k, v in notes.items()], None
