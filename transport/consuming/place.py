"""Where the reading of a topic begins: at a chosen start, or at a saved position."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.transport import headers, marks
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.marks import Mark
from tagstream.transport.topics import Description, Topics

POSITION_VERSION = 1


@dataclass
class Place:
    """A topic as it was found, and the next offset of each partition to be read."""

    found: Description
    mark: Mark | None
    marks_from: int
    offsets: dict[int, int]
    ends: dict[int, int]
    starts: dict[int, int]
    """The offsets at which reading first began, before any position was saved."""

    unread_until: float | None
    """The time up to which posts may have been written that are not read, or not remembered."""

    original: Mark | None = None
    """The mark of a replay of a file's own rows, which is read like anyone's topic."""

    @property
    def replay(self) -> str | None:
        """The id of the replay that is read, if any."""
        return self.mark.replay if self.mark else None


def locate(
    topics: Topics,
    topic: str,
    consuming: Consuming,
    partitions: Sequence[int] | None,
    position: Mapping[str, Any],
) -> Place | None:
    """None while the topic is missing, or is empty and may yet be given a replay."""
    found = topics.describe(topic)
    if found is None:
        if position or consuming.stop_at_end:
            raise InputError(f"there is no topic {topic} in Kafka at {topics.cluster.address}")
        return None
    everything = range(found.partitions)
    chosen = everything if partitions is None else sorted(set(partitions))
    if not chosen or not all(partition in everything for partition in chosen):
        raise InputError(f"topic {topic} has partitions 0 to {found.partitions - 1}")
    # In this order: a replay writes its first mark before its first post.
    ends = topics.ends(topic, everything)
    mark, marks_from = marks.latest(topics, topic)
    if mark and mark.topic_id != found.id:
        _refuse_remains(topics, topic, mark, ends)
        mark = None
    original, mark = (mark, None) if mark and mark.original else (None, mark)
    if not (mark or any(ends.values()) or position or consuming.stop_at_end):
        return None
    if not position:  # else they are the options with which it was saved
        consuming.refuse_unused(topic, is_replay=mark is not None)
    if mark:
        chosen = [partition for partition in chosen if partition < len(mark.starts)]

    if position:
        _check(position, topic, found, mark, partitions)
        offsets = dict(position["offsets"])
    elif consuming.start == "end":
        offsets = ends
    elif consuming.start != "beginning":
        offsets = topics.offsets_at(topic, chosen, consuming.start)
    else:
        offsets = dict(enumerate(mark.starts)) if mark else topics.beginnings(topic, chosen)
        for partition, start in enumerate(original.starts if original else ()):
            offsets[partition] = max(start, offsets.get(partition, 0))
    offsets = {partition: offsets.get(partition, 0) for partition in chosen}
    starts = dict(position.get("starts", ()) if position else offsets)
    unread_until = None
    if any(starts.values()) or position.get("consumed"):
        unread_until = time.time() if isinstance(consuming.start, str) else consuming.start
    unread_until = position.get("unread_until", unread_until)
    return Place(found, mark, marks_from, offsets, ends, starts, unread_until, original)


def _refuse_remains(topics: Topics, topic: str, mark: Mark, ends: Mapping[int, int]) -> None:
    """A replayer may have written on for a moment after its topic was deleted and made again."""
    if mark.state == "finished":
        return
    starts = topics.beginnings(topic, ends)
    firsts = (topics.records(topic, p, at, min(at + 1, ends[p])) for p, at in starts.items())
    stamps = [headers.find(record.headers) for first in firsts for record in first]
    ours = [stamp for stamp in stamps if stamp.startswith(headers.prefix(mark.replay))]
    if ours and min(headers.parse(stamp)["sequence"][0] for stamp in ours) > mark.first:
        raise TagstreamError(
            f"topic {topic} was deleted during its replay, and holds only some of the posts"
        )


def _check(
    position: Mapping[str, Any],
    topic: str,
    found: Description,
    mark: Mark | None,
    partitions: Sequence[int] | None,
) -> None:
    if position.get("version") != POSITION_VERSION:
        difference = "by another version of tagstream"
    elif position["topic"] != topic:
        difference = f"for topic {position['topic']}"
    elif position["topic_id"] != found.id:
        difference = "for an earlier topic of that name, or on another cluster"
    elif position["replay"] != (mark.replay if mark else None):
        difference = "for another replay"
    elif position["partitions"] != (None if partitions is None else sorted(set(partitions))):
        difference = "for other partitions"
    else:
        return
    raise InputError(f"cannot go on reading topic {topic}: the position was saved {difference}")
