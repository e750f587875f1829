"""Facts about each post that results can be split by. No model sees them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import Int32, Scratch, State, Struct, entry
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.sessions import KAPPA, PreviousPost
from tagstream.models.parts.tables import ByResource, ByUser
from tagstream.posts.role import LEARN
from tagstream.stream.engine.queue import Queue


class PostContext(NamedTuple):
    """Columns for the posts of a round."""

    user: NDArray[np.int32]  # a number for the user, counted from 0 and never used again
    history: NDArray[np.int32]  # the user's posts that had been learned when it was predicted
    resource_history: NDArray[np.int32]
    began_session: NDArray[np.bool_]  # a user's first post does
    learned_history: NDArray[np.int32]  # `history` for each post that the round learned


class Tagger(Struct):
    number: int  # from 1. Forgetting changes ids, but not this
    learned: int
    previous: PreviousPost


class Posts(Struct):
    learned: Int32


class ContextTracker(Struct):
    taggers: int
    users: ByUser[Tagger]
    resources: ByResource[Posts]
    post: Scratch[TaggedPost]

    def count(self, queue: Queue, start: int, stop: int, log: NDArray[np.int32], done: int) -> int:
        for index in range(start, stop):
            entry = queue.entries[index]
            if entry.role & LEARN:
                tagger = self.users.at(entry.user)
                log[done] = tagger.learned
                tagger.learned += 1
                self.resources.at(entry.resource).learned += 1
                done += 1
        return done


def track_context(census: State, queue: State, new: int, due: int) -> PostContext:
    user, history, resource_history = np.empty((3, new), np.int32)
    columns = (user, history, resource_history, np.empty(new, bool), np.empty(due, np.int32))
    learned = _take(census, queue, *columns)
    return PostContext(*columns[:-1], columns[-1][:learned])


@entry
def _take(
    census: ContextTracker,
    queue: Queue,
    user: NDArray[np.int32],
    history: NDArray[np.int32],
    resource_history: NDArray[np.int32],
    began_session: NDArray[np.bool_],
    learned_history: NDArray[np.int32],
) -> int:
    cursor, learned = queue.first_due, 0
    for row in range(len(user)):
        entry = queue.entries[queue.first_new + row]
        queue.prefetch(queue.first_new + row, census)
        learned = census.count(queue, cursor, entry.due, learned_history, learned)
        cursor = entry.due
        tagger = census.users.at(entry.user)
        if tagger.number == 0:
            census.taggers += 1
            tagger.number = census.taggers
        user[row], history[row] = tagger.number - 1, tagger.learned
        resource_history[row] = census.resources.get(entry.resource).learned
        queue.tags.copy(queue.first_new + row, census.post.tags)
        began_session[row] = tagger.previous.similarity(census.post) < KAPPA
        tagger.previous.become(census.post)
    return census.count(queue, cursor, queue.due, learned_history, learned)
