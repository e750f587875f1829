"""Removing users and resources from any state, by its layout alone, and renumbering the rest.

The work is done on the flat columns of `State.to_arrays`, so no model needs code of its own for it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import State, entry
from tagstream.models.native.layout import StructType, VecType
from tagstream.models.native.state import saved_fields
from tagstream.models.parts.names import UNKNOWN, Names
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map

Mask = NDArray[np.bool_]

TABLES = {"user": ByUser, "resource": ByResource}


class Pruning:
    """`kept` says, for `"user"` and for `"resource"`, which ids stay. They keep their order."""

    def __init__(self, kept: Mapping[str, Mask]) -> None:
        # With one more at the end, so that UNKNOWN, as an index, finds itself.
        self.numbers = {
            what: np.append(np.where(stays, stays.cumsum() - 1, UNKNOWN), UNKNOWN).astype(np.int32)
            for what, stays in kept.items()
        }
        self._columns: dict[str, NDArray[Any]] = {}

    def apply(self, state: State) -> None:
        """Drop the others' rows, and each row that names one. An id elsewhere becomes UNKNOWN."""
        self._columns = state.to_arrays()
        self._prune(state.layout, "")
        state.restore(self._columns)

    def apply_to_names(self, lexicon: State) -> None:
        columns = lexicon.to_arrays()
        for what, numbers in self.numbers.items():
            names, path = State(Names()), f"{what}s"
            text, ends = columns[f"{path}.text.item"], columns[f"{path}.ends.item"]
            _intern(names, text.ctypes.data, ends, numbers)
            columns |= {f"{path}.{name}": column for name, column in names.to_arrays().items()}
        lexicon.restore(columns)

    def _prune(self, kind: Any, path: str, id_of: str | None = None) -> None:
        if id_of:
            self._columns[path] = self.numbers[id_of][self._columns[path]]
        elif isinstance(kind, VecType):
            self._prune_list(kind, path)
        elif isinstance(kind, StructType) and (what := _indexed_by(kind)):
            rows, path = kind.fields["rows"].type, f"{path}.rows".lstrip(".")
            lengths = self._columns[f"{path}.length"].astype(np.int64)
            ids = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
            self._keep_items(rows, path, self.numbers[what][ids] != UNKNOWN)
            self._prune(rows.item, f"{path}.item", rows.item_id_of)
        elif isinstance(kind, StructType):
            for name, inner, inner_path in saved_fields(kind, path):
                self._prune(inner, inner_path, kind.fields[name].id_of)
            if issubclass(kind.cls, Map) and _ids_in(kind.fields["rows"].type.item, ""):
                self._reindex(path)

    def _prune_list(self, kind: VecType, path: str) -> None:
        item = f"{path}.item"
        stays = [
            (self.numbers[what][self._columns[column]] != UNKNOWN) | (self._columns[column] < 0)
            for column, what in _ids_in(kind.item, item, kind.item_id_of)
        ]
        if stays:
            self._keep_items(kind, path, np.logical_and.reduce(stays))
        self._prune(kind.item, item, kind.item_id_of)

    def _keep_items(self, kind: VecType, path: str, stays: Mask) -> None:
        """Remove items from the lists at `path`."""
        ends = self._columns[f"{path}.length"].cumsum(dtype=np.int64)
        kept_before = np.append(0, stays.cumsum())
        self._columns[f"{path}.length"] = np.diff(kept_before[ends], prepend=0).astype(np.uint32)
        self._keep(kind.item, f"{path}.item", stays)

    def _keep(self, kind: Any, path: str, stays: Mask) -> None:
        """Remove values from the columns at `path`, with all that they hold."""
        if isinstance(kind, VecType):
            lengths = self._columns[f"{path}.length"]
            self._columns[f"{path}.length"] = lengths[stays]
            self._keep(kind.item, f"{path}.item", np.repeat(stays, lengths))
        elif isinstance(kind, StructType):
            for _, inner, inner_path in saved_fields(kind, path):
                self._keep(inner, inner_path, stays)
        else:
            self._columns[path] = self._columns[path][stays]

    def _reindex(self, path: str) -> None:
        columns, sizes = self._columns, np.empty_like(self._columns[f"{path}.rows.length"])
        lengths, keys = (
            np.array(columns[f"{path}.rows.{name}"]) for name in ("length", "item.key")
        )
        cells = np.empty(4 * len(keys), np.int32)  # an index has under four cells a row
        used = _index(State(_Keys()), lengths, keys, sizes, cells)
        columns[f"{path}.index.length"], columns[f"{path}.index.item"] = sizes, cells[:used]


def _indexed_by(kind: StructType) -> str | None:
    return next((what for what, table in TABLES.items() if issubclass(kind.cls, table)), None)


def _ids_in(kind: Any, path: str, id_of: str | None = None) -> list[tuple[str, str]]:
    """The columns of the ids that a value holds itself, not in a list, and what they stand for."""
    if id_of:
        return [(path, id_of)]
    if isinstance(kind, VecType) or not isinstance(kind, StructType):
        return []
    fields = saved_fields(kind, path)
    return [found for n, inner, at in fields for found in _ids_in(inner, at, kind.fields[n].id_of)]


class _Keys(Map[Keyed]):
    pass


@entry
def _index(
    keys: _Keys,
    lengths: NDArray[np.uint32],
    all_keys: NDArray[np.int32],
    sizes: NDArray[np.uint32],
    cells: NDArray[np.int32],
) -> int:
    """Fill in the indexes of maps with these keys, end to end, and return their whole size."""
    read = written = 0
    for number in range(len(lengths)):
        keys.clear()
        for _ in range(lengths[number]):
            keys.rows.push().key = all_keys[read]
            read += 1
        keys.reindex()
        sizes[number] = len(keys.index)
        for cell in keys.index:
            cells[written] = cell
            written += 1
    return written


@entry
def _intern(names: Names, text: int, ends: NDArray[np.int64], numbers: NDArray[np.int32]) -> None:
    start = 0
    for name in range(len(ends)):
        if numbers[name] != UNKNOWN:
            names.intern(text + start, ends[name] - start)
        start = ends[name]
