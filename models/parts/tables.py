"""Where state is kept: a row for each user, resource or term, and small maps inside the rows."""

from typing import Any, Generic, TypeVar

from tagstream.models.native import Int32, Struct, Vec
from tagstream.models.native.layout import StructType

Row = TypeVar("Row")

SCAN_LIMIT = 8  # up to this many rows, looking at each is faster than hashing


class ById(Struct, Generic[Row]):
    """A row for every id. Use the subclass that says what the ids stand for."""

    rows: Vec[Row]

    def get(self, key: int) -> Row:
        """The row, for reading. That of an unknown id is empty."""
        return self.rows.get(key)

    def at(self, key: int) -> Row:
        """The row, for changing."""
        self.rows.pad(key + 1)
        return self.rows[key]


class ByUser(ById[Row]):
    ids_of = "user"


class ByResource(ById[Row]):
    ids_of = "resource"


def indexed_by(kind: StructType) -> str | None:
    """`"user"` or `"resource"`, if the type is a table of those."""
    return getattr(kind.cls, "ids_of", None)


class ByTerm(ById[Row]):
    """A row for each tag or title word; the two share one set of ids."""


class Keyed(Struct):
    key: Int32


class LastUse(Keyed):
    time: float


KeyedRow = TypeVar("KeyedRow", bound=Keyed)


class Map(Struct, Generic[KeyedRow]):
    """Rows found by their `key`, and numbered by *slots* in the order in which they were added."""

    rows: Vec[KeyedRow]
    index: Vec[Int32]  # open addressing; a cell holds slot + 1, or 0 if it is free

    def find(self, key: int) -> int:
        """The slot of `key`, or -1."""
        if len(self.index):
            return self.index[self._cell(key)] - 1
        for slot in range(len(self.rows)):
            if self.rows[slot].key == key:
                return slot
        return -1

    def slot_for(self, key: int) -> int:
        """The slot of `key`, which gets an empty row if it is new."""
        slot = self.find(key)
        if slot < 0:
            slot = len(self.rows)
            self.rows.push().key = key
            if slot >= SCAN_LIMIT:
                if 3 * slot >= 2 * len(self.index):
                    self.reindex()
                else:
                    self.index[self._cell(key)] = slot + 1
        return slot

    def get(self, key: int) -> KeyedRow:
        """The row, for reading. That of an unknown key is empty."""
        return self.rows.get(self.find(key))

    def at(self, key: int) -> KeyedRow:
        """The row, for changing."""
        return self.rows[self.slot_for(key)]

    def swap(self, first: int, second: int) -> None:
        """Exchange the slots of two rows."""
        if len(self.index):
            self.index.swap(self._cell(self.rows[first].key), self._cell(self.rows[second].key))
        self.rows.swap(first, second)

    def clear(self) -> None:
        self.rows.clear()
        self.index.clear()

    def keep_only(self, keys: Any, terms: Any) -> None:
        """Drop the rows whose keys are not in the map `keys`. A subclass also mends its order."""
        self.drop_others(keys)

    def drop_others(self, keys: Any) -> bool:
        """Whether any row had to go. The rest keep their order."""
        kept = 0
        for slot in range(len(self.rows)):
            if keys.find(self.rows[slot].key) >= 0:
                self.rows.swap(slot, kept)
                kept += 1
        return self.truncate(kept)

    def truncate(self, length: int) -> bool:
        """Drop the rows from slot `length` on, and say whether there were any."""
        if length >= len(self.rows):
            return False
        self.rows.truncate(length)
        self.reindex()
        return True

    def reindex(self) -> None:
        """Rebuild the index. Call this after removing or reordering `rows` directly."""
        self.index.clear()
        if len(self.rows) > SCAN_LIMIT:
            cells = 16
            while cells < 2 * len(self.rows):
                cells *= 2
            self.index.pad(cells)
            for slot in range(len(self.rows)):
                self.index[self._cell(self.rows[slot].key)] = slot + 1

    def _cell(self, key: int) -> int:
        mask = len(self.index) - 1
        cell = (key * 0x1E3779B97F4A7C15 >> 32) & mask
        while self.index[cell] and self.rows[self.index[cell] - 1].key != key:
            cell = (cell + 1) & mask
        return cell
