"""Facts about each post that results can be split by. No model sees them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import Int32, Scratch, State, Struct, entry
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.sessions import KAPPA, PreviousPost
from tagstream.models.parts.tables import ByResource, ByUser
from tagstream.stream.engine.queue import Queue


class PostContext(NamedTuple):
    """Columns for the posts of a round."""

    user: NDArray[np.int32]  # a number for the user, counted from 0 and never used again
    history: NDArray[np.int32]  # the user's posts that had been learned when it was predicted
    resource_history: NDArray[np.int32]
    began_session: NDArray[np.bool_]  # a user's first post does
    learned_history: NDArray[np.int32]  # `history` for each post that the round learned

    def head(self, count: int) -> "PostContext":
        """For the first `count` posts."""
        columns: list[Any] = [*(column[:count] for column in self[:-1]), self.learned_history]
        return PostContext(*columns)


class UserActivity(Struct):
    number: int  # from 1. Forgetting changes ids, but not this
    learned: int
    previous: PreviousPost


class ResourceActivity(Struct):
    learned: Int32


class ContextTracker(Struct):
    taggers: int
    users: ByUser[UserActivity]
    resources: ByResource[ResourceActivity]
    post: Scratch[TaggedPost]

    def count_learned(self, queue: Queue, start: int, stop: int, log: NDArray[np.int32]) -> None:
        for place in range(start, stop):
            entry = queue.entries[queue.due[place]]
            tagger = self.users.at(entry.user)
            log[place] = tagger.learned
            tagger.learned += 1
            self.resources.at(entry.resource).learned += 1


def track_context(tracker: State, queue: State, new: int, due: int) -> PostContext:
    user, history, resource_history = np.empty((3, new), np.int32)
    columns = (user, history, resource_history, np.empty(new, bool), np.empty(due, np.int32))
    _track(tracker, queue, *columns)
    return PostContext(*columns)


@entry
def _track(
    tracker: ContextTracker,
    queue: Queue,
    user: NDArray[np.int32],
    history: NDArray[np.int32],
    resource_history: NDArray[np.int32],
    began_session: NDArray[np.bool_],
    learned_history: NDArray[np.int32],
) -> None:
    learned = 0
    for row in range(len(user)):
        entry = queue.entries[queue.first_new + row]
        queue.prefetch(queue.first_new + row, tracker)
        tracker.count_learned(queue, learned, entry.due, learned_history)
        learned = entry.due
        tagger = tracker.users.at(entry.user)
        if tagger.number == 0:
            tracker.taggers += 1
            tagger.number = tracker.taggers
        user[row], history[row] = tagger.number - 1, tagger.learned
        resource_history[row] = tracker.resources.get(entry.resource).learned
        queue.tags.copy(queue.first_new + row, tracker.post.tags)
        began_session[row] = tagger.previous.similarity(tracker.post) < KAPPA
        tagger.previous.become(tracker.post)
    tracker.count_learned(queue, learned, len(queue.due), learned_history)
