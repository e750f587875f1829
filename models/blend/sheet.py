"""Working space with a row for each tag that has come up."""

from typing import Generic, TypeVar

from tagstream.models.native import Struct, Vec
from tagstream.models.parts.tally import Tally

Row = TypeVar("Row")


class Sheet(Struct, Generic[Row]):
    """`rows` are in the order in which their tags came up."""

    tags: Tally
    rows: Vec[Row]

    def at(self, tag: int) -> Row:
        slot = self.tags.find(tag)
        if slot >= 0:
            return self.rows[slot]
        self.tags.at(tag)
        return self.rows.push()

    def tag(self, slot: int) -> int:
        return self.tags.rows[slot].key

    def clear(self) -> None:
        self.tags.clear()
        self.rows.clear()
