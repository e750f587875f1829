"""A replay's marks: what it is, how far it has come and how it ended, on a side topic.

Each mark says everything, so the last one is all that a reader needs.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import orjson

from tagstream.posts.errors import TagstreamError
from tagstream.posts.role import SEES_THE_FUTURE
from tagstream.posts.source import Source
from tagstream.transport.outbox import Outbox
from tagstream.transport.records import Outgoing
from tagstream.transport.topics import Topics

VERSION = 1
WITH_ORIGINAL = 2
"""The version of a mark that has an `original`, which readers of version 1 would misread."""

State = Literal["running", "finished", "interrupted"]


@dataclass(frozen=True)
class OriginalShape:
    """How to read a replay whose records are a file's own rows."""

    fields: dict[str, Any]
    """Field options, by name."""

    obstacle: str | None
    """Why the records do not give the file's posts, if they do not."""


@dataclass(frozen=True, kw_only=True)
class Mark:
    """Every post numbered below `posts` is acknowledged, and lies before `offsets`."""

    version: int = VERSION
    replay: str
    topic_id: str
    state: State = "running"
    first: int
    """The sequence number of the replay's first post."""

    posts: int
    starts: list[int]
    """For each partition, the offset at which the replay began."""

    offsets: list[int]
    now: float
    """The date to which `--shift-to-now` moves the first post."""

    name: str = ""
    total: int | None = None
    rejected: int = 0
    synthetic: bool = False
    caveats: tuple[str, ...] = ()
    fingerprint: str | None = None
    original: OriginalShape | None = None

    @property
    def holds_out(self) -> bool:
        return SEES_THE_FUTURE in self.caveats

    def describing(self, source: Source) -> "Mark":
        return replace(
            self,
            name=source.name,
            total=source.total,
            rejected=source.rejected,
            synthetic=source.synthetic,
            caveats=tuple(source.caveats),
            fingerprint=source.fingerprint,
        )


def side_topic(topic: str) -> str:
    return f"{topic}.tagstream-marks"


def publish(outbox: Outbox, topic: str, mark: Mark) -> None:
    outbox.send(side_topic(topic), Outgoing([orjson.dumps(mark)], [b"replay"]))


def parse(value: bytes | None, topic: str, offset: int) -> Mark:
    """The mark in a record of a side topic."""
    place = f"topic {topic}, offset {offset}"
    try:
        values = orjson.loads(value or b"")
        if values["version"] != (WITH_ORIGINAL if values.get("original") else VERSION):
            raise TagstreamError(f"{place}: the replay was written by another version of tagstream")
        values["caveats"] = tuple(values["caveats"])
        values["original"] = values.get("original") and OriginalShape(**values["original"])
        return Mark(**{field.name: values[field.name] for field in fields(Mark)})
    except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        raise TagstreamError(f"{place}: the record is not a replay's mark") from None


def latest(topics: Topics, topic: str) -> tuple[Mark | None, int]:
    """The last mark under a topic's name, and the offset at which later ones will be.

    Marks outlive a topic that is deleted and made again, so see to the mark's `topic_id`.
    """
    side = side_topic(topic)
    if topics.describe(side, hidden_is_missing=True) is None:
        return None, 0
    end = topics.ends(side, [0])[0]
    start = max(end - 1, topics.beginnings(side, [0])[0])
    last = topics.records(side, 0, start, end)
    return parse(last[0].value, side, last[0].offset) if last else None, end
