"""Finding a user's strongest tags without looking at them all.

A tag's strength only falls between its uses, so the last value seen is a ceiling on it. Rows form
a tree by their slots, and each knows the highest ceiling beneath it. A search looks at the last
search's winners, and then only at rows whose ceilings could beat them. Of rows that are tied, only
the first by text is in the tree. None of this is saved: the first search builds it again.
"""

import math
from typing import Any, TypeVar

from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, compiled, prefetch_blocks
from tagstream.models.parts.events import Query
from tagstream.models.parts.kernel import Signal
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import Keyed, Map
from tagstream.models.parts.ties import Ties

FANOUT = 16
OUTSIDE = -math.inf  # the ceiling of a row that is not found through the tree: a leader, or tied
CROWD = 48  # a search that examines more rows than this, besides its winners, looks for ties


class Fading(Keyed):
    ceiling: Scratch[Float32]
    beneath: Scratch[Float32]


class Leader(Struct):
    slot: Int32
    ceiling: Float32


Row = TypeVar("Row", bound=Fading)


class Profile(Map[Row]):
    """A user's tags, with ceilings on their strengths."""

    leaders: Scratch[Vec[Leader]]
    ties: Scratch[Ties]
    searched_at: Scratch[float]
    has_ceilings: Scratch[bool]

    def use(self, tag: int) -> int:
        """The slot of a tag that is being used, and so may grow stronger."""
        known = len(self.rows)
        slot = self.slot_for(tag)
        if self.has_ceilings:
            if slot == known:
                self.rows[slot].beneath = -math.inf
            if len(self.ties.nodes):
                self._untie(slot)
            if self.rows[slot].ceiling != OUTSIDE:
                self._lift(slot, math.inf)
        return slot

    def keep_only(self, keys: Any, terms: Any) -> None:
        if self.drop_others(keys):
            self.drop_ceilings()

    def drop_ceilings(self) -> None:
        """Call this when strengths may have risen."""
        self.has_ceilings = False

    def search(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Call `judge.consider(row, slot, query, ranking)` on every row that could be ranked.

        That method offers the row's tag, with its slot, and returns a new ceiling. The judge also
        has the `signature` of a `FadingSignal`.
        """
        rows = self.rows
        if len(rows) <= ranking.limit:
            for row in rows:
                prefetch_blocks(row)
            for slot in range(len(rows)):
                judge.consider(rows[slot], slot, query, ranking)
            return
        if not self.has_ceilings or query.time < self.searched_at:
            self._start_over()
        self.searched_at = query.time
        for leader in self.leaders:
            prefetch_blocks(rows[leader.slot])
        for leader in self.leaders:
            ceiling = judge.consider(rows[leader.slot], leader.slot, query, ranking)
            leader.ceiling = _rounded_up(ceiling)
        self._walk_tree(judge, query, ranking)
        if len(self.ties.nodes):
            self._look_behind(judge, query, ranking)
        self._elect(ranking)
        if len(ranking.examined) > ranking.limit + CROWD:
            self._tie(judge, query, ranking)

    def _start_over(self) -> None:
        self.leaders.clear()
        self.ties.nodes.clear()
        for slot in range(len(self.rows)):
            self.rows[slot].beneath = -math.inf
            self._lift(slot, math.inf)
        self.has_ceilings = True

    def _walk_tree(self, judge: Any, query: Query, ranking: Ranking) -> None:
        rows, parents = self.rows, ranking.worklist
        ranking.examined.clear()
        parents.clear()
        parents.append(-1)
        visited = 0
        while visited < len(parents):
            parent, highest = parents[visited], -math.inf
            visited += 1
            for slot in range(FANOUT * (parent + 1), min(FANOUT * (parent + 2), len(rows))):
                row = rows[slot]
                if row.ceiling >= ranking.floor and row.ceiling != OUTSIDE:
                    row.ceiling = _rounded_up(judge.consider(row, slot, query, ranking))
                    ranking.examined.append(slot)
                if row.beneath >= ranking.floor:
                    parents.append(slot)
                highest = max(highest, row.ceiling, row.beneath)
            if parent >= 0:
                rows[parent].beneath = highest

    def _look_behind(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Examine the followers of each row that was ranked, or that no longer stands for them."""
        rows, ties, done = self.rows, self.ties, 0
        while done < len(ranking.examined):
            slot = ranking.examined[done]
            done += 1
            if ties.has_followers(slot) and (
                ranking.has(rows[slot].key)
                or judge.signature(rows[slot], query) != ties.nodes[slot].signature
            ):
                while ties.has_followers(slot):
                    follower = ties.release_follower(slot)
                    ceiling = judge.consider(rows[follower], follower, query, ranking)
                    self._lift(follower, _rounded_up(ceiling))
                    ranking.examined.append(follower)

    def _elect(self, ranking: Ranking) -> None:
        if len(self.ties.nodes):
            for ranked in ranking.best:
                self._untie(ranked.slot)
        for leader in self.leaders:
            self.rows[leader.slot].ceiling = leader.ceiling
        for ranked in ranking.best:
            self.rows[ranked.slot].ceiling = OUTSIDE
        for leader in self.leaders:
            if self.rows[leader.slot].ceiling != OUTSIDE:
                self._lift(leader.slot, leader.ceiling)
        self.leaders.truncate(len(ranking.best))
        self.leaders.pad(len(ranking.best))
        for place in range(len(ranking.best)):
            self.leaders[place].slot = ranking.best[place].slot

    def _tie(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Join the rows that were examined in vain to those with the same signature."""
        rows, nodes, heads = self.rows, self.ties.nodes, ranking.tie_heads
        heads.clear()
        for slot in ranking.examined:
            if rows[slot].ceiling == OUTSIDE or 0 == rows[slot].ceiling < ranking.floor:
                continue
            signature, known = judge.signature(rows[slot], query), len(heads.rows)
            head = heads.at(signature & 0x7FFFFFFF)
            if len(heads.rows) > known or head.signature != signature:
                head.slot, head.signature = slot, signature
                continue
            nodes.pad(len(rows))
            other = head.slot
            nodes[slot].signature = nodes[other].signature = signature
            head.slot = self.ties.join(other, slot, rows, query.names.terms)
            rows[other if head.slot == slot else slot].ceiling = OUTSIDE

    def _untie(self, slot: int) -> None:
        if self.ties.is_behind(slot):
            self.ties.step_out(slot)
            self._lift(slot, math.inf)
        while self.ties.has_followers(slot):
            self._lift(self.ties.release_follower(slot), math.inf)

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

    def signature(self, row: Any, query: Query) -> int:
        """A hash of what decides a row's strength.

        Rows that share one are equally strong. Until it is used, none of them may become stronger
        than another whose signature has stayed the same.
        """
        raise NotImplementedError


@compiled
def _rounded_up(value: float) -> float:
    """A little more than `value`, so that it is still a ceiling as a 32-bit float."""
    return max(value + abs(value) * 1e-6 + (1e-37 if value else 0.0), -1e38)
