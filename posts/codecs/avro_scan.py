"""A compiled loop that finds every value in many Avro messages, without building any.

A schema comes as a list of steps, each an operation and its argument. The loop runs through them
once for each message.
"""

import numpy as np

from tagstream.posts.arrays import Integers, Mask
from tagstream.posts.compiling import BYTES, LIST, TABLE, Bytes, compiled, inlined

NUMBER = 0
"""A zigzag varint."""
SIZED = 1
"""Bytes that follow their length."""
FIXED = 2
"""As many bytes as the argument says."""
BRANCH = 3
"""A number below the argument. So many steps are skipped: a union has a `JUMP` for each branch."""
JUMP = 4
"""Go to the step that the argument names."""
OPEN = 5
"""An array or a map begins. Its value is the number of items."""
ITEM = 6
"""Comes after `OPEN`. Go on to read an item, or to the argument's step if none is left."""

_DAMAGED = 1 << 40  # a position past the end of any message


@inlined
def _read_number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    rest = 0
    for shift in range(0, 64, 7):
        if at >= end:
            break
        byte, at = int(data[at]), at + 1
        rest |= np.int64(byte & 0x7F) << shift  # type: ignore[assignment]
        if byte < 0x80:
            if shift == 63 and byte > 1:
                break
            return (rest >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(rest & 1), at
    return 0, _DAMAGED


@compiled(BYTES, LIST, TABLE)
def scan(data: Bytes, bounds: Integers, steps: Integers) -> tuple[Mask, Integers]:
    """Which messages fit the steps, and three rows: their values' steps, numbers and starts.

    The number of some bytes is their length.
    """
    fits = np.zeros(len(bounds) - 1, np.bool_)
    found = np.empty((3, len(data) + 2), np.int64)  # each value takes a byte, unless it is damaged
    items_left, opened_at = np.zeros(len(steps), np.int64), np.zeros(len(steps), np.int64)
    count = 0
    for message in range(len(fits)):
        at, end, step, count_before = bounds[message], bounds[message + 1], 0, count
        while step < len(steps) and at <= end:
            operation, argument = steps[step, 0], steps[step, 1]
            if operation == JUMP:
                step = argument
                continue
            if operation == ITEM:
                if not items_left[step]:
                    items, at = _read_number(data, at, end)
                    if items < 0:  # then the block's size in bytes follows
                        items, (_, at) = -items, _read_number(data, at, end)
                    if not 0 <= items <= end - at:
                        at = _DAMAGED
                    items_left[step] = items
                    found[1, opened_at[step]] += items
                items_left[step] -= 1
                step = step + 1 if items_left[step] >= 0 else argument
                continue
            number, following = 0, step + 1
            if operation == OPEN:
                items_left[following], opened_at[following] = 0, count
            elif operation == FIXED:
                number = argument
            else:
                number, at = _read_number(data, at, end)
            found[0, count], found[1, count], found[2, count] = step, number, at
            count += 1
            if operation in (SIZED, FIXED):
                at = at + number if 0 <= number <= end - at else _DAMAGED
            elif operation == BRANCH:
                following += number if 0 <= number < argument else len(steps)
                at = at if 0 <= number < argument else _DAMAGED
            step = following
        fits[message] = at == end
        if at != end:
            count = count_before
    return fits, found[:, :count]
