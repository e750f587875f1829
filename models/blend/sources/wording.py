"""Tags that share words with others: "dark comedy" on the resource speaks for "black comedy"."""

from tagstream.models.blend.cues import CueTable, key_of
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.sources.user import Person
from tagstream.models.blend.stems import read_stems
from tagstream.models.native import Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parts.counts import Count, Counts
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.tables import Keyed, Map

MOST_WORDS = 4  # of a tag
MOST_TAGS = 6  # of a user's that are listed under a stem


class Worded(Keyed):
    stems: Vec[Int32]  # as cues


class WordingSource(Struct):
    most_read: int  # of the resource's tags, the most used first
    tags: Map[Worded]
    having: Map[Count]  # how many tags have each stem
    own: CueTable[Int32]  # for a person and a stem: how many of their tags have it, and the latest

    present: Scratch[Map[Count]]  # how many of the resource's tags have each stem
    stems: Scratch[Vec[int]]

    def propose(self, person: int, given: Counts, sheet: Sheet[Candidate]) -> None:
        """`given` is what the resource has."""
        self.present.clear()
        for slot in range(min(len(given.rows), self.most_read)):
            for stem in self.tags.get(given.rows[slot].key).stems:
                self.present.at(stem).count += 1
        for present in self.present.rows:
            cue = self.own.get(_own(person, present.key))
            for tag in cue.links:
                if given.get(tag).count == 0:
                    sheet.at(tag).wording.own_match += 1 / cue.posts

    def describe(self, tag: int, candidate: Candidate) -> None:
        """This needs the candidate's uses on the resource."""
        if len(self.present.rows) == 0:
            return
        stems, signals = self.tags.get(tag).stems, candidate.wording
        for stem in stems:
            if self.present.get(stem).count > (candidate.resource.uses > 0):
                signals.on_resource += 1 / len(stems)
                signals.rarest = max(signals.rarest, 1 / self.having.get(stem).count)

    def learn(self, post: TaggedPost, person: Person) -> None:
        """`person` has not learned the post yet."""
        for tag in post.tags:
            if self.most_read and person.tags.get(tag).uses == 0:
                stems = self.tags.at(tag).stems
                if len(stems) == 0:
                    read_stems(self.stems, post.names.terms.get(tag), MOST_WORDS, True)
                    for stem in self.stems:
                        stems.append(key_of(stem))
                        self.having.at(key_of(stem)).count += 1
                for stem in stems:
                    cue = self.own.at(_own(person.number, stem))
                    cue.links.pad(cue.posts % MOST_TAGS + 1)
                    cue.links[cue.posts % MOST_TAGS] = tag
                    cue.posts += 1


@compiled
def _own(person: int, stem: int) -> int:
    return key_of(person << 32 | stem)
