"""Many Protobuf messages as Arrow columns, with the values that `as_record` gives for each alone.

The library reads them all in one call and writes them back. What it writes is valid and has each
field once, so finding values in it takes no rules of our own.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import FieldDescriptor as Types
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from tagstream.posts.arrays import Integers, Mask, content, gather, intern, only_where
from tagstream.posts.codecs import protobuf_values as values
from tagstream.posts.codecs.by_column import Irregular, alike, cut, numbered
from tagstream.posts.codecs.protobuf_scan import scan
from tagstream.posts.codecs.protobuf_values import Descriptor, Field
from tagstream.posts.fields.columns import Column
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.records import Records, paths_of, pick, shape_of

_NUMBERS = {  # how the lowest bits of what `scan` finds are meant
    **dict.fromkeys([Types.TYPE_INT64, Types.TYPE_INT32, Types.TYPE_SFIXED64], "i8"),
    **dict.fromkeys([Types.TYPE_UINT64, Types.TYPE_UINT32, Types.TYPE_FIXED64], "u8"),
    Types.TYPE_FIXED32: "u4",
    Types.TYPE_SFIXED32: "i4",
    Types.TYPE_DOUBLE: "f8",
    Types.TYPE_FLOAT: "f4",
}
_LAST_SECOND = 253_402_300_799  # of the year 9999


class ColumnReader:
    def __init__(self, descriptor: Descriptor) -> None:
        self._descriptor = descriptor
        package = f"tagstream_list_of.{descriptor.full_name}"
        file = FileDescriptorProto(name=package, package=package, dependency=[descriptor.file.name])
        file.message_type.add(name="List").field.add(
            name="items", number=1, label="LABEL_REPEATED", type_name=f".{descriptor.full_name}"
        )
        listed = descriptor.file.pool.AddSerializedFile(file.SerializeToString())
        self._list = GetMessageClass(listed.message_types_by_name["List"])

    def groups(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        """As `Codec.regular`."""
        positions, items = np.arange(len(messages)), _as_items(messages)
        if not (parsed := self._parsed(content(items))):
            positions = np.flatnonzero([bool(self._parsed(item)) for item in items.to_pylist()])
            if not (parsed := self._parsed(content(items.take(positions)))):
                return
        parsed.DiscardUnknownFields()
        data = np.frombuffer(parsed.SerializePartialToString(deterministic=True), np.uint8)
        _, lengths, starts = scan(data, np.array([0]), np.array([len(data)]), 1)
        every = _Messages(self._descriptor, data, starts, lengths)
        for rows in alike(len(every), every.traits()):
            yield positions[rows], _Alike(every.take(rows))

    def _parsed(self, items: Any) -> Any:
        with suppress(DecodeError):
            return self._list.FromString(items)
        return None


def _as_items(messages: pa.Array) -> pa.Array:
    """Each after the tag of field 1 and its length, which is padded to five bytes."""
    heads = np.full((len(messages), 6), 0x0A, np.uint8)
    lengths = np.asarray(pc.binary_length(messages))[:, None]
    heads[:, 1:] = lengths >> np.arange(0, 35, 7) & 0x7F | [0x80, 0x80, 0x80, 0x80, 0]
    fixed = pa.Array.from_buffers(pa.binary(6), len(heads), [None, pa.py_buffer(heads)])
    return pc.binary_join_element_wise(fixed.cast(pa.binary()), messages, b"")


@dataclass(frozen=True)
class _Messages:
    """Where some messages of one type are in `data`."""

    descriptor: Descriptor
    data: Any
    starts: Integers
    lengths: Integers

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Integers | slice) -> "_Messages":
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows])

    @cached_property
    def objects(self) -> list[Any]:
        """As the library's own, for what has no column."""
        pieces = cut(self.data, self.starts, self.lengths).to_pylist()
        return [*map(GetMessageClass(self.descriptor).FromString, pieces)]

    def traits(self) -> Iterator[Integers | Mask]:
        """All that `shape_of` can tell apart."""
        for field in self.descriptor.fields if len(self) else ():
            if not (kind := field.message_type):
                continue
            if values.is_map(field) and not kind.fields_by_name["value"].message_type:
                with suppress(Irregular, pa.ArrowInvalid):
                    yield intern(pc.binary_join(self.column((field.name, "key")), "\0"))[0]
                    continue
            if values.has_any_keys(field) or field.type == Types.TYPE_GROUP:
                found = map(values.reader(field), self.objects)
                yield numbered(shape_of({field.name: value}) for value in found)
            elif kind.full_name not in values.WELL_KNOWN:
                owners, inner = self._inner(field)
                having, firsts = np.unique(owners, return_index=True)
                for trait in (True, *inner.take(firsts).traits()):
                    spread = np.zeros(len(self), np.int64)
                    spread[having] = trait
                    yield spread

    def column(self, path: KeyPath, zero: Any = None) -> pa.Array:
        """A map is here a list of entries. `zero` is the value of a number that was not sent."""
        if not (field := self.descriptor.fields_by_name.get(path[0])):
            raise Irregular
        if field.type == Types.TYPE_MESSAGE:
            owners, inner = self._inner(field)
            found = inner.column(path[1:]) if path[1:] else inner._whole()
        else:
            owners, numbers, starts = scan(self.data, self.starts, self.lengths, field.number)
            found = self._scalars(field, numbers, starts)
        if field.is_repeated:
            return gather(found, owners, len(self))
        if len(found) == len(self):
            return found
        rows = np.full(len(self), -1)
        rows[owners] = np.arange(len(owners))
        found = found.take(pa.array(rows, mask=rows < 0))
        absent = "" if field.type == Types.TYPE_STRING else zero
        return found if field.has_presence or absent is None else found.fill_null(absent)

    def _inner(self, field: Field) -> tuple[Integers, "_Messages"]:
        owners, lengths, starts = scan(self.data, self.starts, self.lengths, field.number)
        return owners, _Messages(field.message_type, self.data, starts, lengths)

    def _scalars(self, field: Field, numbers: Integers, starts: Integers) -> pa.Array:
        if field.type == Types.TYPE_STRING:
            return cut(self.data, starts, numbers).cast(pa.string())
        if field.is_repeated or field.type not in _NUMBERS:
            raise Irregular
        kind = np.dtype(_NUMBERS[field.type])
        found = numbers.astype(f"u{kind.itemsize}").view(kind)
        return only_where(pa.array(found), (found != 0) | field.has_presence)

    def _whole(self) -> pa.Array:
        name, fields = self.descriptor.full_name, self.descriptor.fields
        if name == values.TIMESTAMP:
            seconds, nanos = (np.asarray(self.column((f.name,), zero=0)) for f in fields)
            if ((seconds < 0) | (seconds >= _LAST_SECOND - 3)).any():
                raise Irregular
            return pa.array(seconds * 10**6 + nanos // 1000, pa.timestamp("us", "UTC"))
        if name in values.WRAPPERS:
            return self.column(("value",), zero=0)
        if name in values.WELL_KNOWN or not fields or any(f.message_type for f in fields):
            raise Irregular
        members = {field.name: self.column((field.name,)) for field in fields}
        return pa.StructArray.from_arrays([*members.values()], [*members])


class _Alike(Records):
    """Messages with the same paths. Only the fields that are selected are built."""

    def __init__(self, messages: _Messages) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    @cached_property
    def paths(self) -> tuple[KeyPath, ...]:
        return paths_of(shape_of(values.as_record(self._messages.take(slice(1)).objects[0])))

    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        return {name: self._column(path) for name, path in paths.items()}

    def _column(self, path: KeyPath) -> Column:
        messages = self._messages
        if _has_only_fields(messages.descriptor, path):
            with suppress(Irregular, pa.ArrowInvalid):
                return messages.column(path)
        if not (field := messages.descriptor.fields_by_name.get(path[0])):
            return pa.nulls(len(self))
        return [pick(value, path[1:]) for value in map(values.reader(field), messages.objects)]


def _has_only_fields(descriptor: Descriptor, path: KeyPath) -> bool:
    """Whether each step of a path is a field, and not the key of a map or the like."""
    for name in path:
        is_plain = descriptor and descriptor.full_name not in values.WELL_KNOWN
        if not (field := is_plain and descriptor.fields_by_name.get(name)) or values.is_map(field):
            return False
        descriptor = field.message_type
    return True
