"""A list for each cue, in bounded space. A cue is any hash: of a word, a host, a tag."""

from typing import Generic, TypeVar

from tagstream.models.native import Int32, Struct, Vec, compiled, erase
from tagstream.models.parts.names import scramble

WAYS = 4  # the places that a cue may take in the table
MOST_CUES = 2**18

Item = TypeVar("Item")


@compiled
def key_of(name: int) -> int:
    """A hash as a positive 32-bit number."""
    return (scramble(name) & 0x3FFFFFFF) + 1


class Cue(Struct, Generic[Item]):
    key: Int32
    posts: Int32  # 0 in a free place
    links: Vec[Item]


class CueTable(Struct, Generic[Item]):
    """A hash table that grows to `MOST_CUES`. A cue that finds no place takes a rare one's."""

    places: Vec[Cue[Item]]
    taken: int

    def find(self, key: int) -> int:
        """The cue's place, or else the best one for it."""
        first = key * WAYS & len(self.places) - 1
        best = first
        for place in range(first, first + WAYS):
            if self.places[place].key == key:
                return place
            if self.places[place].posts < self.places[best].posts:
                best = place
        return best

    def get(self, key: int) -> Cue[Item]:
        place = self.find(key) if len(self.places) else -1
        return self.places.get(place if self.places.get(place).key == key else -1)

    def at(self, key: int) -> Cue[Item]:
        if len(self.places) <= min(2 * self.taken, MOST_CUES // 2):
            self._double()
        cue = self.places[self.find(key)]
        if cue.key != key:
            self.taken += cue.posts == 0
            erase(cue)
            cue.key = key
        return cue

    def _double(self) -> None:
        old = len(self.places)
        self.places.pad(max(2 * old, 1024))
        for place in range(old):
            if self.places[place].key * WAYS & old:
                self.places.swap(place, old + place)
