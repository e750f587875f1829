"""A second topic, of what a live system suggested, read as far as the posts need it."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tagstream.posts import role
from tagstream.posts.batch import Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.errors import InputError
from tagstream.posts.identity.joining import SuggestionJoin
from tagstream.transport.consuming.feed import Feed, Parsed
from tagstream.transport.consuming.place import POSITION_VERSION, locate
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.consuming.suggestion_records import SuggestionDecoder
from tagstream.transport.topics import Topics

_WITNESSES = 8


class Suggestions:
    """Gives posts their `suggested`. What each gets does not depend on the order of fetching.

    A suggestion's *turn* is a time that its partition had surely reached by then. Those whose turn
    is at most `lateness` after a post's tags are read, and enter the join, before that post does.
    """

    def __init__(
        self, topics: Topics, consuming: Consuming, decoder: Decoder, position: Mapping[str, Any]
    ) -> None:
        saved = position.get("suggestions") or {}
        options = [consuming.suggestions_topic, consuming.join_within]
        if position and saved.get("options") != options:
            raise InputError("cannot go on with another --suggestions-topic or --join-within")
        self._cluster, self._consuming, self._options = topics.cluster, consuming, options
        self._topic = str(consuming.suggestions_topic)
        start = time.time() if consuming.start == "end" else consuming.start
        start = start if isinstance(start, str) else max(start - consuming.join_within, 0)
        reading = replace(consuming, start=start, stop_at_end=True, follow=False)
        place = locate(topics, self._topic, reading, None, saved.get("place", {}))
        assert place
        self._place = place
        self._decoder = SuggestionDecoder(decoder, saved.get("are_dated"))
        self._join = SuggestionJoin(consuming.join_within, saved.get("join", {}))
        self._read: list[list[Any]] = [*map(list, saved.get("read", ()))]
        """A heap by turn, partition and number, with each one's id, time of making and tags."""
        self._count: int = saved.get("count", 0)
        self._last_times = defaultdict[int, list[float]](list, saved.get("last_times", ()))
        self._turns = defaultdict[int, float](lambda: -math.inf, saved.get("turns", ()))
        self._rejects: list[Reject] = []
        self._left_over = 0

    def __enter__(self) -> Self:
        stops = self._place.ends if self._consuming.stop_at_end else None
        self._feed = Feed(self._cluster, self._topic, self._place, stops, self._decoder.parse)
        self._feed.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._feed.__exit__()

    @property
    def counts(self) -> dict[str, int]:
        return {
            "unmatched_posts": self._join.unmatched_posts,
            "unmatched_suggestions": self._join.given_up + self._left_over,
        }

    def caveats(self, posts: int) -> tuple[str, ...]:
        lacking, unused = self.counts.values()
        said = []
        if lacking:
            said.append(
                f"{lacking:,} of {posts:,} posts ({lacking / posts:.1%}) had no suggestion from "
                "before their tags were given. `logged` scores 0 on them, so its figures are those "
                "of what users were offered, and understate the live model where it did answer."
            )
        if unused:
            said.append(
                f"The suggestions for {unused:,} id(s) had no post in time, and are in no figure."
            )
        return tuple(said)

    def join(self, posts: Batch, are_last: bool) -> Batch:
        if len(posts):
            posts = posts.replace(suggested=self._suggested(posts))
        if are_last:
            while self._fetch(self._read_until()):
                self._enter(math.nextafter(self._read_until(), -math.inf))
            self._enter(math.inf)
            self._left_over = self._join.untaken
        return posts

    def take_rejects(self) -> list[Reject]:
        rejects, self._rejects = self._rejects, []
        return rejects

    def save(self) -> dict[str, Any]:
        place = self._place
        found = {"version": POSITION_VERSION, "topic": self._topic, "topic_id": place.found.id}
        offsets = [*map(list, place.offsets.items())]
        return {
            "options": self._options,
            "place": found | {"replay": None, "partitions": None, "offsets": offsets},
            "are_dated": self._decoder.are_dated,
            "join": self._join.save(),
            "read": [*self._read],
            "count": self._count,
            "last_times": [*map(list, self._last_times.items())],
            "turns": [*map(list, self._turns.items())],
        }

    def _suggested(self, posts: Batch) -> list[list[str]]:
        if "id" not in posts.columns.schema.names:
            raise InputError("--suggestions-topic needs each post's id: name it with --id-field")
        if not self._consuming.stop_at_end:
            self._feed.add_new_partitions()
            self._feed.look_for_ends()
        while self._decoder.are_dated is None and self._fetch(math.inf):
            pass
        times, given = posts.times, posts.numbers("reached")
        if not self._decoder.are_dated:  # so both go by their records' timestamps
            times, given = posts.numbers("sent"), posts.numbers("sent") + (given - times)
        is_ahead = posts.roles & role.LATE > 0  # such a post's time must move nothing
        given = np.where(is_ahead, np.minimum(given, posts.numbers("sent")), given)
        suggested, lateness, read_until = [], self._consuming.lateness, -math.inf
        columns = posts.columns["id"].to_pylist(), times.tolist(), given.tolist(), is_ahead.tolist()
        for post, now, tagged, ahead in zip(*columns, strict=True):
            if not ahead:
                while read_until <= tagged + lateness:
                    self._fetch(tagged + lateness)
                    read_until = self._read_until()
                self._enter(tagged + lateness)
                self._join.expire(now - lateness)
            suggested.append(self._join.take(post, tagged))
        return suggested

    def _read_until(self) -> float:
        """No suggestion that is unread has an earlier turn."""
        turns = (self._turns[p] for p in self._place.offsets if not self._feed.at_end(p))
        return min(turns, default=math.inf)

    def _fetch(self, until: float) -> bool:
        """Read on in the partitions that may hold turns up to this time. Whether there were any."""
        feed = self._feed
        behind = {p for p in feed.offsets if not feed.at_end(p) and self._turns[p] <= until}
        if behind:
            feed.pause(feed.offsets.keys() - behind)
            for parsed in feed.poll()[0]:
                self._add(parsed)
        return bool(behind)

    def _add(self, parsed: Parsed) -> None:
        """A turn is the least of the last few times, so that no stray time moves it."""
        self._rejects += parsed.rejects
        partition, found, made = parsed.partition, parsed.posts.columns, parsed.keys.tolist()
        if not made:
            return
        earlier = self._last_times[partition] or [-math.inf] * (_WITNESSES - 1)
        windows = np.lib.stride_tricks.sliding_window_view(earlier + made, _WITNESSES)
        turns = np.maximum(np.maximum.accumulate(windows.min(axis=1)), self._turns[partition])
        self._last_times[partition] = (earlier + made)[1 - _WITNESSES :]
        self._turns[partition] = float(turns[-1])
        columns = turns.tolist(), found["id"].to_pylist(), made, found["suggested"].to_pylist()
        for turn, *suggestion in zip(*columns, strict=True):
            self._count += 1
            heapq.heappush(self._read, [turn, partition, self._count, *suggestion])

    def _enter(self, until: float) -> None:
        while self._read and self._read[0][0] <= until:
            self._join.add(*heapq.heappop(self._read)[3:])
