"""The tags of the latest posts, for those that are most like a query to vote with."""

from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Votes
from tagstream.models.native import Int32, Scratch, Struct, Vec
from tagstream.models.parts.events import TaggedPost, Weighted

MOST_VOTERS = 2**16
MOST_TAGS = 12  # of a post
DOUBT = 0.01  # the weight of a vote for nothing. A post's is the cube of its similarity


class Voters(Struct):
    """Posts are numbered as they are learned. A *seat* is such a number modulo `MOST_VOTERS`."""

    count: int
    tags: Vec[Vec[Int32]]  # by seat
    found: Scratch[Sheet[Votes]]

    def add(self, post: TaggedPost) -> None:
        seat = self.count % MOST_VOTERS
        self.tags.pad(seat + 1)
        self.tags[seat].assign(post.tags, 0, min(len(post.tags), MOST_TAGS))
        self.count += 1

    def is_seated(self, number: int) -> bool:
        """Whether a post is still kept. The last 32 bits of its number are enough."""
        return (self.count - number) & 0xFFFFFFFF <= MOST_VOTERS

    def vote(self, nearest: Vec[Weighted]) -> int:
        """Fill `found` from some seats with their similarities, and return the number of tags."""
        self.found.clear()
        total = DOUBT
        for voter in nearest:
            weight = voter.weight**3
            total += weight
            for tag in self.tags[voter.key]:
                votes = self.found.at(tag)
                votes.share += weight
                votes.nearest = max(votes.nearest, voter.weight)
        for votes in self.found.rows:
            votes.share /= total
        return len(self.found.rows)
