"""The one growable container. Tables, maps and queues are built from it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native.functions import compiled
from tagstream.models.native.indexing import (
    array_view,
    blank_item,
    capacity,
    item_address,
    item_size,
    swap_items,
)
from tagstream.models.native.layout import Struct
from tagstream.models.native.memory import (
    CAPACITY,
    HEADER_BYTES,
    LENGTH,
    erase,
    move_bytes,
    peek,
    reallocate,
    set_header,
    zero_bytes,
)

Item = TypeVar("Item")

MAX_LENGTH = 2**32 - 1


class Vec(Struct, Generic[Item]):
    """A list of numbers or structs, stored side by side. There are no negative indexes.

    `vec[i] = struct` copies bytes, so it is refused for structs that hold a `Vec` themselves.
    """

    is_vec: ClassVar[bool] = True
    block: int

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Item]: ...
        def __getitem__(self, index: int) -> Item: ...
        def __setitem__(self, index: int, item: Item) -> None: ...

    @property
    def last(self) -> Item:
        return self[len(self) - 1]

    def get(self, index: int) -> Item:
        """The item, or an empty one that must not be changed if there is none at `index`."""
        return self[index] if 0 <= index < len(self) else blank_item(self)

    def holds(self, number: Item) -> bool:
        found = False
        for item in self:
            found |= item == number
        return found

    def append(self, item: Item) -> None:
        length = len(self)
        if length == capacity(self):
            self.block = grown(self.block, length + 1, item_size(self))
        set_header(self.block, LENGTH, length + 1)
        self[length] = item

    def push(self) -> Item:
        """Add an empty item and return it."""
        length = len(self)
        if length == capacity(self):
            self.block = grown(self.block, length + 1, item_size(self))
        set_header(self.block, LENGTH, length + 1)
        zero_bytes(item_address(self, length), item_size(self))
        return self[length]

    def pad(self, length: int) -> None:
        """Add empty items until there are at least `length`."""
        old = len(self)
        if length > old:
            if length > capacity(self):
                self.block = grown(self.block, length, item_size(self))
            set_header(self.block, LENGTH, length)
            zero_bytes(item_address(self, old), (length - old) * item_size(self))

    def truncate(self, length: int) -> None:
        """Drop the items from `length` on. The room stays; `erase(vec)` gives it back."""
        if length < len(self):
            if length < 0:
                raise IndexError("an index is out of range")
            for index in range(length, len(self)):
                erase(self[index])
            set_header(self.block, LENGTH, length)

    def clear(self) -> None:
        self.truncate(0)

    def insert(self, index: int) -> Item:
        """Put an empty item at `index` and return it."""
        if not 0 <= index <= len(self):
            raise IndexError("an index is out of range")
        following = len(self) - index
        self.push()
        size = item_size(self)
        move_bytes(item_address(self, index + 1), item_address(self, index), following * size)
        zero_bytes(item_address(self, index), size)
        return self[index]

    def drop_first(self, count: int) -> None:
        if count > 0:
            if count > len(self):
                raise IndexError("an index is out of range")
            for index in range(count):
                erase(self[index])
            kept = len(self) - count
            move_bytes(item_address(self, 0), item_address(self, count), kept * item_size(self))
            zero_bytes(item_address(self, kept), count * item_size(self))
            set_header(self.block, LENGTH, kept)

    def assign(self, other: "Vec[Item]", start: int, stop: int) -> None:
        """Become a copy of part of another `Vec` whose items hold no `Vec`."""
        self.clear()
        for index in range(start, stop):
            self.append(other[index])

    def swap(self, first: int, second: int) -> None:
        swap_items(self, first, second)

    def array(self, start: int, stop: int) -> NDArray[Any]:
        """A NumPy view of some numbers, at their stored width, for loops that should vectorise."""
        return array_view(self, start, stop)  # type: ignore[no-any-return]

    def row(self, index: int, width: int) -> NDArray[Any]:
        """Such a view of one row, if the numbers are rows of `width`."""
        return array_view(self, index * width, index * width + width)  # type: ignore[no-any-return]


@compiled
def grown(block: int, needed: int, size: int) -> int:
    """`block`, moved if need be so that it has room for `needed` items of `size` bytes."""
    if needed > MAX_LENGTH:
        raise MemoryError("a table of the model's state has reached 2^32 entries")
    length = peek(block, np.uint32) if block else 0
    wanted = min(max(needed, length + length // 4), MAX_LENGTH)
    # Allocators hand out 8 more than a multiple of 16, so ask for all of that.
    room = (wanted * size + 15) // 16 * 16
    block = int(reallocate(block, HEADER_BYTES + room))
    if block == 0:
        raise MemoryError("the model's state does not fit in memory")
    set_header(block, LENGTH, length)
    set_header(block, CAPACITY, min(room // size, MAX_LENGTH))
    return block
