"""Which posts are scored and which are learned, where that depends on the whole of the data."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.posts.role import LEARN, SCORE, SEES_THE_FUTURE
from tagstream.posts.source import Derived, Source
from tagstream.replay.options import Protocol, percentage


def with_roles(source: Source, protocol: Protocol) -> Source:
    """The same posts, each with its role. The source is read once more to choose them."""
    return source if protocol.scores_everything else _WithRoles(source, protocol)


def roles_of(
    protocol: Protocol, users: NDArray[np.int32], times: NDArray[np.float64]
) -> NDArray[np.uint8]:
    """Each post's role, given the number of its user and its time."""
    learned = np.ones(len(users), bool)
    scored = np.bincount(users)[users] >= protocol.min_posts
    if protocol.protocol == "last-post":
        last = np.zeros(users.max(initial=-1) + 1, np.int64)
        np.maximum.at(last, users, np.arange(len(users)))
        learned[last] = False
        scored &= ~learned
    if protocol.score_last is not None:
        scored &= in_last(protocol.score_last, times)
    if protocol.sample is not None:
        shuffled = np.random.default_rng(protocol.seed).permutation(scored.nonzero()[0])
        scored[shuffled[protocol.sample :]] = False
    return np.array(scored * SCORE | learned * LEARN, np.uint8)


def in_last(period: float | str, times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which times are in the last seconds, or in the last share such as `20%`. No tie is cut."""
    if not (share := percentage(period)):
        return np.asarray(times > times.max(initial=-np.inf) - float(period))
    distinct, starts = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        return np.ones(len(times), bool)
    return np.asarray(times >= distinct[1 + np.abs(starts[1:] - len(times) * (1 - share)).argmin()])


class _WithRoles(Derived):
    """Posts that are held out come last."""

    def __init__(self, source: Source, protocol: Protocol) -> None:
        if source.total is None:
            protocol.refuse("needs the end of the data, so it belongs to the replayer")
        super().__init__(source)
        self.protocol, self.holds_out = protocol, protocol.protocol == "last-post"
        self.caveats += (SEES_THE_FUTURE,) * self.holds_out

    @property
    def fingerprint(self) -> str:
        return f"{self.source.fingerprint or self.name} {self.protocol.summary()}"

    def batches(self) -> Iterator[Batch]:
        roles, start, held_out = self._roles(), 0, []
        for batch in self.source.batches():
            batch = batch.replace(role=roles[start : start + len(batch)])
            start += len(batch)
            learned = batch.roles & LEARN > 0
            if not learned.all():
                held_out.append(batch[~learned])
                batch = batch[learned]
            yield batch
        yield from held_out

    def _roles(self) -> NDArray[np.uint8]:
        users, times = [], [np.empty(0)]
        for batch in self.source.batches():
            users.append(batch.columns.column("user"))
            times.append(batch.times)
        numbered = pa.chunked_array(users, pa.string()).dictionary_encode().chunks
        numbers = np.concatenate([np.empty(0, np.int32), *(chunk.indices for chunk in numbered)])
        return roles_of(self.protocol, numbers, np.concatenate(times))
