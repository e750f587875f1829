"""Synthetic posts with the traits of real ones, from a seed, at any size.

Users arrive for sessions on one of a few topics, and their topics change over the months. A post's
tags come from its session, its resource, its user's habits and everyone's. Whatever belongs to a
user, session or resource is a hash of its number, so memory does not grow with the stream.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts.batch import SCHEMA, Batch
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.source import SYNTHETIC_USER, Source

START = 1_577_836_800  # 2020-01-01
MOST_TAGS = 6
TOPIC_TAGS = 60
FILLER_WORDS = 5_000
MEAN_SESSION = 3.4  # posts
INTEREST_DAYS = 240

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_LIMITS = {"posts": 10**12, "users": 10**9, "tags": 10**7, "resources": 10**9, "words": 1_000}

Ints = NDArray[np.int64]


@dataclass
class Synthetic(Source):
    """A seeded stream. Sizes that are left out follow from the number of posts."""

    posts: int = 100_000
    seed: int = 0
    users: int | None = None
    tags: int | None = None
    resources: int | None = None
    """How many resources are shared between users."""
    shared: float = 0.4
    """The share of posts that are on one of those. The others each have their own."""
    words: int = 7
    """The length of a title."""
    days: float = 1_000
    """About how long the stream lasts."""
    resolution: float = 1
    """Times are multiples of this many seconds. A day gives long ties."""

    def __post_init__(self) -> None:
        for size, limit in _LIMITS.items():
            value = getattr(self, size)
            if value is not None and not (size != "words") <= value <= limit:
                raise InputError(f"{size} must be from 1 to {limit:,}, not {value:,}")
        if not (0 <= self.shared <= 1 and 0 < self.days <= 10**6 and self.resolution > 0):
            raise InputError("shared must be from 0 to 1, and days and resolution above 0")
        self.name, self.total, self.synthetic = "synthetic posts", self.posts, True
        self._users = self.users or max(self.posts // 80, 20)
        self._tags = self.tags or min(max(self.posts // 20, 200), 1_000_000)
        self._topics = max(self._tags // 25, 1)
        self._resources = self.resources or max(self.posts // 10, 50)

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def batches(self) -> Iterator[Batch]:
        random = np.random.default_rng(self.seed)
        sessions = min(self.posts, 4_096)
        mean_gap = self.days * DAY * MEAN_SESSION / self.posts
        now, first_session, left = float(START), 0, self.posts
        waiting = np.empty((0, 3))  # time, user and session of the posts that are not yet due
        while left:
            starts = now + random.exponential(mean_gap, sessions).cumsum()
            numbers = np.arange(first_session, first_session + sessions)
            now, first_session = starts[-1], first_session + sessions
            waiting = np.concatenate([waiting, self._sessions(random, starts, numbers)])
            is_due = waiting[:, 0] < now // self.resolution * self.resolution
            due, waiting = waiting[is_due], waiting[~is_due]
            if len(due):
                batch = self._posts(random, due[:, 0], *due[:, 1:].T.astype(np.int64))[:left]
                left -= len(batch)
                yield batch

    def _sessions(
        self, random: np.random.Generator, starts: NDArray[np.float64], numbers: Ints
    ) -> NDArray[np.float64]:
        users = _heavy(random.random(len(starts)), self._users, 5)
        lengths = np.minimum(1 + 4 * random.pareto(2.4, len(starts)), 300).astype(int)
        elapsed = np.minimum(random.lognormal(4.5, 1.5, lengths.sum()), DAY).cumsum()
        elapsed -= np.repeat(elapsed[lengths.cumsum() - lengths], lengths)
        times = (np.repeat(starts, lengths) + elapsed) // self.resolution * self.resolution
        return np.column_stack([times, np.repeat(users, lengths), np.repeat(numbers, lengths)])

    def _posts(
        self, random: np.random.Generator, times: NDArray[np.float64], user: Ints, session: Ints
    ) -> Batch:
        count = len(times)
        interest = _heavy(self._trait(1, session), 4, 1)
        era = ((times - START) / (INTEREST_DAYS * DAY) + self._trait(2, user, interest)).astype(int)
        topic = _heavy(self._trait(3, user, interest, era), self._topics, 3)

        pool = _heavy(random.random(count), -(-self._resources // self._topics), 3)
        resource = np.where(
            random.random(count) < self.shared,
            (pool * self._topics + topic) % self._resources,
            self._resources + random.integers(10**12, size=count),
        )

        shape = (count, MOST_TAGS)
        pick = _heavy(random.random(shape), 5, 1)
        about = self._topic_tag(topic, self._trait(4, resource[:, None], pick))
        origins = [
            self._topic_tag(topic, self._trait(5, session[:, None], pick % 3)),
            about,
            self._topic_tag(topic, self._trait(6, user[:, None], topic[:, None], pick)),
            _heavy(self._trait(7, user[:, None], pick), self._tags, 10),
            _heavy(random.random(shape), self._tags, 10),
        ]
        tags = np.choose(random.choice(5, shape, p=[0.3, 0.3, 0.2, 0.12, 0.08]), origins)
        wanted = random.geometric(0.35, count)[:, None] > np.arange(MOST_TAGS)
        tag_lists = self._lists(np.where(wanted, tags, tags[:, :1]))

        columns = {
            "user": _labelled(SYNTHETIC_USER, user),
            "resource": _labelled("r", resource),
            "time": times,
            "tags": tag_lists,
            "text": self._titles(resource, topic),
            "topics": pa.MapArray.from_arrays(np.zeros(count + 1, np.int32), *_NO_TOPICS),
        }
        keys = {name: columns[name] for name in ("time", "user", "resource")}
        keys |= {"tags": pc.binary_join(tag_lists, " "), "text": columns["text"]}
        order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])
        return Batch(pa.record_batch(columns, schema=SCHEMA).take(order))

    def _titles(self, resource: Ints, topic: Ints) -> Any:
        """Words that are the resource's tags, that go with its topic, or that say nothing."""
        place = np.arange(self.words)
        kind, draw = (self._trait(salt, resource[:, None], place) for salt in (8, 9))
        own_tag = self._topic_tag(topic, self._trait(4, resource[:, None], place % 5))
        jargon = self._tags + (topic[:, None] * 37 + _heavy(draw, 30, 2)) % FILLER_WORDS
        filler = self._tags + _heavy(draw, FILLER_WORDS, 2)
        words = np.select([kind < 0.15, kind < 0.45], [own_tag, jargon], filler)
        ends = np.arange(len(resource) + 1, dtype=np.int32) * self.words
        return pc.binary_join(pa.ListArray.from_arrays(ends, self._words.take(words.ravel())), " ")

    def _topic_tag(self, topic: Ints, uniform: NDArray[np.float64]) -> Ints:
        draw = self._trait(10, topic[:, None], _heavy(uniform, TOPIC_TAGS, 2))
        return _heavy(draw, self._tags, 200)

    def _lists(self, tags: Ints) -> Any:
        """Each row's distinct tags, in the order of their text."""
        ranks = np.sort(self._alphabetical[1][tags], axis=1)
        distinct = np.diff(ranks, axis=1, prepend=-1) > 0
        ends = np.append(0, distinct.sum(axis=1).cumsum()).astype(np.int32)
        return pa.ListArray.from_arrays(ends, self._alphabetical[0].take(ranks[distinct]))

    @cached_property
    def _words(self) -> Any:
        """Distinct made-up words: the tags, and then the fillers."""
        base, syllables = len(_SYLLABLES), pa.array([*_SYLLABLES, ""])
        numbers = np.arange(self._tags + FILLER_WORDS) + base
        digits = [numbers // base**place for place in range(5)]
        spelled = [np.where(digit > 0, (digit * 29 + numbers) % base, base) for digit in digits[1:]]
        parts = map(syllables.take, [numbers % base, *spelled])
        return pc.binary_join_element_wise(*parts, "")

    @cached_property
    def _alphabetical(self) -> tuple[Any, Ints]:
        """The words in order, and each word's place among them."""
        order = pc.sort_indices(self._words)
        return self._words.take(order), np.argsort(order)

    def _trait(self, salt: int, *numbers: Ints) -> NDArray[np.float64]:
        """A number in [0, 1) that always comes out the same for the same arguments."""
        state = np.array([self.seed * 64 + salt], np.uint64)
        for number in numbers:
            state = state * np.uint64(0x9E3779B97F4A7C15) + number.astype(np.uint64)
            for _ in range(2):
                state = (state ^ state >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
        return (state >> np.uint64(11)) / 2.0**53


def _heavy(uniform: NDArray[np.float64], count: int, flatness: float) -> Ints:
    """Ranks below `count` whose chance falls as 1 / (rank + flatness)."""
    ranks = flatness * (1 + count / flatness) ** uniform - flatness
    return np.minimum(ranks.astype(np.int64), count - 1)


def _labelled(prefix: str, numbers: Ints) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


_NO_TOPICS = (pa.array([], pa.string()), pa.array([], pa.float64()))
