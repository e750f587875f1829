"""Small numbers for texts."""

import numpy as np

from tagstream.models.native import Byte, Struct, Vec, compiled
from tagstream.models.native.memory import move_bytes, peek
from tagstream.models.parts.prefetch import prefetch

UNKNOWN = -1
_LOW = 0xFFFFFFFF


class Names(Struct):
    """Gives each distinct text the next id. A text is the address and length of its UTF-8.

    Ids are handed out before their posts are predicted, so the number of names and the order of
    ids tell of the future. A model may use an id only as a key.
    """

    text: Vec[Byte]
    ends: Vec[int]
    index: Vec[int]  # open addressing; a cell holds 32 bits of hash and id + 1, or 0 if it is free

    def find(self, address: int, length: int) -> int:
        """The id of a text, or `UNKNOWN`."""
        if len(self.index) == 0:
            return UNKNOWN
        return (self.index[self._cell(address, length, digest(address, length))] & _LOW) - 1

    def intern(self, address: int, length: int) -> int:
        if 4 * len(self.ends) >= 3 * len(self.index):
            self._double_index()
        hashed = digest(address, length)
        cell = self._cell(address, length, hashed)
        if self.index[cell] == 0:
            start = len(self.text)
            self.text.pad(start + length)
            move_bytes(self.text.address(start), address, length)
            self.ends.append(start + length)
            self.index[cell] = hashed & ~_LOW | len(self.ends)
        return (self.index[cell] & _LOW) - 1

    def expect(self, address: int, length: int) -> None:
        """Say that a text will soon be looked for."""
        prefetch(self.index.address(digest(address, length) >> 32 & len(self.index) - 1))

    def start(self, name: int) -> int:
        return self.ends.get(name - 1)

    def fingerprint(self, name: int) -> int:
        """A hash of the text alone. Seed with this, never with an id."""
        return digest(self.text.address(self.start(name)), self.ends[name] - self.start(name))

    def precedes(self, first: int, second: int) -> bool:
        """Whether one text sorts before another by code point, which UTF-8 preserves."""
        a, b = self.start(first), self.start(second)
        while a < self.ends[first] and b < self.ends[second]:
            if self.text[a] != self.text[b]:
                return self.text[a] < self.text[b]
            a, b = a + 1, b + 1
        return b < self.ends[second]

    def _cell(self, address: int, length: int, hashed: int) -> int:
        mask = len(self.index) - 1
        cell = hashed >> 32 & mask
        while self.index[cell]:
            if self.index[cell] >> 32 == hashed >> 32:
                name = (self.index[cell] & _LOW) - 1
                start = self.start(name)
                stored = self.text.address(start)
                if self.ends[name] - start == length and _equal(stored, address, length):
                    break
            cell = (cell + 1) & mask
        return cell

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
def digest(address: int, length: int) -> int:
    """A hash of some bytes. Saved state holds these hashes, so it must never change."""
    hashed, tail = length, 0
    whole = length & ~7
    for offset in range(0, whole, 8):
        hashed = scramble(hashed ^ peek(address + offset, np.int64))
    for offset in range(whole, length):
        tail = tail << 8 | peek(address + offset, np.uint8)
    return scramble(scramble(hashed) ^ tail)


@compiled
def _equal(first: int, second: int, length: int) -> bool:
    difference = 0
    for offset in range(length):
        difference |= peek(first + offset, np.uint8) ^ peek(second + offset, np.uint8)
    return difference == 0
