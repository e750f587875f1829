"""Tags that people think of by themselves: neither they nor the resource had them before."""

from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.sources.user import Person
from tagstream.models.native import Struct
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import TaggedPost


class UnpromptedSource(Struct):
    proposals: int
    counts: Counts
    firsts: Counts  # the uses that were a tag's first on their resource

    def propose(self, sheet: Sheet[Candidate]) -> None:
        for slot in range(min(len(self.counts.rows), self.proposals)):
            row = self.counts.rows[slot]
            sheet.at(row.key).unprompted.share = row.count / self.counts.total

    def describe(self, tag: int, candidate: Candidate) -> None:
        """This needs the candidate's popularity."""
        signals, uses = candidate.unprompted, candidate.popularity.uses
        count = self.counts.get(tag).count
        signals.share, signals.rate = count / (self.counts.total + 1), count / (uses + 1)
        signals.firsts = self.firsts.get(tag).count / (uses + 1)

    def learn(self, post: TaggedPost, person: Person, given: Counts) -> None:
        """Neither the person nor the resource, which has `given`, has learned the post yet."""
        for tag in post.tags:
            if self.proposals and given.get(tag).count == 0:
                self.firsts.add(tag)
                if person.tags.get(tag).uses == 0:
                    self.counts.add(tag)
