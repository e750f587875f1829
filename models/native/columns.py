"""All the lists at one place in a layout, handled together as one array of their items.

`lists` is a NumPy array of `Vec`s. Items are copied shallowly: they still own their inner lists.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native.compiler import entry
from tagstream.models.native.layout import StructType, VecType, dtype_of
from tagstream.models.native.memory import (
    HEADER_BYTES,
    LENGTH,
    free_block,
    move_bytes,
    peek,
    set_header,
)
from tagstream.models.native.vec import grown

Values = NDArray[Any]


def items_of(kind: VecType, lists: Values) -> tuple[NDArray[np.uint32], Values]:
    """The lengths of some lists, and their items, end to end."""
    dtype = dtype_of(kind.item)
    lengths, items = _gather(lists["block"].copy(), dtype.itemsize)
    return lengths, items.view(dtype)


def set_items(lists: Values, lengths: Values, items: Values) -> None:
    """Give the lists these lengths and items. What their old items held is not freed."""
    if lengths.shape != lists.shape or lengths.sum() != len(items):
        raise ValueError("the lengths do not fit the lists and their items")
    blocks, items = lists["block"].copy(), np.ascontiguousarray(items)
    try:
        _scatter(blocks, lengths.astype(np.uint32), items.ctypes.data, items.itemsize)
    finally:
        lists["block"] = blocks


def free(kind: Any, values: Values) -> None:
    """Free all that these values hold. Nothing may use them afterwards."""
    if isinstance(kind, VecType):
        if isinstance(kind.item, StructType):
            free(kind.item, items_of(kind, values)[1])
        _free(values["block"].copy())
    elif isinstance(kind, StructType):
        for name, field in kind.fields.items():
            if not field.is_ref:
                free(field.type, values[name])


@entry
def _gather(blocks: NDArray[np.int64], size: int) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    lengths, total = np.empty(len(blocks), np.uint32), 0
    for index in range(len(blocks)):
        lengths[index] = peek(blocks[index], np.uint32) if blocks[index] else 0
        total += lengths[index] * size
    items = np.empty(total, np.uint8)
    target = np.int64(items.ctypes.data)
    for index in range(len(blocks)):
        move_bytes(target, blocks[index] + HEADER_BYTES, lengths[index] * size)
        target += lengths[index] * size
    return lengths, items


@entry
def _scatter(
    blocks: NDArray[np.int64], lengths: NDArray[np.uint32], source: int, size: int
) -> None:
    for index in range(len(lengths)):
        length, block = int(lengths[index]), blocks[index]
        if length > (peek(block, np.uint32) if block else 0):
            blocks[index] = block = grown(block, length, size)
        if block:
            set_header(block, LENGTH, length)
            move_bytes(block + HEADER_BYTES, source, length * size)
            source += length * size


@entry
def _free(blocks: NDArray[np.int64]) -> None:
    for block in blocks:
        free_block(block)
