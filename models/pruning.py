"""Removing users and resources from any state, by its layout alone, and renumbering the rest.

All the lists at one place in a layout are handled together, as one array of their items. Parts
that mention no user or resource are never visited.
"""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import State, entry, erase
from tagstream.models.native.layout import StructType, VecType, dtype_of
from tagstream.models.native.memory import HEADER_BYTES, LENGTH, move_bytes, set_header
from tagstream.models.native.state import _gather
from tagstream.models.parts.names import UNKNOWN, Names
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map, indexed_by

Mask = NDArray[np.bool_]
Values = NDArray[Any]

TABLES = (ByUser.ids_of, ByResource.ids_of)


@dataclass(frozen=True)
class Part:
    """A struct within a `State`, which an `entry` function takes as it would the whole."""

    layout: StructType
    address: int

    @property
    def _numba_type_(self) -> StructType:
        return self.layout


def part_of(whole: State | Part, field: str) -> Part:
    return Part(whole.layout.fields[field].type, whole.address + whole.layout.offset(field))


class Pruning:
    """`kept` says, for `"user"` and for `"resource"`, which ids stay. They keep their order."""

    def __init__(self, kept: Mapping[str, Mask]) -> None:
        # With one more at the end, so that UNKNOWN, as an index, finds itself.
        self.numbers = {
            what: np.append(np.where(stays, stays.cumsum() - 1, UNKNOWN), UNKNOWN).astype(np.int32)
            for what, stays in kept.items()
        }

    def apply(self, state: State) -> None:
        """Drop the others' rows, and each row that names one. An id elsewhere becomes UNKNOWN."""
        dtype = state.layout.dtype
        memory = (ctypes.c_char * dtype.itemsize).from_address(state.address)
        self._prune(state.layout, np.frombuffer(memoryview(memory), dtype))

    def apply_to_names(self, lexicon: State) -> None:
        for what, numbers in self.numbers.items():
            text, ends = lexicon[f"{what}s.text"].copy(), lexicon[f"{what}s.ends"].copy()
            _intern_anew(part_of(lexicon, f"{what}s"), text.ctypes.data, ends, numbers)

    def _prune(self, kind: Any, values: Values, id_of: str | None = None) -> None:
        if id_of:
            values[:] = self.numbers[id_of][values]
        elif not _mentions_ids(kind):
            return
        elif isinstance(kind, VecType):
            self._prune_lists(kind, values, None)
        elif what := indexed_by(kind):
            self._prune_lists(kind.fields["rows"].type, values["rows"], what)
        else:
            for name, field in kind.fields.items():
                if field.is_saved:
                    self._prune(field.type, values[name], field.id_of)
            if issubclass(kind.cls, Map):
                _reindex(kind, values)

    def _prune_lists(self, kind: VecType, lists: Values, indexed_by: str | None) -> None:
        lengths, items = _items(kind, lists)
        ends, stays = lengths.cumsum(dtype=np.int64), np.ones(len(items), bool)
        if indexed_by:
            ids = np.arange(len(items)) - np.repeat(ends - lengths, lengths)
            stays = self.numbers[indexed_by][ids] != UNKNOWN
        else:
            for ids, what in _own_ids(kind.item, items, kind.item_id_of):
                stays &= (self.numbers[what][ids] != UNKNOWN) | (ids == UNKNOWN)
        whole_items = items.view((np.void, items.itemsize))  # which NumPy copies much faster
        kept, dropped = (whole_items[rows].view(items.dtype) for rows in (stays, ~stays))
        self._prune(kind.item, kept, kind.item_id_of)
        kept_lengths = np.diff(np.append(0, stays.cumsum())[ends], prepend=0)
        _put_back(lists["block"].copy(), kept_lengths, kept.ctypes.data, kept.itemsize)
        _free(kind.item, dropped)


def _items(kind: VecType, lists: Values) -> tuple[NDArray[np.uint32], Values]:
    """The lengths of some lists, and a shallow copy of their items, end to end."""
    dtype = dtype_of(kind.item)
    lengths, items = _gather(lists["block"].copy(), dtype.itemsize)
    return lengths, items.view(dtype)


def _free(kind: Any, values: Values) -> None:
    if isinstance(kind, VecType):
        if isinstance(kind.item, StructType):
            _free(kind.item, _items(kind, values)[1])
        _release(State(_Keys()), values["block"].copy())
    elif isinstance(kind, StructType):
        for name, field in kind.fields.items():
            if not field.is_ref:
                _free(field.type, values[name])


def _reindex(kind: StructType, maps: Values) -> None:
    lengths, rows = _items(kind.fields["rows"].type, maps["rows"])
    indexes = maps["index"]["block"].copy()
    _index(State(_Keys()), lengths, rows["key"].astype(np.int64), indexes)
    maps["index"]["block"] = indexes


@cache
def _mentions_ids(kind: Any) -> bool:
    if isinstance(kind, VecType):
        return bool(kind.item_id_of) or _mentions_ids(kind.item)
    if not isinstance(kind, StructType):
        return False
    saved = [field for field in kind.fields.values() if field.is_saved]
    return bool(indexed_by(kind)) or any(f.id_of or _mentions_ids(f.type) for f in saved)


def _own_ids(kind: Any, values: Values, id_of: str | None) -> list[tuple[Values, str]]:
    """The columns of the ids that values hold themselves, not in lists, and what they stand for."""
    if id_of:
        return [(values, id_of)]
    if isinstance(kind, VecType) or not isinstance(kind, StructType):
        return []
    saved = ((name, field) for name, field in kind.fields.items() if field.is_saved)
    return [ids for name, field in saved for ids in _own_ids(field.type, values[name], field.id_of)]


class _Keys(Map[Keyed]):
    """Stands in for a map of any rows, and borrows its index."""


@entry
def _index(
    stand_in: _Keys, lengths: NDArray[np.uint32], keys: NDArray[np.int64], blocks: NDArray[np.int64]
) -> None:
    read = 0
    for number in range(len(lengths)):
        stand_in.rows.clear()
        for _ in range(lengths[number]):
            stand_in.rows.push().key = keys[read]
            read += 1
        stand_in.index.block = blocks[number]
        stand_in.reindex()
        blocks[number], stand_in.index.block = stand_in.index.block, 0


@entry
def _release(stand_in: _Keys, blocks: NDArray[np.int64]) -> None:
    for block in blocks:
        stand_in.index.block = block
        erase(stand_in.index)


@entry
def _put_back(blocks: NDArray[np.int64], lengths: NDArray[np.int64], items: int, size: int) -> None:
    for number in range(len(blocks)):
        if blocks[number]:
            set_header(blocks[number], LENGTH, lengths[number])
            move_bytes(blocks[number] + HEADER_BYTES, items, lengths[number] * size)
            items += lengths[number] * size


@entry
def _intern_anew(
    names: Names, text: int, ends: NDArray[np.int64], numbers: NDArray[np.int32]
) -> None:
    erase(names)
    start = 0
    for name in range(len(ends)):
        if numbers[name] != UNKNOWN:
            names.intern(text + start, ends[name] - start)
        start = ends[name]
