"""A group's own topic: what its workers have agreed to do, and each partition's scores."""

import io
import secrets
import zipfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from tagstream.models import archive
from tagstream.posts.errors import InputError
from tagstream.stream.checkpoint.identity import Identity
from tagstream.stream.group.partition_scores import PartitionScores
from tagstream.transport.outbox import Outbox
from tagstream.transport.records import Outgoing
from tagstream.transport.settings import Cluster, topic_name
from tagstream.transport.topics import COMPACTED, Presence, Record, Topics

_KIND = "group's record"
_CONFIG, _SCORES = "charter", "account"  # the keys under which the log stores them
_HEADER = "tagstream-piece"
_PIECE_BYTES = 500_000  # half of what a broker takes by default


@dataclass(frozen=True)
class GroupConfig:
    """Written by the first worker. Every other must agree with it."""

    identity: Identity
    models: list[str]
    settings: dict[str, Any]
    partitions: int

    origin: dict[str, Any]
    """The position in the topic from which every worker reads."""


class GroupLog:
    """`refresh` reads what is new. Only `open_for_writing` creates anything."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.group = cluster, group
        self.topic = topic_name(f"tagstream-group.{group}")
        self.config: GroupConfig | None = None
        self.counted: dict[int, PartitionScores] = {}
        """Each partition's most advanced scores. Those that were written last come last."""
        self._offset = 0
        self._presence: Presence | None = None
        self._pieces: defaultdict[bytes, list[bytes]] = defaultdict(list)

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self.topics = self._cleanup.enter_context(Topics(self.cluster))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def refresh(self) -> None:
        if not self._presence and (found := self.topics.describe(self.topic)):
            self._presence = Presence(self.topic, found.id)
        if self._presence:
            self.topics.require(self._presence)
            start = self._offset or self.topics.beginnings(self.topic, [0])[0]
            self._offset = self.topics.ends(self.topic, [0])[0]
            for record in self.topics.records(self.topic, 0, start, self._offset):
                self._take(record)

    def open_for_writing(self) -> None:
        self.refresh()  # so that a deleted topic is not made again
        found = self.topics.ensure(self.topic, 1, COMPACTED)
        self._outbox = self._cleanup.enter_context(Outbox(self.cluster, {self.topic: found.id}))

    def propose(self, config: GroupConfig) -> None:
        """Of several proposals the first in the log holds. Each has its own key, so all stay."""
        self._send(f"{_CONFIG}-{secrets.token_hex(8)}", {_CONFIG: vars(config)})
        self.flush()

    def write(self, partition: int, scores: PartitionScores) -> None:
        self._send(f"partition-{partition}", {"partition": partition, _SCORES: scores.save()})

    def flush(self) -> None:
        """Wait until all that was sent is in the log, and read it back."""
        self._outbox.flush()
        self.refresh()

    def _send(self, key: str, tree: object) -> None:
        """A large entry goes in pieces, and counts only when all of them are there."""
        packed = io.BytesIO()
        archive.dump(packed, _KIND, tree, zipfile.ZIP_DEFLATED)
        data, entry = packed.getvalue(), secrets.token_hex(8)
        pieces = [data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)]
        keys = [f"{key}/{number}".encode() for number in range(len(pieces))]
        header = [f"{entry}/{len(pieces)}".encode()] * len(pieces)
        self._outbox.send(self.topic, Outgoing(pieces, keys, {_HEADER: header}))

    def _take(self, record: Record) -> None:
        place = f"topic {self.topic}, offset {record.offset}"
        entry = dict(record.headers).get(_HEADER)
        if not entry:
            raise InputError(f"{place}: the record was not written by a worker")
        self._pieces[entry].append(record.value)
        if entry.endswith(b"/%d" % len(self._pieces[entry])):
            tree = archive.parse(io.BytesIO(b"".join(self._pieces.pop(entry))), _KIND, place)
            if _CONFIG in tree:
                self.config = self.config or GroupConfig(**tree[_CONFIG])
                return
            partition, scores = tree["partition"], PartitionScores.load(tree[_SCORES])
            if scores.progress >= self.counted.get(partition, scores).progress:
                self.counted.pop(partition, None)
                self.counted[partition] = scores
