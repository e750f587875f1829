"""Candidates as the network sees them, kept until their post's tags are known and after."""

import numpy as np

from tagstream.models.blend.cues import key_of
from tagstream.models.native import (
    Byte,
    Int32,
    Struct,
    Vec,
    View,
    compiled,
    copy_bytes,
    erase,
    view,
)
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.names import digest
from tagstream.models.parts.tickets import drop_blanks, ticket_of

LEVELS_PER_DOUBLING = 16
MOST_TICKETS = 16_384  # posts that wait beyond this many are learned, but train no network


@compiled
def level(value: np.float32) -> int:
    """About 16 · log₂(1 + value) as a byte, read off the bits of the float."""
    bits = int(np.float32(value + np.float32(1)).view(np.int32))
    return min((bits >> 19) - 127 * LEVELS_PER_DOUBLING, 255)


@compiled
def stand_in(text: View) -> int:
    """A negative number for a tag that has no id."""
    return -key_of(digest(text))


class Example(Struct):
    tags: Vec[Int32]  # ids, and then the `stand_in` of each tag that was new
    levels: Vec[Byte]  # of each tag's signals
    given: int  # a bit for each tag that the post turned out to have
    weight: float

    def become(self, other: "Example") -> None:
        self.tags.assign(other.tags, 0, len(other.tags))
        self.levels.clear()
        self.levels.pad(len(other.levels))
        copy_bytes(self.levels, 0, view(other.levels, 0, len(other.levels)))
        self.given, self.weight = other.given, other.weight

    def reveal(self, post: TaggedPost) -> None:
        self.given = 0
        for tag in post.tags:
            as_new = stand_in(post.names.terms.get(tag))
            for slot in range(len(self.tags)):
                self.given |= (self.tags[slot] == tag or self.tags[slot] == as_new) << slot
        self.weight = 6 / (5 + len(post.tags))  # as a hit counts in F1@5


class Tickets(Struct):
    """An example for each post between its prediction and its learning, oldest first."""

    waiting: Vec[Example]
    first: int  # those before it are blank
    filled: int  # how many of them hold candidates

    def issue(self, example: Example) -> None:
        ticket = self.waiting.push()
        if self.filled < MOST_TICKETS and len(example.tags):
            ticket.become(example)
            self.filled += 1

    def redeem(self, post: TaggedPost, example: Example) -> None:
        """Move the post's ticket to `example`."""
        index = ticket_of(post, self.waiting, 1)
        example.become(self.waiting.get(index))
        if index >= self.first:
            self.make_blank(index)
        # A run that broke off leaves tickets that nobody will redeem. They must not keep the room.
        if self.first < index and 2 * self.filled > MOST_TICKETS:
            self.make_blank(self.first)
        self.first = drop_blanks(self, self.waiting, 1, self.first)

    def is_blank(self, index: int) -> bool:
        return len(self.waiting[index].tags) == 0

    def make_blank(self, index: int) -> None:
        self.filled -= not self.is_blank(index)
        erase(self.waiting[index])
