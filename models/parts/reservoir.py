"""A uniform sample of bounded size from a stream of any length."""

from typing import Generic, TypeVar

from tagstream.models.native import Struct, Vec
from tagstream.models.parts.chance import Chance

Row = TypeVar("Row")


class Reservoir(Struct, Generic[Row]):
    rows: Vec[Row]
    seen: int

    def admit(self, capacity: int, chance: Chance) -> int:
        """Count one more item. Return the slot to overwrite with it, or -1 if it is left out."""
        self.seen += 1
        if len(self.rows) < capacity:
            self.rows.push()
            return len(self.rows) - 1
        slot = chance.below(self.seen)
        return slot if slot < capacity else -1

    def force(self, capacity: int, chance: Chance) -> int:
        """Like `admit`, but the item always gets in, so that the sample is of recent ones."""
        slot = self.admit(capacity, chance)
        return slot if slot >= 0 else chance.below(capacity)
