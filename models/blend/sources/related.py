"""Tags that go with those that the resource already has."""

from tagstream.models.blend.associations import Associations
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.native import Int32, Scratch, Struct, Vec
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.names import Names, scramble

CUES = 10  # of the resource's tags, the most used first


class RelatedSource(Struct):
    """`given` is always what the resource had before the post."""

    weight: float  # of the strongest cue
    following: Associations
    preceding: Associations
    own_following: Associations
    present: Scratch[Vec[Int32]]

    def propose(self, query: Query, person: int, given: Counts, sheet: Sheet[Candidate]) -> None:
        following, preceding, own = self.following, self.preceding, self.own_following
        self._read(query.names.terms, person, given)
        for slot in range(following.recall()):
            following.report(slot, sheet.at(following.found.tag(slot)).following)
        for slot in range(preceding.recall()):
            preceding.report(slot, sheet.at(preceding.found.tag(slot)).preceding)
        for slot in range(own.recall()):
            own.report(slot, sheet.at(own.found.tag(slot)).own_following)

    def learn(self, post: TaggedPost, person: int, given: Counts) -> None:
        self._read(post.names.terms, person, given)
        self.following.learn(post.tags)
        self.own_following.learn(post.tags)

        # Here the roles are reversed: the tags that are new to the resource are the cues.
        self.preceding.clear()
        self.present.clear()
        for slot in range(min(len(given.rows), CUES)):
            self.present.append(given.rows[slot].key)
        for slot in range(min(len(post.tags), CUES)):
            tag = post.tags[slot]
            if given.get(tag).count == 0:
                self.preceding.cue(post.names.terms.fingerprint(tag), self.weight)
                self.present.append(tag)
        self.preceding.learn(self.present)

    def _read(self, terms: Names, person: int, given: Counts) -> None:
        self.following.clear()
        self.preceding.clear()
        self.own_following.clear()
        for slot in range(min(len(given.rows), CUES)):
            name = terms.fingerprint(given.rows[slot].key)
            weight = self.weight * given.rows[slot].count / given.rows[0].count
            self.following.cue(name, weight)
            self.preceding.cue(name, weight)
            self.own_following.cue(name ^ scramble(person), weight)
