"""Finding a user's strongest tags without looking at them all.

A tag's strength only falls between its uses, so the last value seen is a ceiling on it. Rows form
a tree by their slots, and each knows the highest ceiling beneath it. A search looks at the last
search's winners, and then only at rows whose ceilings could beat them.
"""

import math
from typing import Any, TypeVar

from tagstream.models.native import Float32, Int32, Struct, Vec, compiled
from tagstream.models.parts.events import Query
from tagstream.models.parts.kernel import Signal
from tagstream.models.parts.prefetch import prefetch_blocks
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import Keyed, Map

FANOUT = 16
LEADING = -math.inf  # the ceiling of a leader, which every search looks at anyway


class Fading(Keyed):
    ceiling: Float32
    beneath: Float32


class Leader(Struct):
    slot: Int32
    ceiling: Float32


Row = TypeVar("Row", bound=Fading)


class Profile(Map[Row]):
    """A user's tags, with ceilings on their strengths."""

    leaders: Vec[Leader]
    searched_at: float

    def use(self, tag: int) -> int:
        """The slot of a tag that is being used, and so may grow stronger."""
        known = len(self.rows)
        slot = self.slot_for(tag)
        if slot == known:
            self.rows[slot].beneath = -math.inf
        if self.rows[slot].ceiling != LEADING:
            self._lift(slot, math.inf)
        return slot

    def reopen(self) -> None:
        """Drop the ceilings, because strengths may have risen."""
        self.leaders.clear()
        for slot in range(len(self.rows)):
            self._lift(slot, math.inf)

    def search(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Call `judge.consider(row, slot, query, ranking)` on every row that could be ranked.

        That method offers the row's tag, with its slot, and returns a new ceiling.
        """
        rows = self.rows
        if len(rows) <= ranking.limit:
            for row in rows:
                prefetch_blocks(row)
            for slot in range(len(rows)):
                judge.consider(rows[slot], slot, query, ranking)
            return
        if query.time < self.searched_at:
            self.reopen()
        self.searched_at = query.time
        for leader in self.leaders:
            prefetch_blocks(rows[leader.slot])
        for leader in self.leaders:
            ceiling = judge.consider(rows[leader.slot], leader.slot, query, ranking)
            leader.ceiling = _rounded_up(ceiling)

        parents = ranking.worklist
        parents.clear()
        parents.append(-1)
        visited = 0
        while visited < len(parents):
            parent, highest = parents[visited], -math.inf
            visited += 1
            for slot in range(FANOUT * (parent + 1), min(FANOUT * (parent + 2), len(rows))):
                row = rows[slot]
                if row.ceiling >= ranking.floor and row.ceiling != LEADING:
                    row.ceiling = _rounded_up(judge.consider(row, slot, query, ranking))
                if row.beneath >= ranking.floor:
                    parents.append(slot)
                highest = max(highest, row.ceiling, row.beneath)
            if parent >= 0:
                rows[parent].beneath = highest
        self._elect(ranking)

    def _elect(self, ranking: Ranking) -> None:
        for leader in self.leaders:
            self.rows[leader.slot].ceiling = leader.ceiling
        for ranked in ranking.best:
            self.rows[ranked.slot].ceiling = LEADING
        for leader in self.leaders:
            if self.rows[leader.slot].ceiling != LEADING:
                self._lift(leader.slot, leader.ceiling)
        self.leaders.truncate(len(ranking.best))
        self.leaders.pad(len(ranking.best))
        for place in range(len(ranking.best)):
            self.leaders[place].slot = ranking.best[place].slot

    def _lift(self, slot: int, ceiling: float) -> None:
        self.rows[slot].ceiling = ceiling
        while slot >= FANOUT:
            slot = slot // FANOUT - 1
            self.rows[slot].beneath = max(self.rows[slot].beneath, ceiling)


class FadingSignal(Signal):
    """A signal whose `tags` is a `Profile`: between a tag's uses, its strength never rises."""

    def rank(self, query: Query, ranking: Ranking) -> None:
        self.tags(query).search(self, query, ranking)

    def consider(self, row: Any, slot: int, query: Query, ranking: Ranking) -> float:
        strength = self.strength(row, query)
        if strength >= ranking.floor:
            ranking.insert(row.key, strength, slot)
        return strength


@compiled
def _rounded_up(value: float) -> float:
    """A little more than `value`, so that it is still a ceiling as a 32-bit float."""
    return max(value + abs(value) * 1e-6 + (1e-37 if value else 0.0), -1e38)
