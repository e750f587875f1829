"""The resource's tags, weighed by how often this user has agreed with those who gave them."""

from tagstream.models.blend.cues import CueTable, key_of
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.sources.resource import Assignment
from tagstream.models.native import Int32, Struct, Vec, compiled
from tagstream.models.parts.events import TaggedPost


class PeerSource(Struct):
    """`latest` is always the resource's latest assignments before the post."""

    most: int  # of those that are read
    # For two people: on how many resources they have met, and on how many they had a tag in common.
    meetings: CueTable[Int32]

    def propose(self, person: int, latest: Vec[Assignment], sheet: Sheet[Candidate]) -> None:
        peer, agreement = 0, 0.0
        for index in range(max(len(latest) - self.most, 0), len(latest)):
            if latest[index].person != peer:
                peer = latest[index].person
                met = self.meetings.get(_pair(person, peer))
                agreement = (met.links.get(0) + 0.2) / (met.posts + 2)
            sheet.at(latest[index].tag).peers.agreement += agreement

    def learn(self, post: TaggedPost, person: int, latest: Vec[Assignment]) -> None:
        agrees = False
        for index in range(max(len(latest) - self.most, 0), len(latest)):
            peer = latest[index].person
            agrees |= post.tags.holds(latest[index].tag)
            if latest.get(index + 1).person != peer:
                met = self.meetings.at(_pair(person, peer))
                met.posts += 1
                if agrees:
                    met.links.pad(1)
                    met.links[0] += 1
                agrees = False


@compiled
def _pair(one: int, other: int) -> int:
    return key_of(min(one, other) << 32 | max(one, other))
