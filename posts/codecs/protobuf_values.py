"""A Protobuf message's fields as Python's own values.

A field that was not set is `None`. Without `optional`, proto3 does not send a zero, so there a zero
counts as not set: it would make up a time in 1970, or a user 0.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any, TypeAlias

from tagstream.posts.codecs import SetupError
from tagstream.posts.records import Record

try:
    from google.protobuf import json_format
except ImportError:
    raise SetupError("Protobuf needs an extra: pip install 'tagstream[protobuf]'") from None

Message: TypeAlias = Any
Descriptor: TypeAlias = Any
Field: TypeAlias = Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TIMESTAMP = "google.protobuf.Timestamp"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
WRAPPERS = {f"google.protobuf.{name}Value" for name in _WRAPPED}
_LIKE_JSON = {f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue")}
WELL_KNOWN: dict[str, Callable[[Message], Any]] = {
    TIMESTAMP: lambda m: _EPOCH + timedelta(0, m.seconds, m.nanos // 1000),
    "google.protobuf.Duration": lambda m: m.seconds + m.nanos / 1e9,
    "google.protobuf.FieldMask": lambda m: m.paths[:],
    "google.type.Date": lambda m: date(m.year, m.month, m.day),
    "confluent.type.Decimal": lambda m: Decimal(
        f"{int.from_bytes(m.value, signed=True)}e{-m.scale}"
    ),
    **dict.fromkeys(WRAPPERS, attrgetter("value")),
    **dict.fromkeys(_LIKE_JSON, json_format.MessageToDict),
}


def is_map(field: Field) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def has_any_keys(field: Field) -> bool:
    """Whether its value may be an object whose keys the schema does not list."""
    return is_map(field) or field.message_type.full_name in _LIKE_JSON


def as_record(message: Message) -> Record:
    return {name: read(message) for name, read in _readers(message.DESCRIPTOR)}


@lru_cache(maxsize=1 << 12)
def _readers(descriptor: Descriptor) -> list[tuple[str, Callable[[Message], Any]]]:
    return [(field.name, reader(field)) for field in descriptor.fields]


def reader(field: Field) -> Callable[[Message], Any]:
    """Gives the field's value in a message."""
    name, get, convert = field.name, attrgetter(field.name), _converter(field)
    if is_map(field):
        of_value = _converter(field.message_type.fields_by_name["value"]) or (lambda value: value)
        return lambda m: {str(key): of_value(value) for key, value in sorted(get(m).items())}
    if field.is_repeated:
        return (lambda m: [*map(convert, get(m))]) if convert else (lambda m: get(m)[:])
    value: Callable[[Message], Any] = (lambda m: convert(get(m))) if convert else get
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
    if not (convert := WELL_KNOWN.get(field.message_type.full_name)):
        return as_record

    def if_possible(message: Message) -> Any:
        with suppress(ValueError, ArithmeticError, json_format.Error):  # such as 31 February
            return convert(message)
        return None

    return if_possible
