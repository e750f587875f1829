"""Records with any fields, as a codec, a file or a table gives them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import gather, only_where, owners
from tagstream.posts.fields import columns
from tagstream.posts.fields.columns import Column
from tagstream.posts.fields.hints import Sample
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.fields.names import holds_one_tag, plain, with_repeats_numbered

Record = dict[str, Any]
Shape = tuple[Any, ...]
"""A record's keys. For an object or a list of objects: the key, which of the two, and its shape."""

_DEEPEST = 8
_SAMPLE = 20


class Records(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @cached_property
    @abstractmethod
    def paths(self) -> tuple[KeyPath, ...]:
        """The path to each value that any of the records has."""

    @abstractmethod
    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        """A column for each path. A path through a list of objects gives lists."""

    def sample(self) -> Sample:
        found = self.select({".".join(path): path for path in self.paths})
        return {name: [*columns.values(column[:_SAMPLE])] for name, column in found.items()}


class Dicts(Records):
    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def paths(self) -> tuple[KeyPath, ...]:
        shapes = dict.fromkeys(map(shape_of, self.records))
        return tuple(dict.fromkeys(path for shape in shapes for path in paths_of(shape)))

    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        return {field: _picked(self.records, path) for field, path in paths.items()}


class Columns(Records):
    """A table. Its columns may share names, and may be structs."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Column]) -> None:
        self.columns = dict(zip(with_repeats_numbered(names), arrays, strict=True))

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "Columns":
        return cls(batch.schema.names, batch.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def paths(self) -> tuple[KeyPath, ...]:
        shapes: list[Shape] = []
        for name, column in self.columns.items():
            if not isinstance(column, list):
                shapes.append(_shape_of_type(pa.struct({name: column.type})))
            elif dict in set(map(type, column)) or list in map(type, column[:_SAMPLE]):
                shapes += dict.fromkeys(shape_of({name: value}) for value in column)
            else:
                shapes.append((name,))
        return tuple(dict.fromkeys(path for shape in shapes for path in paths_of(shape)))

    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        nothing = pa.nulls(len(self))
        return {
            field: _member(self.columns.get(top, nothing), below)
            for field, (top, *below) in paths.items()
        }


def common_paths(groups: Sequence[Records]) -> list[KeyPath]:
    """The paths of all the groups, each in its first spelling. A null object is no value."""
    spellings: dict[str, KeyPath] = {}
    for path in chain(*(group.paths for group in groups)):
        spellings.setdefault(".".join(path).casefold(), path)
    paths = spellings.values()
    objects = {path[:end] for path in paths for end in range(1, len(path))}

    def is_value(path: KeyPath) -> bool:
        found = (group.select({"": path})[""] for group in groups)
        values = chain(*(columns.values(column) for column in found if _may_hold_values(column)))
        return any(value is not None and type(value) is not dict for value in values)

    return [path for path in paths if path not in objects or is_value(path)]


def shape_of(record: Record, depth: int = 1) -> Shape:
    shape: list[Any] = []
    for key, value in record.items():
        kind = type(value)
        if kind is list and value:
            value = value[0]
        is_nested = type(value) is dict and depth < _DEEPEST and not _is_one_value(key)
        shape.append((key, kind, shape_of(value, depth + 1)) if is_nested else key)
    return tuple(shape)


@lru_cache(maxsize=1 << 10)
def paths_of(shape: Shape) -> tuple[KeyPath, ...]:
    return tuple(_paths(shape, ()))


def pick(value: Any, path: Sequence[str]) -> Any:
    """The value at a path in a record, or `None`."""
    for depth, key in enumerate(path):
        if type(value) in (list, np.ndarray):
            return [pick(item, path[depth:]) for item in value]
        value = value.get(key) if type(value) is dict else None
    return value


def _paths(shape: Shape, above: KeyPath) -> Iterator[KeyPath]:
    for member in shape:
        key, kind, inner = member if type(member) is tuple and len(member) == 3 else (member, 0, ())
        if not isinstance(key, str):
            continue
        # Tags may be objects. Their lists count as values too, if the name allows for tags.
        if not kind or (kind is list and (plain(key) == "tag" or not holds_one_tag(key))):
            yield (*above, key)
        yield from _paths(inner, (*above, key))


def _may_hold_values(column: Column) -> bool:
    if isinstance(column, list):
        return True
    return not pa.types.is_struct(column.type) and column.null_count < len(column)


def _is_one_value(key: object) -> bool:
    """Whether an object of this name has any keys, which are no fields."""
    return isinstance(key, str) and plain(key) in ("topics", "extrafields")


def _shape_of_type(members: pa.StructType) -> Shape:
    shape: list[Any] = []
    for member in members:
        is_list = hasattr(member.type, "value_field")
        inner = member.type.value_type if is_list else member.type
        if pa.types.is_struct(inner) and not _is_one_value(member.name):
            shape.append((member.name, list if is_list else dict, _shape_of_type(inner)))
        else:
            shape.append(member.name)
    return tuple(shape)


def _picked(values: Sequence[Any], path: Sequence[str]) -> list[Any]:
    for key in path:
        values = [v.get(key) if type(v) is dict else pick(v, [key]) for v in values]
    return list(values)


def _member(column: Column, path: Sequence[str]) -> Column:
    if not path:
        return column
    if isinstance(column, list):
        return _picked(column, path)
    column = columns.simplified(column)
    if pa.types.is_list(column.type):
        lists = gather(_member(column.flatten(), path), owners(column), len(column))
        return only_where(lists, np.asarray(column.is_valid()))
    if pa.types.is_struct(column.type) and (at := column.type.get_field_index(path[0])) >= 0:
        return _member(pc.struct_field(column, [at]), path[1:])
    return pa.nulls(len(column))
