"""Another model's answer to the same query."""

import math

from tagstream.models.blend.new_tags import NewTags
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.native import Struct, Texts, Vec
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query


class AdviceSource(Struct):
    """Python fills it before each call or round, with an answer for each of the coming queries."""

    first_serial: int
    ends: Vec[int]  # of each answer
    tags: Texts
    scores: Vec[float]  # finite and falling; 0 if the model gives none

    def propose(
        self, query: Query, used: Counts, sheet: Sheet[Candidate], new_tags: NewTags
    ) -> None:
        """`used` has every tag that has been learned. An id alone may come from a later post."""
        row = query.serial - self.first_serial
        start, stop, total = self.ends.get(row - 1), self.ends.get(row), 0.0
        for place in range(start, stop):
            total += math.exp(self.scores[place] - self.scores[start])
        for place in range(start, stop):
            text, score = self.tags.get(place), self.scores[place]
            tag = query.names.terms.find(text)
            if used.get(tag).count:
                signals = sheet.at(tag).adviser
            else:
                slot = new_tags.slot_for(text)
                if slot < 0:
                    continue
                signals = new_tags.rows[slot].adviser
            signals.rank, signals.score = 1 / (place - start + 1), max(score, 0.0)
            signals.share = math.exp(score - self.scores[start]) / total
