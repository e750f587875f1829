"""Protocol Buffers, for messages of one type.

A field that was not set is `None`. Without `optional`, proto3 does not send a zero, so there a zero
counts as not set: it would make up a time in 1970, or a user 0.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import Integers, Mask
from tagstream.posts.codecs import Codec, SetupError
from tagstream.posts.codecs.shapes import alike, numbered
from tagstream.posts.errors import InputError
from tagstream.posts.fields.columns import Column
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.records import Record, Records, paths_of, pick, shape_of

try:
    from google.protobuf import json_format, message_factory
    from google.protobuf.message import DecodeError
except ImportError:
    raise SetupError("Protobuf needs an extra: pip install 'tagstream[protobuf]'") from None

Message = Descriptor = Field = Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIMESTAMP = "google.protobuf.Timestamp"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_LIKE_JSON = {f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue")}
_WELL_KNOWN: dict[str, Callable[[Message], Any]] = {
    _TIMESTAMP: lambda m: _EPOCH + timedelta(0, m.seconds, m.nanos // 1000),
    "google.protobuf.Duration": lambda m: m.seconds + m.nanos / 1e9,
    "google.protobuf.FieldMask": lambda m: m.paths[:],
    "google.type.Date": lambda m: date(m.year, m.month, m.day),
    "confluent.type.Decimal": lambda m: Decimal(
        f"{int.from_bytes(m.value, signed=True)}e{-m.scale}"
    ),
    **{f"google.protobuf.{name}Value": attrgetter("value") for name in _WRAPPED},
    **dict.fromkeys(_LIKE_JSON, json_format.MessageToDict),
}


class Protobuf(Codec):
    def __init__(self, descriptor: Descriptor) -> None:
        self._descriptor = descriptor
        self._from_bytes = message_factory.GetMessageClass(descriptor).FromString

    def parse(self, message: bytes) -> Record:
        try:
            return _as_record(self._from_bytes(message))
        except (DecodeError, UnicodeError):
            raise InputError(f"it is no Protobuf message: {self._descriptor.full_name}") from None

    def parse_key(self, key: bytes) -> Record | str:
        return self.parse(key)

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        parsed, is_whole = [], np.full(len(messages), True)
        for position, message in enumerate(messages.to_numpy(zero_copy_only=False)):
            try:
                parsed.append(self._from_bytes(message))
            except (DecodeError, UnicodeError):
                is_whole[position] = False
        positions = np.flatnonzero(is_whole)
        for rows in alike(len(parsed), _traits(parsed, self._descriptor)):
            yield positions[rows], _Alike([parsed[row] for row in rows.tolist()])


class _Alike(Records):
    """Messages with the same paths. Only the fields that are selected become Python's objects."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    @cached_property
    def paths(self) -> tuple[KeyPath, ...]:
        return paths_of(shape_of(_as_record(self._messages[0])))

    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        return {name: _column(self._messages, path) for name, path in paths.items()}


def _column(messages: Sequence[Message], path: KeyPath) -> Column:
    name, below = path[0], path[1:]
    if not (field := messages[0].DESCRIPTOR.fields_by_name.get(name)):
        return pa.nulls(len(messages))
    is_single, kind = not field.is_repeated, field.message_type and field.message_type.full_name
    if below and is_single and kind and kind not in _WELL_KNOWN and messages[0].HasField(name):
        return _column([*map(attrgetter(name), messages)], below)
    if is_single and kind == _TIMESTAMP and not below:
        stamps = [*map(attrgetter(name), messages)]
        seconds = np.array([stamp.seconds for stamp in stamps])
        if ((seconds > 0) & (seconds < 10**11)).all():
            micros = np.array([stamp.nanos for stamp in stamps]) // 1000
            return pa.array(seconds * 10**6 + micros, pa.timestamp("us", "UTC"))
    values = [*map(_reader(field), messages)]
    return [pick(value, below) for value in values] if below else values


def _traits(messages: Sequence[Message], descriptor: Descriptor) -> Iterator[Integers | Mask]:
    """All that `shape_of` can tell apart."""
    for field in descriptor.fields:
        name, kind = field.name, field.message_type
        if not kind:
            continue
        if kind.GetOptions().map_entry or kind.full_name in _LIKE_JSON:
            yield numbered(shape_of({name: value}) for value in map(_reader(field), messages))
        elif kind.full_name not in _WELL_KNOWN:
            if field.is_repeated:
                inner = [items[0] if items else None for items in map(attrgetter(name), messages)]
            else:
                inner = [getattr(m, name) if m.HasField(name) else None for m in messages]
            yield (is_set := np.array([message is not None for message in inner], bool))
            if is_set.any():
                for trait in _traits([m for m in inner if m is not None], kind):
                    spread = np.zeros(len(messages), np.int64)
                    spread[is_set] = trait
                    yield spread


def _as_record(message: Message) -> Record:
    return {name: read(message) for name, read in _readers(message.DESCRIPTOR)}


@cache
def _readers(descriptor: Descriptor) -> list[tuple[str, Callable[[Message], Any]]]:
    return [(field.name, _reader(field)) for field in descriptor.fields]


def _reader(field: Field) -> Callable[[Message], Any]:
    """Gives the field's value in a message."""
    name, get, convert = field.name, attrgetter(field.name), _converter(field)
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_value = _converter(field.message_type.fields_by_name["value"]) or (lambda value: value)
        return lambda m: {str(key): of_value(value) for key, value in sorted(get(m).items())}
    if field.is_repeated:
        return (lambda m: [*map(convert, get(m))]) if convert else (lambda m: get(m)[:])
    value = (lambda m: convert(get(m))) if convert else get
    if field.has_presence:
        return lambda m: value(m) if m.HasField(name) else None
    if convert or field.type in (field.TYPE_STRING, field.TYPE_BYTES, field.TYPE_BOOL):
        return value
    return lambda m: get(m) or None


def _converter(field: Field) -> Callable[[Any], Any] | None:
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number) or str(number)
    if not field.message_type:
        return None
    if not (convert := _WELL_KNOWN.get(field.message_type.full_name)):
        return _as_record

    def if_possible(message: Message) -> Any:
        with suppress(ValueError, ArithmeticError, json_format.Error):  # such as 31 February
            return convert(message)
        return None

    return if_possible
