"""A user's past gaps between posts, searchable by length."""

from tagstream.models.native import Struct, Vec, compiled


class Gap(Struct):
    length: float
    similarity: float  # of the two posts on either side
    order: int


class NearGap(Struct):
    distance: float
    similarity: float
    order: int


class Nearest(Struct):
    """The nearest gaps so far, the latest first among equally near ones."""

    found: Vec[NearGap]
    k: int

    def offer(self, gap: Gap, distance: float) -> bool:
        """Keep the gap if it is near enough, and say whether it was."""
        place = len(self.found)
        while place:
            other = self.found[place - 1]
            if other.distance < distance or (
                other.distance == distance and other.order > gap.order
            ):
                break
            place -= 1
        if place == self.k:
            return False
        self.found.truncate(self.k - 1)
        new = self.found.insert(place)
        new.distance, new.similarity, new.order = distance, gap.similarity, gap.order
        return True

    def search(self, gaps: Vec[Gap], length: float) -> None:
        start = _count_up_to(gaps, length)
        for index in range(start - 1, -1, -1):
            if not self.offer(gaps[index], length - gaps[index].length):
                break
        while start < len(gaps):
            stop = _count_up_to(gaps, gaps[start].length)
            for index in range(stop - 1, start - 1, -1):
                if not self.offer(gaps[index], gaps[index].length - length):
                    return
            start = stop


class Gaps(Struct):
    """Two lists in order of length, then age. New gaps enter the short one, which is cheap."""

    settled: Vec[Gap]
    recent: Vec[Gap]

    def add(self, length: float, similarity: float) -> None:
        order = len(self.settled) + len(self.recent)
        gap = self.recent.insert(_count_up_to(self.recent, length))
        gap.length, gap.similarity, gap.order = length, similarity, order
        if len(self.recent) ** 2 > 16 * len(self.settled) + 4096:
            self._settle()

    def find_nearest(self, length: float, k: int, nearest: Nearest) -> None:
        nearest.found.clear()
        nearest.k = k
        nearest.search(self.settled, length)
        nearest.search(self.recent, length)

    def _settle(self) -> None:
        old = len(self.settled)
        self.settled.pad(old + len(self.recent))
        for new in range(len(self.recent) - 1, -1, -1):
            while old and self.settled[old - 1].length > self.recent[new].length:
                self.settled[old + new] = self.settled[old - 1]
                old -= 1
            self.settled[old + new] = self.recent[new]
        self.recent.clear()


@compiled
def _count_up_to(gaps: Vec[Gap], length: float) -> int:
    low, high = 0, len(gaps)
    while low < high:
        middle = (low + high) // 2
        if gaps[middle].length <= length:
            low = middle + 1
        else:
            high = middle
    return low
