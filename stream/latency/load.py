"""The traffic of a load test."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.source import Derived, Source
from tagstream.replay import timeline

HIGHEST_RATE = 1e7
LONGEST = 7 * 86_400.0

_READ_AHEAD = 2_000_000  # posts


@dataclass(frozen=True)
class Load:
    """`rate` posts a second, measured for `duration` seconds after a warm-up."""

    rate: float
    duration: float = 10.0
    warm_up: float = 2.0

    def __post_init__(self) -> None:
        if not 0 < self.rate <= HIGHEST_RATE:
            raise InputError(f"--rate must be above 0 and at most {HIGHEST_RATE:,.0f}")
        if not (0 < self.duration <= LONGEST and 0 <= self.warm_up <= LONGEST):
            raise InputError("--duration must be above 0, and it and --warm-up at most 7d")

    @property
    def warm_posts(self) -> int:
        return round(self.rate * self.warm_up)

    @property
    def posts(self) -> int:
        """How many are measured."""
        return math.ceil(round(self.rate * self.duration, 6)) or 1


class Laps(Derived):
    """Exactly `posts` posts: the source's first, and then its own again with time moving on.

    If it can, it reads them beforehand, so that reading makes no post late.
    """

    def __init__(self, source: Source, posts: int) -> None:
        if source.total == 0:
            raise InputError(f"{source.name} holds no posts")
        super().__init__(source)
        self._posts = self.total = posts
        self._read: list[Batch] | None = None
        if source.total is not None and min(source.total, posts) <= _READ_AHEAD:
            self._read = list(_first(source.batches(), posts))

    def batches(self) -> Iterator[Batch]:
        lap = self.source if self._read is None else _Read(self._read)
        return _first(timeline.looped(lap, 0, None), self._posts)


class _Read(Source):
    def __init__(self, batches: list[Batch]) -> None:
        self._batches = batches

    def batches(self) -> Iterator[Batch]:
        return iter(self._batches)


def _first(batches: Iterable[Batch], posts: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch[:posts]
        if (posts := posts - len(batch)) <= 0:
            return
