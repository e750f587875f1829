"""What every supplier of posts has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

from tagstream.posts.batch import BATCH_SIZE, Batch, batched
from tagstream.posts.post import Post

SYNTHETIC_USER = "synthetic-"
"""Generated users' names start with this, so that the label survives any file or topic."""


class Source(ABC):
    """A stream of posts: a file, the generator, a replay or a topic.

    Iterating gives single posts; `batches` is the fast way through.
    """

    name: str = "posts"
    """What to call the data in a report."""

    total: int | None = None
    """How many posts there will be, if that is known."""

    rejected: int = 0
    """How many rows or records could not be used so far."""

    causes: Mapping[str, int] = MappingProxyType({})
    """Those of `rejected` whose cause is known, by cause."""

    counts: Mapping[str, int] = MappingProxyType({})
    """Records that were understood but are no new post, by kind, such as `duplicates`."""

    settle: float | None = None
    """How long after each post its tags were taken, so that they must be withheld as long."""

    synthetic: bool = False
    """Whether the posts were generated. Output must then say so."""

    caveats: tuple[str, ...] = ()
    """Sentences that must accompany any figure from this stream, such as a known leak."""

    holds_out: bool = False
    """Whether some posts are held out, to be asked about after the end of the stream."""

    inputs: Sequence[os.stat_result] = ()
    """The files that it was read from, which no output may replace."""

    lag: int | None = None
    """Posts that a broker holds and that were not given out yet. Any thread may read it."""

    @cached_property
    def fingerprint(self) -> str | None:
        """Equal for sources that give equal posts, or `None` if that cannot be told."""
        return None

    def position(self) -> dict[str, Any] | None:
        """Where the last batch ended, as JSON values. `None` unless it can be opened there."""
        return None

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The posts in stream order. A live source yields an empty batch when it idles."""

    def __iter__(self) -> Iterator[Post]:
        for batch in self.batches():
            yield from batch


class Derived(Source):
    """A source made from another, which says of itself what that one does."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.name, self.total, self.rejected = source.name, source.total, source.rejected
        self.synthetic, self.caveats = source.synthetic, source.caveats
        self.holds_out, self.inputs = source.holds_out, source.inputs
        self.causes, self.counts, self.settle = source.causes, source.counts, source.settle

    @property
    def fingerprint(self) -> str | None:
        return self.source.fingerprint


class Arrivals(Source):
    """Posts in the order given, whatever their times, in batches of `size`."""

    def __init__(self, posts: Sequence[Post], size: int = BATCH_SIZE) -> None:
        self.posts, self.size, self.total = posts, size, len(posts)

    def batches(self) -> Iterator[Batch]:
        return batched(self.posts, self.size)
