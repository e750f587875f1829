"""Small numbers for texts."""

from tagstream.models.native import Texts, Vec, View, compiled, int64_at, prefetch

UNKNOWN = -1
_LOW = 0xFFFFFFFF


class Names(Texts):
    """Gives each distinct text the next id.

    Ids are handed out before their posts are predicted, so the number of names and the order of
    ids tell of the future. A model may use an id only as a key.
    """

    index: Vec[int]  # open addressing; a cell holds 32 bits of hash and id + 1, or 0 if it is free

    def find(self, text: View) -> int:
        """The id of a text, or `UNKNOWN`."""
        if len(self.index) == 0:
            return UNKNOWN
        return (self.index[self._cell(text, digest(text))] & _LOW) - 1

    def intern(self, text: View) -> int:
        if 4 * len(self.ends) >= 3 * len(self.index):
            self._double_index()
        hashed = digest(text)
        cell = self._cell(text, hashed)
        if self.index[cell] == 0:
            self.append(text)
            self.index[cell] = hashed & ~_LOW | len(self.ends)
        return (self.index[cell] & _LOW) - 1

    def forget_from(self, first: int) -> None:
        """Take back the ids from `first` on."""
        for name in range(first, len(self.ends)):
            self._vacate(self._cell(self.get(name), self.fingerprint(name)))
        self.truncate(first)

    def expect(self, text: View) -> None:
        """Say that a text will soon be looked for."""
        prefetch(self.index, digest(text) >> 32 & len(self.index) - 1)

    def require(self, name: int) -> None:
        if not 0 <= name < len(self.ends):
            raise IndexError("this number is not the id of a tag")

    def fingerprint(self, name: int) -> int:
        """A hash of the text alone. Seed with this, never with an id."""
        return digest(self.get(name))

    def precedes(self, first: int, second: int) -> bool:
        """Whether one text sorts before another by code point, which UTF-8 preserves."""
        return sorts_before(self.get(first), self.get(second))

    def _cell(self, text: View, hashed: int) -> int:
        mask = len(self.index) - 1
        cell = hashed >> 32 & mask
        while self.index[cell]:
            held = self.index[cell]
            if held >> 32 == hashed >> 32 and _equal(self.get((held & _LOW) - 1), text):
                break
            cell = (cell + 1) & mask
        return cell

    def _vacate(self, free: int) -> None:
        """Empty a cell, and move up those after it that a search would no longer reach."""
        mask = len(self.index) - 1
        cell = (free + 1) & mask
        while self.index[cell]:
            held = self.index[cell]
            if (cell - (held >> 32)) & mask >= (cell - free) & mask:
                self.index[free], free = held, cell
            cell = (cell + 1) & mask
        self.index[free] = 0

    def _double_index(self) -> None:
        # The old cells wait past the end of the new table while they are put back.
        old = len(self.index)
        new = max(2 * old, 64)
        self.index.pad(new + old)
        for cell in range(old):
            self.index.swap(cell, new + cell)
        for waiting in range(new, new + old):
            if self.index[waiting]:
                cell = self.index[waiting] >> 32 & new - 1
                while self.index[cell]:
                    cell = (cell + 1) & new - 1
                self.index[cell] = self.index[waiting]
        self.index.truncate(new)


@compiled
def scramble(value: int) -> int:
    """Spread every bit of a number over all 64."""
    value = (value ^ (value >> 32 & _LOW)) * 0x2545F4914F6CDD1D
    value = (value ^ (value >> 29 & 0x7FFFFFFFF)) * 0x1E3779B97F4A7C15
    return value ^ (value >> 32 & _LOW)


@compiled
def digest(text: View) -> int:
    """A hash of some bytes. Saved state holds these hashes, so it must never change."""
    hashed, tail = len(text), 0
    whole = len(text) & ~7
    for offset in range(0, whole, 8):
        hashed = scramble(hashed ^ int64_at(text, offset))
    for offset in range(whole, len(text)):
        tail = tail << 8 | text[offset]
    return scramble(scramble(hashed) ^ tail)


@compiled
def sorts_before(first: View, second: View) -> bool:
    for offset in range(min(len(first), len(second))):
        if first[offset] != second[offset]:
            return first[offset] < second[offset]
    return len(first) < len(second)


@compiled
def _equal(first: View, second: View) -> bool:
    if len(first) != len(second):
        return False
    difference = 0
    for offset in range(len(first)):
        difference |= first[offset] ^ second[offset]
    return difference == 0
