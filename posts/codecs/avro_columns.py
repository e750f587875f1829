"""Many Avro messages as Arrow columns, with the values that fastavro gives for each alone."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from tagstream.posts.arrays import Integers, Mask, content
from tagstream.posts.codecs import avro_scan as scanning
from tagstream.posts.codecs.by_column import Irregular, alike, cut, numbered
from tagstream.posts.errors import InputError
from tagstream.posts.fields.columns import Column
from tagstream.posts.records import Columns, Record, Records, paths_of, shape_of

_MOST_STEPS = 5_000
_FIXED = {"boolean": "?", "float": "<f4", "double": "<f8"}
_TIMES = {  # the type, and its ticks in a second
    "timestamp-millis": (pa.timestamp("ms", "UTC"), 10**3),
    "timestamp-micros": (pa.timestamp("us", "UTC"), 10**6),
    "local-timestamp-millis": (pa.timestamp("ms"), 10**3),
    "local-timestamp-micros": (pa.timestamp("us"), 10**6),
}
_FIRST_SECOND = int(datetime.min.replace(tzinfo=UTC).timestamp())
_LAST_SECOND = int(datetime.max.replace(microsecond=0, tzinfo=UTC).timestamp())


class _Found(NamedTuple):
    """What `scan` found in `data`."""

    data: pa.Buffer
    steps: Integers
    numbers: Integers
    starts: Integers

    def numbers_of(self, step: int) -> Integers:
        return self.numbers[self.steps == step]  # type: ignore[no-any-return]

    def bytes_of(self, step: int) -> pa.Array:
        own = np.flatnonzero(self.steps == step)
        return cut(self.data, self.starts[own], self.numbers[own])


_Build = Callable[[_Found, int], pa.Array]
"""Makes the column of one place in the schema, which has so many values."""


class ColumnReader:
    """Turns a schema into steps for `scan`, and into functions that build columns afterwards."""

    def __init__(self, schema: Any, named: Mapping[str, Any]) -> None:
        self._named, self._steps = named, list[list[int]]()
        self._build = self._plan(schema, ())

    def groups(
        self, messages: pa.Array, parse: Callable[[bytes], Record]
    ) -> Iterator[tuple[Integers, Records]]:
        """As `Codec.regular`."""
        data = pa.py_buffer(content(messages))
        offsets = np.frombuffer(messages.buffers()[1], np.int32)[messages.offset :]
        bounds = offsets[: len(messages) + 1].astype(np.int64) - offsets[0]
        steps = np.array(self._steps, np.int64).reshape(-1, 2)
        fits, found = scanning.scan(np.frombuffer(data, np.uint8), bounds, steps)
        positions = np.flatnonzero(fits)
        try:
            table = self._build(_Found(data, *found), len(positions))
        except Irregular:
            return
        except (ValueError, ArithmeticError, IndexError):  # as for a bad text, which is rare
            good = [at for at in positions if _is_readable(messages[at].as_py(), parse)]
            if 0 < len(good) < len(positions):
                for rows, group in self.groups(messages.take(good), parse):
                    yield np.array(good)[rows], group
            return
        if not pa.types.is_struct(table.type) or table.null_count or not table.type.num_fields:
            return
        columns = [_without_maps(column) for column in table.flatten()]
        names = table.type.names
        traits = (t for pair in zip(names, columns, strict=True) for t in _traits(*pair))
        for rows in alike(len(table), traits):
            group = Columns(names, [_taken(column, rows) for column in columns])
            group.paths = paths_of(shape_of(parse(messages[positions[rows[0]]].as_py())))
            yield positions[rows], group

    def _add(self, operation: int, argument: int = 0) -> int:
        if len(self._steps) > _MOST_STEPS:
            raise Irregular
        self._steps.append([operation, argument])
        return len(self._steps) - 1

    def _lead_here(self, step: int) -> None:
        self._steps[step][1] = len(self._steps)

    def _plan(self, schema: Any, within: tuple[str, ...]) -> _Build:
        if isinstance(schema, list):
            return self._union(schema, within)
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        match schema["type"]:
            case "null":
                return lambda found, count: pa.nulls(count)
            case "record" if schema["name"] not in within and schema["fields"]:
                inner = (*within, schema["name"])
                fields = {f["name"]: self._plan(f["type"], inner) for f in schema["fields"]}
                return lambda found, count: pa.StructArray.from_arrays(
                    [build(found, count) for build in fields.values()], [*fields]
                )
            case "array" | "map":
                return self._collection(schema, within)
        build = self._scalar(schema)
        return lambda found, count: _logical(build(found), schema)

    def _scalar(self, schema: Any) -> Callable[[_Found], pa.Array]:
        match kind := schema["type"]:
            case "int" | "long":
                step = self._add(scanning.NUMBER)
                return lambda found: pa.array(found.numbers_of(step))
            case "enum":
                step, symbols = self._add(scanning.NUMBER), pa.array(schema["symbols"])
                return lambda found: symbols.take(found.numbers_of(step))
            case "string" | "bytes":
                step = self._add(scanning.SIZED)
                arrow_type = pa.string() if kind == "string" else pa.binary()
                return lambda found: found.bytes_of(step).cast(arrow_type)
            case "fixed" if schema["size"] > 0:
                step = self._add(scanning.FIXED, schema["size"])
                return lambda found: found.bytes_of(step)
            case "boolean" | "float" | "double":
                dtype = np.dtype(_FIXED[kind])
                step = self._add(scanning.FIXED, dtype.itemsize)
                return lambda found: pa.array(np.frombuffer(content(found.bytes_of(step)), dtype))
        raise Irregular

    def _union(self, branches: list[Any], within: tuple[str, ...]) -> _Build:
        step = self._add(scanning.BRANCH, len(branches))
        entries = [self._add(scanning.JUMP) for _ in branches]
        builds, exits = [], []
        for branch, entry in zip(branches, entries, strict=True):
            self._lead_here(entry)
            builds.append(self._plan(branch, within))
            exits.append(self._add(scanning.JUMP))
        for jump in exits:
            self._lead_here(jump)

        def build(found: _Found, count: int) -> pa.Array:
            chosen = found.numbers_of(step)
            used = [n for n in np.flatnonzero(np.bincount(chosen)) if branches[n] != "null"]
            if not used:
                return pa.nulls(count)
            if len(used) > 1:
                raise Irregular
            is_given = chosen == used[0]
            values = builds[used[0]](found, int(is_given.sum()))
            if len(values) == count:
                return values
            return values.take(pa.array(np.cumsum(is_given) - 1, mask=~is_given))

        return build

    def _collection(self, schema: Any, within: tuple[str, ...]) -> _Build:
        step, item = self._add(scanning.OPEN), self._add(scanning.ITEM)
        keys = self._plan("string", within) if schema["type"] == "map" else None
        items = self._plan(schema["values" if keys else "items"], within)
        self._add(scanning.JUMP, item)
        self._lead_here(item)

        def build(found: _Found, count: int) -> pa.Array:
            offsets = np.append(0, np.cumsum(found.numbers_of(step))).astype(np.int32)
            values = items(found, int(offsets[-1]))
            if keys:
                return pa.MapArray.from_arrays(offsets, keys(found, len(values)), values)
            return pa.ListArray.from_arrays(offsets, values)

        return build


def _is_readable(message: bytes, parse: Callable[[bytes], Record]) -> bool:
    try:
        parse(message)
    except InputError:
        return False
    return True


def _logical(values: pa.Array, schema: Mapping[str, Any]) -> pa.Array:
    read: Any = LOGICAL_READERS.get(f"{schema['type']}-{schema.get('logicalType')}")
    if not read:
        return values
    if schema["logicalType"] not in _TIMES:
        return pa.array([read(value, schema, None) for value in values.to_pylist()])
    kind, per_second = _TIMES[schema["logicalType"]]
    seconds = np.asarray(values) // per_second
    if ((seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND)).any():
        raise OverflowError
    return values.view(kind)


def _without_maps(column: pa.Array) -> Column:
    """A map's keys are fields, as in JSON, so a column that holds one becomes Python's objects."""

    def has_map(kind: pa.DataType) -> bool:
        members = (kind.field(at).type for at in range(kind.num_fields))
        return bool(pa.types.is_map(kind)) or any(map(has_map, members))

    return column.to_pylist(maps_as_pydicts="lossy") if has_map(column.type) else column


def _traits(name: str, column: Column) -> Iterator[Integers | Mask]:
    """All that `shape_of` can tell apart."""
    if isinstance(column, list):
        yield numbered(shape_of({name: value}) for value in column)
    elif pa.types.is_struct(column.type):
        yield np.asarray(column.is_valid())
        for member in column.flatten():
            yield from _traits(name, member)
    elif pa.types.is_list(column.type) and pa.types.is_struct(column.type.value_type):
        offsets = np.asarray(column.offsets)
        firsts = pa.array(offsets[:-1], mask=np.diff(offsets) == 0)
        yield from _traits(name, column.values.take(firsts))


def _taken(column: Column, rows: Integers) -> Column:
    if len(rows) == len(column):
        return column
    return [column[row] for row in rows] if isinstance(column, list) else column.take(rows)
