"""Which posts are scored and which are learned, where that depends on the whole of the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.role import LEARN, SCORE
from tagstream.posts.source import Source

PROTOCOLS = ("online", "last-post")

SEES_THE_FUTURE = (
    "Under last-post, models have learned other users' later posts, as no live system could."
)


@dataclass(frozen=True)
class Protocol:
    protocol: str = "online"
    """`online` scores and learns every post. `last-post` holds out each user's last post."""

    min_posts: int = 1
    """Score only users with this many posts in all."""

    score_last: float | str | None = None
    """Score only the posts in this span at the end of the data, in seconds or like `30d`."""

    sample: int | None = None
    """Score only this many of the posts that are left, chosen by `seed`."""

    seed: int = 0

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise InputError(f"protocol must be online or last-post, not {self.protocol!r}")
        if self.min_posts < 1 or (self.sample is not None and self.sample < 1):
            raise InputError("min_posts and sample must be at least 1")
        if self.score_last is not None and not parse_duration(self.score_last):
            raise InputError("score_last must be longer than 0")

    @property
    def scores_everything(self) -> bool:
        return self == Protocol(seed=self.seed)

    def apply(self, source: Source) -> Source:
        """The same posts with their roles. The source is read once more to choose them."""
        return source if self.scores_everything else _Cast(source, self)

    def to_dict(self) -> dict[str, Any]:
        default = vars(Protocol())
        return {k: v for k, v in vars(self).items() if k == "protocol" or v != default[k]}

    def roles(self, users: NDArray[np.int32], times: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Each post's role, given the number of its user and its time."""
        learned = np.ones(len(users), bool)
        scored = np.bincount(users)[users] >= self.min_posts
        if self.protocol == "last-post":
            last = np.zeros(users.max(initial=-1) + 1, np.int64)
            np.maximum.at(last, users, np.arange(len(users)))
            learned[last] = False
            scored &= ~learned
        if self.score_last is not None:
            scored &= times > times.max(initial=-np.inf) - parse_duration(self.score_last)
        if self.sample is not None:
            shuffled = np.random.default_rng(self.seed).permutation(scored.nonzero()[0])
            scored[shuffled[self.sample :]] = False
        return np.array(scored * SCORE | learned * LEARN, np.uint8)


class _Cast(Source):
    """A source whose posts have roles. Those that are held out come last."""

    def __init__(self, source: Source, protocol: Protocol) -> None:
        if source.total is None:
            raise InputError(
                "last-post, --min-posts, --score-last and --sample need the end of the data, "
                "so they belong to the replayer"
            )
        self.source, self.protocol = source, protocol
        self.name, self.total, self.rejected = source.name, source.total, source.rejected
        self.synthetic = source.synthetic
        self.caveats = source.caveats + (SEES_THE_FUTURE,) * (protocol.protocol == "last-post")

    @property
    def fingerprint(self) -> str:
        return f"{getattr(self.source, 'fingerprint', self.name)} {self.protocol.to_dict()}"

    def batches(self) -> Iterator[Batch]:
        roles, start, held_out = self._roles(), 0, []
        for batch in self.source.batches():
            cast = batch.replace(role=roles[start : start + len(batch)])
            start += len(batch)
            learned = cast.roles & LEARN > 0
            if not learned.all():
                held_out.append(cast[~learned])
                cast = cast[learned]
            yield cast
        yield from held_out

    def _roles(self) -> NDArray[np.uint8]:
        users, times = [], [np.empty(0)]
        for batch in self.source.batches():
            users.append(batch.columns.column("user"))
            times.append(batch.times)
        numbered = pa.chunked_array(users, pa.string()).dictionary_encode().chunks
        numbers = np.concatenate([np.empty(0, np.int32), *(chunk.indices for chunk in numbered)])
        return self.protocol.roles(numbers, np.concatenate(times))
