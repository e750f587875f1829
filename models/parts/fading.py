"""Finding a user's strongest tags without looking at them all.

A tag's strength only falls between its uses, so the last value seen is a ceiling on it. A search
looks at the last search's winners, the *leaders*, and then only at rows whose ceilings could beat
them. Of rows that are tied, it finds only the first by text. None of this is saved: the first
search builds it again.
"""

import math
from typing import Any, TypeVar

from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, prefetch_blocks
from tagstream.models.parts.ceilings import OUTSIDE, Ceilings, rounded_up
from tagstream.models.parts.events import Query
from tagstream.models.parts.kernel import Signal
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import Keyed, Map
from tagstream.models.parts.ties import Ties

CROWD = 48  # a search that examines more rows than this, besides its winners, looks for ties


class Leader(Struct):
    score: float
    slot: Int32
    ceiling: Float32


Row = TypeVar("Row", bound=Keyed)


class Profile(Map[Row]):
    """A user's tags, with ceilings on their strengths."""

    ceilings: Scratch[Ceilings]  # `OUTSIDE` for leaders, and for rows behind another in a tie
    leaders: Scratch[Vec[Leader]]
    ties: Scratch[Ties]
    searched_at: Scratch[float]
    searched_for: Scratch[int]  # how many tags, or 0 if one has been used since

    def use(self, tag: int) -> int:
        """The slot of a tag that is being used, and so may grow stronger."""
        slot, self.searched_for = self.slot_for(tag), 0
        if slot < len(self.ceilings.of):
            if len(self.ties.nodes):
                self._untie(slot)
            if self.ceilings.of[slot] != OUTSIDE:
                self.ceilings.lift(slot, math.inf)
        return slot

    def keep_only(self, keys: Any, terms: Any) -> None:
        if self.drop_others(keys):
            self.drop_ceilings()

    def drop_ceilings(self) -> None:
        """Call this when strengths may have risen."""
        self.ceilings.clear()
        self.leaders.clear()
        self.ties.nodes.clear()
        self.searched_for = 0

    def repeat_search(self, query: Query, ranking: Ranking) -> bool:
        """Fill an empty ranking as the last search did, if that was for the same time and size."""
        if self.searched_for != ranking.limit or self.searched_at != query.time:
            return False
        for leader in self.leaders:
            ranking.append(self.rows[leader.slot].key, leader.score, leader.slot)
        return True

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
        if query.time < self.searched_at:
            self.drop_ceilings()
        prefetch_blocks(self.ceilings)
        self.searched_at, self.searched_for = query.time, ranking.limit
        for leader in self.leaders:
            prefetch_blocks(rows[leader.slot])
        for leader in self.leaders:
            ceiling = judge.consider(rows[leader.slot], leader.slot, query, ranking)
            leader.ceiling = rounded_up(ceiling)
        self.ceilings.extend(len(rows))
        self._walk_tree(judge, query, ranking)
        if len(self.ties.nodes):
            self._look_behind(judge, query, ranking)
        self._elect(ranking)
        if len(ranking.examined) > ranking.limit + CROWD:
            self._tie(judge, query, ranking)

    def _walk_tree(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Examine the rows whose ceilings reach the floor. Siblings are fetched together."""
        rows, ceilings, parents, examined = (
            self.rows,
            self.ceilings,
            ranking.worklist,
            ranking.examined,
        )
        examined.clear()
        parents.clear()
        parents.append(-1)
        visited = 0
        while visited < len(parents):
            parent, highest, first = parents[visited], -math.inf, len(examined)
            visited += 1
            children, floor = ceilings.children(parent), max(ranking.floor, -2e38)
            for slot in children:
                if ceilings.of[slot] >= floor:
                    examined.append(slot)
                    prefetch_blocks(rows[slot])
            for index in range(first, len(examined)):
                slot = examined[index]
                ceilings.of[slot] = rounded_up(judge.consider(rows[slot], slot, query, ranking))
            for slot in children:
                highest = max(highest, ceilings.of[slot])
            for slot in range(children.start, min(children.stop, len(ceilings.beneath))):
                if ceilings.beneath[slot] >= ranking.floor:
                    parents.append(slot)
                highest = max(highest, ceilings.beneath[slot])
            if parent >= 0:
                ceilings.beneath[parent] = highest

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
                    self.ceilings.lift(follower, rounded_up(ceiling))
                    ranking.examined.append(follower)

    def _elect(self, ranking: Ranking) -> None:
        if len(self.ties.nodes):
            for ranked in ranking.best:
                self._untie(ranked.slot)
        for leader in self.leaders:
            self.ceilings.of[leader.slot] = leader.ceiling
        for ranked in ranking.best:
            self.ceilings.of[ranked.slot] = OUTSIDE
        for leader in self.leaders:
            if self.ceilings.of[leader.slot] != OUTSIDE:
                self.ceilings.lift(leader.slot, leader.ceiling)
        self.leaders.truncate(len(ranking.best))
        self.leaders.pad(len(ranking.best))
        for place in range(len(ranking.best)):
            leader, ranked = self.leaders[place], ranking.best[place]
            leader.slot, leader.score = ranked.slot, ranked.score

    def _tie(self, judge: Any, query: Query, ranking: Ranking) -> None:
        """Join the rows that were examined in vain to those with the same signature."""
        rows, nodes, heads = self.rows, self.ties.nodes, ranking.tie_heads
        heads.clear()
        for slot in ranking.examined:
            ceiling = self.ceilings.of[slot]
            if ceiling == OUTSIDE or 0 == ceiling < ranking.floor:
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
            self.ceilings.of[other if head.slot == slot else slot] = OUTSIDE

    def _untie(self, slot: int) -> None:
        if self.ties.is_behind(slot):
            self.ties.step_out(slot)
            self.ceilings.lift(slot, math.inf)
        while self.ties.has_followers(slot):
            self.ceilings.lift(self.ties.release_follower(slot), math.inf)


class FadingSignal(Signal):
    """A signal whose `tags` is a `Profile`: between a tag's uses, its strength never rises."""

    def rank(self, query: Query, ranking: Ranking) -> None:
        tags = self.tags(query)
        if not tags.repeat_search(query, ranking):
            tags.search(self, query, ranking)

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
