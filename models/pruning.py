"""Removing users and resources from any state, by its layout alone, and renumbering the rest.

All the lists at one place in a layout are handled together, as one array of their items. Parts
that mention no user or resource are never visited.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import Int32, State, Struct, Vec, entry, erase, view
from tagstream.models.native.columns import free, items_of, set_items
from tagstream.models.native.layout import StructType, VecType
from tagstream.models.native.state import part_of
from tagstream.models.parts.names import UNKNOWN, Names
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map, indexed_by

Mask = NDArray[np.bool_]
Values = NDArray[Any]

TABLES = (ByUser.ids_of, ByResource.ids_of)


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
        self._prune(state.layout, state.record)

    def apply_to_names(self, lexicon: State) -> None:
        for what, numbers in self.numbers.items():
            text, ends = lexicon[f"{what}s.text"].copy(), lexicon[f"{what}s.ends"].copy()
            _intern_anew(part_of(lexicon, f"{what}s"), text, ends, numbers)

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
        lengths, items = items_of(kind, lists)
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
        set_items(lists, kept_lengths, kept)
        free(kind.item, dropped)


def _reindex(kind: StructType, maps: Values) -> None:
    lengths, rows = items_of(kind.fields["rows"].type, maps["rows"])
    indexer = State(_Indexer())
    _index(indexer, lengths, rows["key"].astype(np.int64))
    set_items(maps["index"], indexer["lengths"], indexer["cells"])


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


class _Indexer(Struct):
    """Makes the indexes of many maps from their keys, and lays them end to end."""

    map: Map[Keyed]
    lengths: Vec[int]
    cells: Vec[Int32]


@entry
def _index(indexer: _Indexer, lengths: NDArray[np.uint32], keys: NDArray[np.int64]) -> None:
    read = 0
    for length in lengths:
        indexer.map.clear()
        for _ in range(length):
            indexer.map.rows.push().key = keys[read]
            read += 1
        indexer.map.reindex()
        indexer.lengths.append(len(indexer.map.index))
        for cell in indexer.map.index:
            indexer.cells.append(cell)


@entry
def _intern_anew(
    names: Names, text: NDArray[np.uint8], ends: NDArray[np.int64], numbers: NDArray[np.int32]
) -> None:
    erase(names)
    start = 0
    for name in range(len(ends)):
        if numbers[name] != UNKNOWN:
            names.intern(view(text, start, ends[name]))
        start = ends[name]
