"""A Kafka topic as a source of posts: one of our replays, or anyone's traffic."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.names import NONE
from tagstream.posts.identity.versions import caveats_of
from tagstream.posts.source import Source
from tagstream.transport import marks
from tagstream.transport.consuming.by_sequence import BySequence
from tagstream.transport.consuming.by_time import ByTime
from tagstream.transport.consuming.earlier import recall_earlier
from tagstream.transport.consuming.feed import Feed
from tagstream.transport.consuming.merge import Merge
from tagstream.transport.consuming.place import POSITION_VERSION, Place, locate
from tagstream.transport.consuming.rejects import Reject, RejectCounts
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.consuming.suggestions import Suggestions
from tagstream.transport.output import DeadLetters
from tagstream.transport.records import Records
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Presence, Topics

_LISTED_PARTITIONS = 8  # in a fingerprint; of more, the offsets are summed
_LOOK_SECONDS = 0.15
_SILENT_SECONDS = 30.0

log = logging.getLogger(__name__)


class _Given(NamedTuple):
    """How far the stream had come with its last batch, in one piece for other threads to read."""

    offsets: dict[int, int]
    held: int
    """Posts before those offsets that are not given out yet."""

    posts: int | None
    """The number of the next post, if all of a replay is read."""


class Topic(Source):
    """The posts of a topic, in order. It joins no group, and commits and creates nothing.

    `decoder` reads other people's records. `partitions` limits reading to some partitions.
    `position` goes on from what `position()` once returned. Iterating a second time goes on too.
    Where several readers share a topic, `claims` is asked once for each unusable record, with its
    partition, whether this reader is to report it. On a replay the decoder's field options are
    refused, unless they are `fields_used_elsewhere`, as for the file of a warm start.
    """

    consumed = 0
    """Posts given out so far."""

    partition_count = 0

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        consuming: Consuming | None = None,
        decoder: Decoder | None = None,
        partitions: Sequence[int] | None = None,
        position: Mapping[str, Any] | None = None,
        claims: Callable[[int], bool] | None = None,
        fields_used_elsewhere: bool = False,
    ) -> None:
        self.cluster, self.topic, self.name = cluster, topic, f"topic {topic}"
        self._consuming = consuming = consuming or Consuming()
        consuming.refuse_two_uses(topic)
        self._decoder = self._given_decoder = decoder = decoder or Decoder()
        if consuming.suggestions_topic:  # of which --suggested-field then speaks
            self._decoder = Decoder(replace(decoder.fields, suggested_field=NONE), decoder.codec)
        self._partitions, self.settle = partitions, decoder.fields.settle
        self._suggestions: Suggestions | None = None
        self._place: Place | None = None
        self._merge: Merge
        self._dead_letters: DeadLetters | None = None
        self._claims = claims or (lambda partition: True)
        self._fields_used_elsewhere = fields_used_elsewhere
        self._rejects = RejectCounts({})
        self._feed: Feed | None = None
        self._given = _Given({}, 0, None)
        self._between_batches = True
        with Topics(cluster) as topics:
            self._locate(topics, position or {})

    @property
    def fingerprint(self) -> str | None:
        """A replay's own. Of another topic, its id and the offsets that have been read so far."""
        if (place := self._place) is None:
            return None
        if place.mark:
            return place.mark.fingerprint
        spans = [(place.starts.get(p, 0), offset) for p, offset in self._given.offsets.items()]
        if len(spans) > _LISTED_PARTITIONS:
            spans = [(sum(start for start, _ in spans), sum(end for _, end in spans))]
        return f"{place.found.id}:" + ",".join(f"{start}..{end}" for start, end in spans)

    @property
    def lag(self) -> int:  # type: ignore[override]
        """Posts in the topic that are not given out yet. Another's record counts as one post.

        Any thread may read it. It follows the broker, whether or not batches are being taken.
        """
        place, feed, given = self._place, self._feed, self._given
        if place is None:
            return 0
        sightings = [place.ends, feed.ends, feed.watch.ends] if feed else [place.ends]
        ends = {p: max(seen.get(p, 0) for seen in sightings) for p in given.offsets}
        lag = given.held + sum(max(0, ends[p] - offset) for p, offset in given.offsets.items())
        if place.mark and given.posts is not None:  # a record may hold many
            marked = max(place.mark.posts, feed.watch.marked_posts if feed else 0)
            return max(lag, marked - given.posts)
        return lag

    @property
    def tombstones(self) -> int:
        """Records without a value, where posts have no ids. They count as `rejected` too."""
        return self._rejects.tombstones

    @property
    def counts_by_partition(self) -> Mapping[int, Mapping[str, int]]:
        """The parts of `counts`, by where the records were."""
        if self._place and isinstance(self._merge, ByTime):
            return self._merge.versions.counts
        return {}

    @property
    def rejected_by_replayer(self) -> int:
        """Rows of a replay's file that were never sent. They count as `rejected` too."""
        return self._place.mark.rejected if self._place and self._place.mark else 0

    def flush(self) -> None:
        """Return when the dead letters so far have been acknowledged."""
        if self._dead_letters:
            self._dead_letters.flush()

    def position(self) -> dict[str, Any]:
        """Where the last batch ended, as plain JSON values. Posts read ahead are in it too."""
        place = self._place
        if place is None:
            return {}
        if not self._between_batches:
            raise TagstreamError(f"reading topic {self.topic} broke off in the middle of a batch")
        self.flush()
        return {
            "version": POSITION_VERSION,
            "topic": self.topic,
            "topic_id": place.found.id,
            "replay": place.replay,
            "now": place.mark.now if place.mark else None,
            "partitions": None if self._partitions is None else sorted(set(self._partitions)),
            "starts": [list(entry) for entry in place.starts.items()],
            "offsets": [list(entry) for entry in place.offsets.items()],
            "consumed": self.consumed,
            **self._rejects.save(),
            "unread_until": place.unread_until,
            "merge": self._merge.save(),
            "suggestions": self._suggestions and self._suggestions.save(),
        }

    def batches(self) -> Generator[Batch, None, None]:
        place = yield from self._wait_for_topic()
        consuming, merge = self._consuming, self._merge
        stops = place.ends if consuming.stop_at_end else None
        if isinstance(merge, ByTime) and self._decoder.fields.names_an_id:
            recall_earlier(self.cluster, self.topic, place, merge)
        with ExitStack() as stack:
            stack.callback(setattr, self, "_dead_letters", None)
            if name := consuming.dead_letter_topic:
                self._dead_letters = stack.enter_context(DeadLetters(self.cluster, name))
            self._feed = feed = stack.enter_context(
                Feed(self.cluster, self.topic, place, stops, merge.parse)
            )
            suggestions = self._suggestions and stack.enter_context(self._suggestions)
            self._connected()
            active_at = time.monotonic()
            while True:
                self._between_batches = False
                parsed, new_marks = feed.poll()
                if new_marks:
                    self._take_marks(place, new_marks)
                for some in parsed:
                    if len(some.posts):
                        merge.add(some)
                    if some.rejects:
                        self._reject(some.rejects)
                batch = merge.release(feed)
                self.consumed += len(batch)
                ended = self._has_ended(place, feed)
                if ended and place.mark and place.mark.state == "interrupted":
                    with Topics(self.cluster) as topics:  # for that may be why
                        topics.require(Presence(self.topic, place.found.id))
                if ended and not place.mark:
                    self._decoder.finish()
                if suggestions:
                    batch = suggestions.join(batch, ended)
                    self._reject(suggestions.take_rejects())
                self._describe(place, ended)
                self._between_batches = True
                yield batch
                if ended:
                    return
                if not place.mark and self._partitions is None and not stops:
                    feed.add_new_partitions()
                feed.pause(merge.ahead(feed))
                if parsed:
                    active_at = time.monotonic()
                elif place.mark and time.monotonic() > active_at + _SILENT_SECONDS:
                    log.info(f"The replay in topic {self.topic} is silent, but has not ended.")
                    active_at = float("inf")

    def _connected(self) -> None:
        """Called when records can be read without delay."""

    def _wait_for_topic(self) -> Generator[Batch, None, Place]:
        if self._place is None:
            if self._consuming.start == "end":  # it has ended nowhere yet: all to come is new
                self._consuming = replace(self._consuming, start="beginning")
            with Topics(self.cluster) as topics:
                missing = "" if topics.describe(self.topic) else ", which does not exist yet"
                log.info(f"Waiting for posts in topic {self.topic}{missing}.")
                while not self._locate(topics, {}):
                    yield EMPTY
                    time.sleep(_LOOK_SECONDS)
        assert self._place
        return self._place

    def _locate(self, topics: Topics, position: Mapping[str, Any]) -> bool:
        consuming = self._consuming
        self._place = place = locate(topics, self.topic, consuming, self._partitions, position)
        if place is None:
            return False
        saved = position.get("merge", {})
        if place.mark:
            if not (position or self._fields_used_elsewhere):
                self._refuse_fields()
            everywhere = len(place.offsets) == len(place.mark.starts)
            whole = everywhere and consuming.start == "beginning"
            self._merge = BySequence(self.topic, place.mark, whole, saved)
            if any(place.mark.starts):
                log.info(f"Topic {self.topic} holds earlier records; reading its latest replay.")
        else:
            if place.original:
                self._read_as_sent(place.original)
            if position.get("consumed"):
                self._decoder.resume()
            self._merge = ByTime(self._decoder, consuming.lateness, saved, place.unread_until)
            self._merge.may_run_ahead = bool(place.original)
            if consuming.suggestions_topic or position.get("suggestions"):
                self._suggestions = Suggestions(topics, consuming, self._given_decoder, position)
            allowance = format_duration(consuming.lateness)
            log.info(f"Ordering topic {self.topic} by time; posts may be {allowance} out of order.")
        self.consumed, self._rejects = position.get("consumed", 0), RejectCounts(position)
        self.partition_count = place.found.partitions
        self._describe(place, False)
        return True

    def _read_as_sent(self, mark: marks.Mark) -> None:
        """Take the field options with which a file's own rows were replayed, unless given anew."""
        assert mark.original
        if why := mark.original.obstacle:
            raise InputError(
                f"topic {self.topic} cannot be evaluated: {why}. Replay it without --original"
            )
        fields = Fields.of(**mark.original.fields | self._decoder.fields.given())
        self._decoder, self.synthetic = Decoder(fields, self._decoder.codec), mark.synthetic

    def _refuse_fields(self) -> None:
        if self._decoder.codec.option:
            raise InputError(f"{self._decoder.codec.option} is not for a replay, which is JSON")
        fields = self._decoder.fields
        if fields.suggested_field == "suggested":  # which is where a replay has them
            fields = replace(fields, suggested_field=None)
        fields.refuse(f"is not for topic {self.topic}: a replay's fields are known")

    def _take_marks(self, place: Place, records: Records) -> None:
        assert place.mark and isinstance(self._merge, BySequence)
        for value, offset in zip(records.values(), records.offsets.tolist(), strict=True):
            mark = marks.parse(value.as_py(), records.topic, offset)
            if mark.replay != place.mark.replay:  # another replay was appended, so ours is over
                finished = place.mark.state == "finished"
                mark = replace(place.mark, state="finished" if finished else "interrupted")
            place.mark = self._merge.mark = mark
            place.marks_from = offset + 1

    def _has_ended(self, place: Place, feed: Feed) -> bool:
        if all(map(feed.stopped, place.offsets)):
            return True
        mark = place.mark
        if not mark or mark.state == "running":
            return False
        if mark.state == "interrupted" and self._consuming.follow:
            return False
        return all(offset >= mark.offsets[p] for p, offset in place.offsets.items())

    def _reject(self, rejects: list[Reject]) -> None:
        claimed = [reject for reject in rejects if self._claims(reject.record.partition)]
        for reject in claimed:
            self._rejects.add(reject)
        if self._dead_letters:
            self._dead_letters.add(claimed)

    def _describe(self, place: Place, ended: bool) -> None:
        merge, self.rejected = self._merge, self._rejects.total + self.rejected_by_replayer
        unsent = Counter({"the replayer skipped it": self.rejected_by_replayer})
        self.causes = dict(self._rejects.causes + unsent)
        posts = merge.next if isinstance(merge, BySequence) and merge.whole else None
        self._given = _Given(dict(place.offsets), merge.held, posts)
        if self._feed:
            self.partition_count = self._feed.watch.partitions
        self.caveats = self._rejects.caveats(self.consumed + merge.held)
        if isinstance(merge, ByTime):
            counts = merge.versions.totals
            self.caveats += (*merge.caveats, *caveats_of(counts, self.settle))
            if self._suggestions:
                counts |= self._suggestions.counts
                self.caveats += self._suggestions.caveats(self.consumed)
            self.counts = counts
        if place.original:
            self.caveats += place.original.caveats
        if isinstance(merge, BySequence):
            mark = merge.mark
            self.name, self.synthetic, self.caveats = mark.name, mark.synthetic, mark.caveats
            self.holds_out = mark.holds_out
            if merge.whole:
                self.total = mark.total
            if ended and (mark.state != "finished" or merge.next < mark.posts):
                how = "was interrupted" if mark.state == "interrupted" else "had not finished"
                self.caveats += (f"The replay {how} after {merge.next:,} posts.",)
                log.info(self.caveats[-1])
