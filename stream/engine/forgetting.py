"""When what is idle is forgotten: at fixed event times, wherever batches are cut."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import State, entry
from tagstream.models.native.state import part_of
from tagstream.models.parts.tables import ById
from tagstream.models.pruning import TABLES, Pruning
from tagstream.models.trimming import LastUses, RecentTags, trim
from tagstream.posts.batch import Batch
from tagstream.posts.role import LATE, LEARN, UNCONFIRMED
from tagstream.stream.engine.lane import Lane
from tagstream.stream.engine.queue import Queue
from tagstream.stream.runners.base import Saved

SWEEPS_A_SPAN = 4


class Sweeps:
    """A sweep comes before the first post at or after each multiple of a quarter of `span`."""

    def __init__(self, span: float) -> None:
        self.span, self._period = span, span / SWEEPS_A_SPAN
        self.latest = self._previous = -math.inf

    def next_in(self, batch: Batch) -> tuple[int, float]:
        """How many posts come before the next sweep, and its time."""
        times, roles = batch.times, batch.roles
        is_on_time = roles & (LEARN | LATE) == LEARN
        if (unconfirmed := roles & UNCONFIRMED > 0).any():  # it bears out only the post before it
            before = np.append(self._previous, np.where(is_on_time, times, -math.inf)[:-1])
            times = np.where(unconfirmed, np.minimum(times, before), times)
        boundaries = np.floor(times / self._period) * self._period
        boundaries[boundaries > times] = -math.inf  # by rounding; a later post will cross
        crossing = (boundaries > self.latest) & is_on_time
        if crossing.any():
            first = int(crossing.argmax())
            return first, float(boundaries[first])
        return len(batch), math.inf

    def note(self, batch: Batch) -> None:
        """Take in the posts of a round."""
        if len(batch) and batch.roles[-1] & (LEARN | LATE) == LEARN:
            self._previous = batch.times[-1]


class Activity:
    """The tags that a lane's users and resources have lately had. Those with none are idle."""

    def __init__(self, lane: Lane) -> None:
        self._lane, self._recent = lane, State(RecentTags())
        self._since: float = lane.queue["now"]  # what was learned before counts as of this time

    def note(self) -> None:
        """Take in the posts that the lane has just admitted."""
        _note(self._recent, self._lane.queue)

    def forget(self, before: float, models: Sequence[State], others: Sequence[State]) -> None:
        """Remove what has had no post come due since `before`, and has none waiting."""
        queue, names = self._lane.queue, self._lane.vocabulary.state
        before -= queue["delay"]
        if before <= self._since:
            return
        waiting, kept = self._lane.waiting(), {}
        for what in TABLES:
            kept[what] = np.zeros(len(names[f"{what}s.ends"]), bool)
            _expire(part_of(self._recent, f"{what}s"), before, kept[what])
            kept[what][waiting[what]] = True
        if not all(stays.all() for stays in kept.values()):
            pruning = Pruning(kept)
            pruning.apply_to_names(names)
            for state in (*models, *others, self._recent):
                pruning.apply(state)
            for what, numbers in pruning.numbers.items():
                waiting[what] = numbers[waiting[what]]
        for model in models:
            trim(model, self._recent, names)

    def save(self) -> Saved:
        return self._recent.to_arrays()

    def load(self, saved: Saved) -> None:
        self._recent.restore(saved)


@entry
def _note(recent: RecentTags, queue: Queue) -> None:
    for index in range(queue.first_new, len(queue.entries)):
        entry = queue.entries[index]
        user, resource = recent.users.at(entry.user), recent.resources.at(entry.resource)
        if entry.role & LEARN:
            for position in range(queue.tags.ends.get(index - 1), queue.tags.ends[index]):
                user.at(queue.tags.items[position]).time = entry.learn_time
                resource.at(queue.tags.items[position]).time = entry.learn_time


@entry
def _expire(table: ById[LastUses], before: float, is_active: NDArray[np.bool_]) -> None:
    for owner in range(len(table.rows)):
        table.rows[owner].expire(before)
        is_active[owner] = len(table.rows[owner].rows) > 0
