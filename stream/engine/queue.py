"""Posts wait here between their prediction and their learning.

`Queue.schedule` alone decides what a prediction may have seen. Every model follows its plan.
"""

import math
from typing import Generic, TypeVar

from tagstream.models.native import Byte, Int32, Ref, Scratch, Struct, Vec
from tagstream.models.parts.events import Lexicon, Query, TaggedPost, Weighted
from tagstream.models.parts.prefetch import prefetch_rows
from tagstream.posts.role import FOREIGN, LATE, LEARN

Item = TypeVar("Item")


class Lists(Struct, Generic[Item]):
    """A list for each waiting post, end to end."""

    items: Vec[Item]
    ends: Vec[int]

    def close(self) -> None:
        """End the list that was being added to `items`."""
        self.ends.append(len(self.items))

    def copy(self, index: int, target: Vec[Item]) -> None:
        target.assign(self.items, self.ends.get(index - 1), self.ends[index])

    def drop_first(self, count: int) -> None:
        dropped = self.ends.get(count - 1)
        self.items.drop_first(dropped)
        self.ends.drop_first(count)
        for index in range(len(self.ends)):
            self.ends[index] -= dropped


class Entry(Struct):
    user: Int32
    resource: Int32
    time: float  # at which it is predicted
    learn_time: float  # the stream's time when it arrived
    due: Int32  # the entries before this index are learned before it is predicted
    role: Byte


class Queue(Struct):
    """A round predicts the entries from `first_new` on, and learns `first_due` up to `due`."""

    names: Ref[Lexicon]
    reads_text: Scratch[bool]
    delay: Scratch[float]
    learns_at_once: Scratch[bool]

    entries: Vec[Entry]
    tags: Lists[Int32]
    words: Lists[Int32]
    texts: Lists[Byte]
    links: Lists[Byte]
    topics: Lists[Weighted]

    first_new: int
    first_due: int
    due: int
    now: float  # the latest trustworthy time
    learned_until: float

    def begin(self) -> None:
        """Start a round: what the last one predicted and learned is done."""
        if 2 * self.due >= len(self.entries):
            self.entries.drop_first(self.due)
            self.tags.drop_first(self.due)
            if self.reads_text:
                self.words.drop_first(self.due)
                self.texts.drop_first(self.due)
                self.links.drop_first(self.due)
                self.topics.drop_first(self.due)
            self.due = 0
        self.first_new, self.first_due = len(self.entries), self.due

    def schedule(self, user: int, resource: int, time: float, role: int) -> None:
        """Add a post, and decide what is learned before it is predicted."""
        if role & LATE:
            if self.now == -math.inf:
                role &= ~LEARN  # there is no time yet at which to learn it
            else:
                time = min(time, self.now)
        elif not role & LEARN:
            self.release(math.inf)
        elif self.may_see(time, self.learned_until):
            self.now = max(self.now, time)
            self.release(time)
        else:
            role |= LATE
        entry = self.entries.push()
        entry.user, entry.resource, entry.role = user, resource, role
        entry.time, entry.learn_time, entry.due = time, self.now, self.due

    def may_see(self, time: float, earlier: float) -> bool:
        """Whether a prediction at `time` may know the tags of a post of the time `earlier`."""
        return time >= earlier if self.learns_at_once else time - earlier > self.delay

    def release(self, time: float) -> None:
        """Make due every post that a prediction at `time` may see."""
        while self.due < len(self.entries):
            entry = self.entries[self.due]
            if entry.role & LEARN:
                if not self.may_see(time, entry.learn_time):
                    return
                self.learned_until = entry.learn_time
            self.due += 1

    def prefetch(self, index: int, state: Struct) -> None:
        """Have the rows of the next posts' users and resources on their way to the processor."""
        near, far = self.entries.get(index + 2), self.entries.get(index + 6)
        prefetch_rows(state, "user", near.user, far.user)
        prefetch_rows(state, "resource", near.resource, far.resource)

    def read_query(self, index: int, query: Query, with_text: bool) -> None:
        entry = self.entries[index]
        query.user, query.resource, query.time = entry.user, entry.resource, entry.time
        query.mine = not entry.role & FOREIGN
        if with_text:
            self.words.copy(index, query.words)
            self.texts.copy(index, query.text)
            self.links.copy(index, query.link)
            self.topics.copy(index, query.topics)

    def read_post(self, index: int, post: TaggedPost, with_text: bool) -> None:
        self.read_query(index, post, with_text)
        post.time = self.entries[index].learn_time
        self.tags.copy(index, post.tags)
