"""Where a replay begins: in a new topic, after another replay, or where it was stopped."""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.source import Derived, Source
from tagstream.replay.options import Pace
from tagstream.replay.pacing import Paced
from tagstream.replay.replayer.encoding import POSTS, Writer
from tagstream.replay.timetable import fitted
from tagstream.transport import headers, marks
from tagstream.transport.marks import Mark
from tagstream.transport.outbox import Outbox
from tagstream.transport.settings import Cluster, Sending
from tagstream.transport.topics import COMPACTED, SMALL_SEGMENTS, Record, Topics

LEAST_KEPT_BYTES = 256 << 20
"""What each partition of an endless replay keeps, at least."""

_KEPT_BYTES = 1 << 30  # by all its partitions together
_QUIET_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReplayPlan:
    """All that the sender needs beside the posts. It goes on from post number `mark.posts`."""

    cluster: Cluster
    topic: str
    pace: Pace
    pack: int
    mark: Mark
    held: list[int]
    """For each partition, the number of the last post that it already holds."""

    side_topic_id: str
    writer: Writer = POSTS

    @property
    def topics(self) -> dict[str, str]:
        """The id of each topic that is written to."""
        return {self.topic: self.mark.topic_id, marks.side_topic(self.topic): self.side_topic_id}

    def remaining(self, source: Source) -> Source:
        """The posts still to be sent, looped and shifted but not yet on a schedule."""
        return _laid_out(_as_begun(source, self.mark), self.pace, self.mark.posts, self.mark.now)


def prepare(
    source: Source,
    cluster: Cluster,
    topic: str,
    pace: Pace,
    sending: Sending,
    skip: int = 0,
    now: float | None = None,
) -> ReplayPlan:
    """Make the topics and announce the replay. A new one takes `skip` and `now` like `paced`."""
    pace, writer = fitted(pace, source), _writer_of(source)
    with Topics(cluster) as topics:
        existed = topics.describe(topic)
        wanted = sending.partitions or 1
        found = topics.ensure(topic, wanted, _retention(pace, wanted))
        if sending.partitions not in (None, found.partitions):
            raise InputError(f"topic {topic} exists with {found.partitions} partition(s)")
        if existed and "compact" in topics.setting(topic, "cleanup.policy"):
            raise InputError(f"topic {topic} is compacted, so it would lose posts")
        if existed and pace.loop and _keeps_everything(topics, topic):
            log.info(f"Topic {topic} keeps every record, so --loop will fill its broker's disk.")
        partitions = range(found.partitions)
        ends = topics.ends(topic, partitions)
        mark, _ = marks.latest(topics, topic)
        mark = mark if mark and mark.topic_id == found.id else None
        if mark and sending.resume:
            mark, held = _resumed(topics, topic, mark, _as_begun(source, mark), pace)
        else:
            if not sending.append and (mark or ends != topics.beginnings(topic, partitions)):
                raise _occupied(topic, mark)
            offsets = list(ends.values())
            mark = Mark(
                version=marks.WITH_ORIGINAL if writer.shape else marks.VERSION,
                original=writer.shape,
                replay=secrets.token_hex(8),
                topic_id=found.id,
                first=skip,
                posts=skip,
                starts=offsets,
                offsets=offsets,
                now=time.time() if now is None else now,
            )
            mark, held = mark.describing(_laid_out(source, pace, 0, mark.now)), [-1] * len(ends)
        side = topics.ensure(marks.side_topic(topic), 1, COMPACTED)
    plan = ReplayPlan(cluster, topic, pace, sending.pack, mark, held, side.id, writer)
    with Outbox(cluster, plan.topics) as outbox:
        marks.publish(outbox, topic, mark)
        outbox.flush()
    return plan


def _writer_of(source: Source) -> Writer:
    return source if isinstance(source, Writer) else POSTS


def _retention(pace: Pace, partitions: int) -> dict[str, str]:
    """A new topic keeps every post, unless there will be no end to them."""
    kept = max(LEAST_KEPT_BYTES, _KEPT_BYTES // partitions)
    limit = {"retention.bytes": str(kept), **SMALL_SEGMENTS} if pace.loop else {}
    return {"retention.ms": "-1", **limit}


def _keeps_everything(topics: Topics, topic: str) -> bool:
    return all(topics.setting(topic, f"retention.{unit}") == "-1" for unit in ("ms", "bytes"))


class _WithoutBodies(Derived):
    @property
    def fingerprint(self) -> str:
        """It has an ending for the bodies only if there are any."""
        return re.sub(r"\+[0-9a-f]{16}\b", "", self.source.fingerprint or "", count=1)

    def batches(self) -> Iterator[Batch]:
        for batch in self.source.batches():
            names = [name for name in batch.columns.schema.names if name != "body"]
            yield Batch(batch.columns.select(names))


def _as_begun(source: Source, mark: Mark) -> Source:
    """A replay that was begun before posts had bodies goes on without them."""
    bare = _WithoutBodies(source)
    return bare if source.fingerprint != mark.fingerprint == bare.fingerprint else source


def _laid_out(source: Source, pace: Pace, skip: int, now: float) -> Source:
    return Paced(source, Pace(loop=pace.loop, shift_to_now=pace.shift_to_now), skip, now)


def _occupied(topic: str, mark: Mark | None) -> InputError:
    if mark is None:
        return InputError(f"topic {topic} already holds records: name another, or give --append")
    if mark.state == "finished":
        return InputError(f"topic {topic} already holds a replay: name another, or give --append")
    return InputError(
        f"topic {topic} already holds an unfinished replay: give --resume to go on with it, "
        "or --append to start another after it"
    )


def _resumed(
    topics: Topics, topic: str, mark: Mark, source: Source, pace: Pace
) -> tuple[Mark, list[int]]:
    """Read what the topic really holds: a killed replayer's last mark is behind its posts."""
    ends = _settled_ends(topics, topic, len(mark.starts))
    tails = [_last_record(topics, topic, mark, p, end) for p, end in enumerate(ends)]
    stamps = [headers.parse(headers.find(tail.headers))[-1] if tail else None for tail in tails]
    held = [-1 if stamp is None else int(stamp["sequence"]) for stamp in stamps]

    given = mark.describing(_laid_out(source, pace, 0, mark.now))
    same = given.fingerprint == mark.fingerprint and given.total in (mark.total, None)
    last = held.index(max(held))
    if same and (stamp := stamps[last]) is not None:
        ours = next(filter(len, _laid_out(source, pace, held[last], mark.now).batches()), None)
        same = ours is not None and ours.roles[0] == stamp["role"]
        if ours and same:  # the record may be a pack, which then ends with that post
            value = _writer_of(source).values(ours[:1])[0].as_py()
            same = (b"\n" + tails[last].value).endswith(b"\n" + value)
    if not same:
        raise InputError(
            f"cannot resume: topic {topic} holds a replay of {mark.name} "
            "with other posts, or with other options"
        )
    posts = max(mark.posts, min(held) + 1)
    log.info(f"Resuming the replay in topic {topic} after {posts:,} posts.")
    state = mark.state if mark.state == "finished" else "running"
    return replace(mark, state=state, posts=posts, offsets=ends), held


def _settled_ends(topics: Topics, topic: str, partitions: int) -> list[int]:
    """The partitions' ends, once a dead replayer's last requests have landed."""
    ends = topics.ends(topic, range(partitions))
    for _ in range(4):
        time.sleep(_QUIET_SECONDS)
        before, ends = ends, topics.ends(topic, range(partitions))
        if ends == before:
            return list(ends.values())
    raise InputError(f"cannot resume: something is still writing to topic {topic}")


def _last_record(topics: Topics, topic: str, mark: Mark, partition: int, end: int) -> Record:
    """The replay's last record in a partition, or None."""
    floor = max(mark.starts[partition], topics.beginnings(topic, [partition])[partition])
    reach = 1
    while end > floor:
        start = max(floor, end - reach)
        for record in reversed(topics.records(topic, partition, start, end)):
            if headers.find(record.headers).startswith(headers.prefix(mark.replay)):
                return record
        end, reach = start, min(reach * 10, 1_000)
    return None
