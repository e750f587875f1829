"""When idle users and resources are forgotten: at fixed event times, wherever batches are cut."""

import math
from collections.abc import Iterable

import numpy as np

from tagstream.models.native import State
from tagstream.models.pruning import TABLES, Pruning
from tagstream.posts.batch import Batch
from tagstream.posts.role import LATE, LEARN
from tagstream.stream.loop.lane import Lane, Plan
from tagstream.stream.loop.play import Saved

SWEEPS_A_SPAN = 4


class Sweeps:
    """A sweep comes before the first post at or after each multiple of a quarter of `span`."""

    def __init__(self, span: float) -> None:
        self.span, self._period = span, span / SWEEPS_A_SPAN
        self.latest = -math.inf

    def ahead(self, batch: Batch) -> tuple[int, float]:
        """How many posts come before the next sweep, and its time."""
        boundaries = np.floor(batch.times / self._period) * self._period
        boundaries[boundaries > batch.times] = -math.inf  # by rounding; a later post will cross
        crossing = (boundaries > self.latest) & (batch.roles & (LEARN | LATE) == LEARN)
        if not crossing.any():
            return len(batch), math.inf
        first = int(crossing.argmax())
        return first, float(boundaries[first])


class Activity:
    """When each of a lane's users and resources last had a post."""

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        now = lane.queue["now"]
        self._latest = {what: np.full(self._count(what), now) for what in TABLES}

    def note(self, plan: Plan) -> None:
        for what, latest in self._latest.items():
            if (count := self._count(what)) > len(latest):
                room = np.full(count + count // 4 - len(latest), -math.inf)
                self._latest[what] = latest = np.append(latest, room)
            np.maximum.at(latest, plan.entries[what], plan.entries["learn_time"])

    def forget(self, before: float, states: Iterable[State]) -> None:
        """Remove those of whom nothing has come due since `before`, and nothing is waiting."""
        queue, kept = self._lane.queue, {}
        before -= queue["delay"]
        waiting = queue["entries"][queue["due"] :]
        for what, latest in self._latest.items():
            kept[what] = latest[: self._count(what)] >= before
            kept[what][waiting[what]] = True
        if all(stays.all() for stays in kept.values()):
            return
        pruning = Pruning(kept)
        pruning.apply_to_names(self._lane.vocabulary.state)
        for state in states:
            pruning.apply(state)
        for what, stays in kept.items():
            waiting[what] = pruning.numbers[what][waiting[what]]
            self._latest[what] = self._latest[what][: len(stays)][stays]

    def save(self) -> Saved:
        return {what: latest[: self._count(what)].copy() for what, latest in self._latest.items()}

    def load(self, saved: Saved) -> None:
        self._latest = {what: saved[what].copy() for what in TABLES}

    def _count(self, what: str) -> int:
        return len(self._lane.vocabulary.state[f"{what}s.ends"])
