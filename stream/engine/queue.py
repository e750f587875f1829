"""Posts wait here between their prediction and their learning.

`Queue.schedule` alone decides what a prediction may have seen. Every model follows its plan.
"""

import math
from typing import Generic, TypeVar

from tagstream.models.native import Byte, Int32, Ref, Scratch, Struct, Vec, prefetch_rows
from tagstream.models.parts.events import Lexicon, Query, TaggedPost, Weighted
from tagstream.posts.role import FOREIGN, LATE, LEARN, UNCONFIRMED

Item = TypeVar("Item")


class Entry(Struct):
    """A post in the queue. Its role loses `LEARN` after the round in which it is learned."""

    user: Int32
    resource: Int32
    time: float  # at which it is predicted
    learn_time: float  # from which its tags are known
    due: Int32  # how many posts its round learns before it is predicted
    role: Byte
    stream_time: Scratch[float]  # `Queue.now` once it had arrived
    serial: int  # how many posts that are to be learned arrived before it


class Lists(Struct, Generic[Item]):
    """A list for each entry, end to end."""

    items: Vec[Item]
    ends: Vec[int]

    def close(self) -> None:
        """End the list that was being added to `items`."""
        self.ends.append(len(self.items))

    def copy(self, index: int, target: Vec[Item]) -> None:
        target.assign(self.items, self.ends.get(index - 1), self.ends[index])

    def keep(self, indexes: Vec[Int32]) -> None:
        """Drop all lists but those at these rising indexes."""
        length = 0
        for place in range(min(len(indexes), len(self.ends))):
            for position in range(self.ends.get(indexes[place] - 1), self.ends[indexes[place]]):
                self.items[length] = self.items[position]
                length += 1
            self.ends[place] = length
        self.items.truncate(length)
        self.ends.truncate(len(indexes))


class Waiting(Struct):
    """A heap of the entries that wait to be learned: the earliest first, then the first to come."""

    indexes: Vec[Int32]

    def push(self, entries: Vec[Entry], index: int) -> None:
        self.indexes.append(index)
        place = len(self.indexes) - 1
        while place and self.precedes(entries, place, (place - 1) // 2):
            self.indexes.swap(place, (place - 1) // 2)
            place = (place - 1) // 2

    def pop(self, entries: Vec[Entry]) -> int:
        first, count = self.indexes[0], len(self.indexes) - 1
        self.indexes[0] = self.indexes[count]
        self.indexes.truncate(count)
        place, child = 0, 1
        while child < count:
            child += child + 1 < count and self.precedes(entries, child + 1, child)
            if self.precedes(entries, place, child):
                break
            self.indexes.swap(place, child)
            place, child = child, 2 * child + 1
        return first

    def precedes(self, entries: Vec[Entry], place: int, other_place: int) -> bool:
        one, other = self.indexes[place], self.indexes[other_place]
        return (entries[one].learn_time, one) < (entries[other].learn_time, other)


class Queue(Struct):
    """A round predicts the entries from `first_new` on, and learns those that `due` lists."""

    names: Ref[Lexicon]
    reads_text: Scratch[bool]
    delay: Scratch[float]
    sees_ties: Scratch[bool]  # whether a post may see those of its own time that came before it

    entries: Vec[Entry]
    tags: Lists[Int32]
    words: Lists[Int32]
    texts: Lists[Byte]
    bodies: Lists[Byte]
    links: Lists[Byte]
    topics: Lists[Weighted]

    now: float  # the stream's time, which never goes back
    learned_until: float
    serials: int

    first_new: Scratch[int]
    due: Scratch[Vec[Int32]]
    waiting: Scratch[Waiting]

    def schedule(self, user: int, resource: int, time: float, sent: float, role: int) -> None:
        """Add a post, and decide what is learned before it is predicted."""
        learn_time = time
        if role & LATE:  # dated ahead: it is asked about now, and waits for its time
            learn_time = max(min(time, sent), self.now)
            time = min(time, self.now) if self.now > -math.inf else learn_time
        elif not role & LEARN:  # held out
            self.release(math.inf)
        elif self.may_see(time, self.learned_until):
            self.release(time)
            self.now = max(self.now, self.learned_until if role & UNCONFIRMED else time)
        else:
            role |= LATE
            learn_time = max(time, self.now)
        entry = self.entries.push()
        entry.user, entry.resource, entry.role = user, resource, role
        entry.time, entry.learn_time, entry.stream_time = time, learn_time, self.now
        entry.due, entry.serial = len(self.due), self.serials
        if role & LEARN:
            self.serials += 1
            self.waiting.push(self.entries, len(self.entries) - 1)

    def may_see(self, time: float, earlier: float) -> bool:
        """Whether a prediction at `time` may know the tags of a post of the time `earlier`."""
        return time >= earlier if self.sees_ties else time - earlier > self.delay

    def release(self, time: float) -> None:
        """Make due every post that a prediction at `time` may see."""
        while len(self.waiting.indexes):
            earliest = self.entries[self.waiting.indexes[0]].learn_time
            if not self.may_see(time, earliest):
                return
            self.due.append(self.waiting.pop(self.entries))
            self.learned_until = earliest

    def begin(self) -> None:
        """Start a round: what the last one predicted and learned is done."""
        for index in self.due:
            self.entries[index].role &= ~LEARN
        self.due.clear()
        if 2 * len(self.waiting.indexes) <= len(self.entries):
            self.drop_done()
        self.first_new = len(self.entries)

    def drop_done(self) -> None:
        kept = self.due  # which is empty between rounds
        for index in range(len(self.entries)):
            if self.entries[index].role & LEARN:
                self.entries[len(kept)] = self.entries[index]
                kept.append(index)
        self.entries.truncate(len(kept))
        self.tags.keep(kept)
        self.words.keep(kept)
        self.texts.keep(kept)
        self.bodies.keep(kept)
        self.links.keep(kept)
        self.topics.keep(kept)
        kept.clear()
        self.waiting.indexes.clear()
        for index in range(len(self.entries)):
            self.waiting.push(self.entries, index)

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
            self.bodies.copy(index, query.body)
            self.links.copy(index, query.link)
            self.topics.copy(index, query.topics)

    def read_post(self, index: int, prepared: int, post: TaggedPost, with_text: bool) -> None:
        """`prepared` is how many posts that are to be learned have had their turn so far."""
        self.read_query(index, post, with_text)
        post.time = self.entries[index].learn_time
        post.waited = prepared - 1 - self.entries[index].serial
        self.tags.copy(index, post.tags)
