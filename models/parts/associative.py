"""A(t) = Σ_j R(j) · Jaccard(t, j), for a user's own tags t and a resource's tags j, the *cues*.

For each cue, the user's tags are looked up among its partners, or its partners are read in order,
whichever is less work. If that comes to more than `reads`, the weakest pairs are sampled.
"""

from typing import Any

import numpy as np

from tagstream.models.native import Byte, Int32, Struct, Vec, compiled, prefetch_blocks
from tagstream.models.parts.cooccurrence import Cooccurrence
from tagstream.models.parts.counts import Counts

IN_ORDER = 16  # so many partners are read in order in the time of one look-up, or *read*
EVERYTHING = 2**30  # as an allowance
FEWEST_PARTNERS = 8  # the allowance of the weakest cue


class AssociativeActivation(Struct):
    """Working space that holds A for one query."""

    by_tag: Vec[float]
    tags: Vec[Int32]  # those whose A is above 0
    total: float  # Σ A

    is_own: Vec[Byte]  # by tag, while `is_marked`
    is_marked: bool
    met: Vec[Int32]  # the user's tags among one cue's partners
    together: Vec[Int32]  # and the posts that each shares with that cue

    def clear(self) -> None:
        for tag in self.tags:
            self.by_tag[tag] = 0.0
        self.tags.clear()
        self.total = 0.0

    def spread(self, cues: Counts, own: Any, pairs: Cooccurrence, reads: int) -> None:
        """Work out A for the tags of the map `own`."""
        work = _work(cues, len(own.rows), pairs, IN_ORDER * reads)
        is_exact = work <= IN_ORDER * reads
        self.by_tag.pad(len(pairs.totals.rows))
        self.is_own.pad(len(pairs.totals.rows))
        self.met.pad(len(own.rows) + 1)
        self.together.pad(len(own.rows) + 1)
        self.is_marked = len(own.rows) < min(4 * work, IN_ORDER * reads)
        self._mark(own, 1)
        slot = 0
        while slot < len(cues.rows):
            cue, attention = cues.rows[slot].key, cues.rows[slot].count / cues.total
            allowance = EVERYTHING if is_exact else max(int(2 * attention * reads), FEWEST_PARTNERS)
            stride = 1 if is_exact else _stride(slot, len(cues.rows), reads // 32)
            self.total += self._spread_cue(cue, stride * attention, own, pairs, allowance)
            slot += stride
        self._mark(own, 0)

    def _mark(self, own: Any, mark: int) -> None:
        if self.is_marked:
            is_own = self.is_own.array(0, len(self.is_own))
            for row in own.rows:
                is_own[np.uint32(row.key)] = mark

    def _spread_cue(
        self, cue: int, attention: float, own: Any, pairs: Cooccurrence, allowance: int
    ) -> float:
        """Add one cue's part of A, and return its sum."""
        partners = pairs.partners(cue)
        if IN_ORDER * len(own.rows) < min(len(partners.rows), 4 * IN_ORDER * allowance):
            return self._add(self._look_up(own, partners), cue, attention, pairs)
        slot = min(len(partners.rows), 8 * allowance)
        total = self._add(self._read(own, partners, slot), cue, attention, pairs)
        while slot < len(partners.rows):
            partner, stride = partners.rows[slot], _stride(slot, len(partners.rows), allowance)
            if self.is_own[partner.key] if self.is_marked else own.find(partner.key) >= 0:
                self.met[0], self.together[0] = partner.key, partner.count
                total += stride * self._add(1, cue, attention, pairs)
            slot += stride
        return total

    # The loops below write every row, and keep it by counting it. A branch would be mispredicted.

    def _look_up(self, own: Any, partners: Counts) -> int:
        found = 0
        for row in own.rows:
            count = partners.get(row.key).count
            self.met[found], self.together[found] = row.key, count
            found += count > 0
        return found

    def _read(self, own: Any, partners: Counts, stop: int) -> int:
        met, together = self.met.array(0, len(self.met)), self.together.array(0, len(self.met))
        is_own, is_marked, found = self.is_own.array(0, len(self.is_own)), self.is_marked, 0
        left = stop
        for partner in partners.rows:
            if left == 0:
                break
            tag = partner.key
            met[np.uint64(found)], together[np.uint64(found)] = tag, partner.count
            found += is_own[np.uint32(tag)] if is_marked else own.find(tag) >= 0
            left -= 1
        return found

    def _add(self, found: int, cue: int, attention: float, pairs: Cooccurrence) -> float:
        known, total, cue_posts = len(self.tags), 0.0, pairs.posts(cue)
        self.tags.pad(known + found)
        by_tag, tags = self.by_tag.array(0, len(self.by_tag)), self.tags.array(0, len(self.tags))
        for index in range(found):
            tag, both = self.met[index], self.together[index]
            association = attention * both / (pairs.totals.rows[tag].count + cue_posts - both)
            tags[np.uint64(known)] = tag
            known += by_tag[np.uint32(tag)] == 0
            by_tag[np.uint32(tag)] += association
            total += association
        self.tags.truncate(known)
        return total


@compiled
def _work(cues: Counts, own_tags: int, pairs: Cooccurrence, limit: int) -> int:
    """What the exact sum costs, in partners read in order. Counting stops once past `limit`."""
    for slot in range(min(len(cues.rows), 64)):
        prefetch_blocks(pairs.partners(cues.rows[slot].key))
    work = 0
    for cue in cues.rows:
        work += IN_ORDER + min(len(pairs.partners(cue.key).rows), IN_ORDER * own_tags)
        if work > limit:
            break
    return work


@compiled
def _stride(slot: int, length: int, allowance: int) -> int:
    """How many rows of a list in falling order the one at `slot` stands for in a sum.

    The first 2 · `allowance` stand for themselves. Each doubling beyond costs under `allowance`.
    """
    return max(min(slot // allowance, length - slot), 1)
