"""Working space for adding up scores by tag."""

from tagstream.models.native import Int32, Struct, Vec, compiled
from tagstream.models.parts.events import Weighted
from tagstream.models.parts.ranking import Ranking


class Tally(Struct):
    """Sums by id, in the order first added. Faster than a `Map`, but as long as the largest id."""

    rows: Vec[Weighted]
    slots: Vec[Int32]  # slot + 1 by id

    def add(self, key: int, weight: float) -> None:
        self.at(key).weight += weight

    def find(self, key: int) -> int:
        """The slot of `key`, or -1."""
        return self.slots.get(key) - 1

    def get(self, key: int) -> Weighted:
        return self.rows.get(self.find(key))

    def at(self, key: int) -> Weighted:
        self.slots.pad(key + 1)
        if self.slots[key] == 0:
            self.rows.push().key = key
            self.slots[key] = len(self.rows)
        return self.rows[self.slots[key] - 1]

    def total(self) -> float:
        total = 0.0
        for row in self.rows:
            total += row.weight
        return total

    def rank(self, ranking: Ranking) -> None:
        for row in self.rows:
            ranking.offer(row.key, row.weight)

    def clear(self) -> None:
        for row in self.rows:
            self.slots[row.key] = 0
        self.rows.clear()


@compiled
def keep_best(best: Vec[Weighted], limit: int, key: int, weight: float) -> None:
    """Put a row in its place in a list of falling weights. Of equals, the earlier is first."""
    place = len(best)
    while place and best[place - 1].weight < weight:
        place -= 1
    if place < limit:
        row = best.insert(place)
        row.key, row.weight = key, weight
        best.truncate(limit)
