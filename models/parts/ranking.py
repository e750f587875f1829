"""The best few tags, in order."""

import math

from tagstream.models.native import Int32, Ref, Struct, Texts, Vec, View, compiled, is_checked
from tagstream.models.parts.events import Lexicon, Query
from tagstream.models.parts.names import UNKNOWN, sorts_before
from tagstream.models.parts.tables import Map
from tagstream.models.parts.ties import TieHead

POSITIVE = 1e-300
FIRST_NEW = UNKNOWN - 1  # tags that are offered by their text are numbered from here down
_SPLITTER = 2.0**17 + 1  # multiplying by it and subtracting rounds a float to 36 bits


class Ranked(Struct):
    score: float
    tag: Int32
    slot: Int32


class Ranking(Struct):
    """Keeps the best `limit` of the tags offered. Equal scores rank by the tags' text.

    Scores are rounded to 11 digits, so that rounding errors do not break ties and the order of the
    offers cannot matter.
    """

    best: Vec[Ranked]
    limit: int
    floor: float  # a lower score cannot get in
    sealed: int
    has_logarithms: bool  # whether scores may be of any sign, as they are after `seal`
    names: Ref[Lexicon]
    takes_new_tags: bool  # not if another kernel reads the ranking, and so needs ids
    new_tags: Texts

    # Working space for a `Profile` that searches on its behalf.
    worklist: Vec[Int32]
    examined: Vec[Int32]
    tie_heads: Map[TieHead]

    def open(self, query: Query, limit: int) -> None:
        """Start an empty ranking that takes positive scores."""
        self.best.clear()
        self.limit, self.floor, self.sealed, self.names = limit, POSITIVE, 0, query.names
        self.has_logarithms = False
        if len(self.new_tags.ends):
            self.new_tags.truncate(0)

    def seal(self) -> None:
        """Fix the tags so far in their places. Any score, such as a logarithm, may follow them."""
        self.sealed, self.has_logarithms = len(self.best), True
        self.floor = math.inf if self.is_full else -math.inf

    @property
    def is_full(self) -> bool:
        return len(self.best) == self.limit

    def has(self, tag: int) -> bool:
        for ranked in self.best:  # noqa: SIM110 (generators are not compiled)
            if ranked.tag == tag:
                return True
        return False

    def shuts_out(self, score: float, tag: int) -> bool:
        """Whether no lower score could get in, nor this one for a tag that sorts after `tag`."""
        if score < self.floor:
            return True
        if not self.is_full or rounded(score) > self.best.last.score:
            return False
        return not self.names.terms.precedes(tag, self.best.last.tag)

    def offer(self, tag: int, score: float) -> None:
        """Consider a tag that has not been offered before."""
        if score >= self.floor:
            self.insert(tag, score, -1)

    def offer_new(self, text: View, score: float, slot: int) -> None:
        """Consider a tag that nobody has used, and that therefore has no id."""
        if self.takes_new_tags and score >= self.floor:
            self.new_tags.append(text)
            self.insert(FIRST_NEW - (len(self.new_tags.ends) - 1), score, slot)

    def text_of(self, tag: int) -> View:
        return self.names.terms.get(tag) if tag >= 0 else self.new_tags.get(FIRST_NEW - tag)

    def insert(self, tag: int, score: float, slot: int) -> None:
        """Like `offer` for a score that reaches the floor, and remember the tag's `slot`."""
        if is_checked():
            if not 0 <= FIRST_NEW - tag < len(self.new_tags.ends):
                self.names.terms.require(tag)
            if self.has(tag):
                raise IndexError("a tag is offered twice")
        score, best = rounded(score), self.best
        place = len(best)
        if place < self.limit:
            best.push()
        while place > self.sealed:
            above = best[place - 1]
            if score < above.score:
                break
            if score == above.score and sorts_before(self.text_of(above.tag), self.text_of(tag)):
                break
            if place < self.limit:
                best[place] = above
            place -= 1
        if place < self.limit:
            ranked = best[place]
            ranked.score, ranked.tag, ranked.slot = score, tag, slot
            self._raise_floor()

    def append(self, tag: int, score: float, slot: int) -> None:
        """Add a tag at the end, with the score that it had in another ranking."""
        ranked = self.best.push()
        ranked.score, ranked.tag, ranked.slot = score, tag, slot
        self._raise_floor()

    def _raise_floor(self) -> None:
        if self.is_full:
            self.floor = self.best.last.score - abs(self.best.last.score) * 1e-10

    def scale(self, factor: float) -> None:
        """Multiply the scores, once all offers are in."""
        if factor == 0:
            self.best.clear()
        for ranked in self.best:
            ranked.score *= factor


@compiled
def rounded(score: float) -> float:
    split = score * _SPLITTER
    return split - (split - score)
