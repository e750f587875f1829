"""Small measures that several sources take."""

import math

from tagstream.models.native import Int32, compiled
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.tables import Keyed


class Offers(Keyed):
    """How often a tag was at hand, and how often it was then taken."""

    made: Int32
    taken: Int32

    def note(self, post: TaggedPost) -> None:
        self.made += 1
        self.taken += post.tags.holds(self.key)

    @property
    def rate(self) -> float:
        return (self.taken + 0.2) / (self.made + 2)


@compiled
def faded(value: float, lifetimes: float) -> float:
    return value * math.exp(-lifetimes) if lifetimes < 16 else 0.0
