"""Upper bounds on the strengths of a map's rows, in a tree that finds those above a floor."""

import math

from tagstream.models.native import Float32, Struct, Vec, compiled

FANOUT = 16
OUTSIDE = -math.inf  # the ceiling of a row that is not to be found through the tree


class Ceilings(Struct):
    """Slots form the tree: the first 16 are at the top, and slot s has those from 16 · (s + 1)."""

    of: Vec[Float32]
    beneath: Vec[Float32]  # the highest ceiling under each slot that has any

    def extend(self, rows: int) -> None:
        """Add slots of which nothing is known, until there are so many."""
        for slot in range(len(self.of), rows):
            self.of.push()
            if slot and slot % FANOUT == 0:
                self.beneath.push()
            self.lift(slot, math.inf)

    def lift(self, slot: int, ceiling: float) -> None:
        self.of[slot] = ceiling
        while slot >= FANOUT:
            slot = slot // FANOUT - 1
            self.beneath[slot] = max(self.beneath[slot], ceiling)

    def children(self, parent: int) -> range:
        """The slots right under one, or at the top for -1."""
        return range(FANOUT * (parent + 1), min(FANOUT * (parent + 2), len(self.of)))

    def clear(self) -> None:
        self.of.clear()
        self.beneath.clear()


@compiled
def rounded_up(value: float) -> float:
    """A little more than `value`, so that it is still a ceiling as a 32-bit float."""
    return max(value + abs(value) * 1e-6 + (1e-37 if value else 0.0), -1e38)
