"""Rows as Avro: a schema that fits them all, and each row converted to a schema's types."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from tagstream.posts.codecs.avro import fastavro, parsed_schema
from tagstream.posts.errors import InputError
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.fields.lists import MARKS, SPACE, read_tags
from tagstream.posts.fields.names import plain
from tagstream.posts.fields.times import Clock
from tagstream.posts.records import Record
from tagstream.replay.replayer.original.row import Number

_MOST_FIELDS = 256  # an inner object with more keys is a map
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TICKS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
_KINDS = {str: "string", bool: "boolean", list: "array", dict: "record"}
_BITS = {"int": 31, "long": 63}
_TEXT = ("string", ["null", "string"])
_TIMESTAMP = {"type": "long", "logicalType": "timestamp-micros"}


def inferred_schema(rows: Iterable[Record], timestamp: KeyPath | None) -> str:
    """A schema for all the rows, with their own types. The text at `timestamp` becomes one."""
    seen = _Seen()
    for row in rows:
        seen.add(row, is_top=True)
    if timestamp:
        place = seen
        for key in timestamp:
            place = place.members[key]
        place.kinds = {kind: None for kind in place.kinds if kind == "null"} | {"timestamp": None}
    return orjson.dumps(seen.schema("Row", set(), is_top=True)).decode()


class _Seen:
    """The values that occur at one place in the rows."""

    def __init__(self) -> None:
        self.kinds: dict[str, None] = {}
        self.members: dict[str, _Seen] = {}
        self.count = self.objects = 0
        self._items: _Seen | None = None

    def add(self, value: Any, is_top: bool = False) -> None:
        self.count += 1
        self.kinds[_kind_of(value)] = None
        if isinstance(value, list):
            self._items = self._items or _Seen()
            for item in value:
                self._items.add(item)
        elif isinstance(value, dict):
            self.objects += 1
            for key, member in value.items():
                if key not in self.members and (is_top or len(self.members) <= _MOST_FIELDS):
                    self.members[key] = _Seen()
                # Past the limit it will be a map, whose members' types are merged anyway.
                (self.members.get(key) or next(iter(self.members.values()))).add(member)

    def schema(self, name: str, taken: set[str], is_top: bool = False) -> Any:
        kinds = sorted(self.kinds or ["string"], key=lambda kind: (kind != "null", kind))
        kinds = ["null", "string"] if kinds == ["null"] else kinds
        if "double" in kinds and "long" in kinds:  # so that a whole number is written as one
            kinds = [*(kind for kind in kinds if kind != "double"), "double"]
        branches = [self._branch(kind, name, taken, is_top) for kind in kinds]
        return branches if branches[1:] else branches[0]

    def _branch(self, kind: str, name: str, taken: set[str], is_top: bool) -> Any:
        if kind == "array":
            return {"type": kind, "items": (self._items or _Seen()).schema(name, taken)}
        if kind != "record":
            return _TIMESTAMP if kind == "timestamp" else kind
        has_fields = 0 < len(self.members) <= _MOST_FIELDS and all(
            map(_NAME.fullmatch, self.members)
        )
        if not (is_top or has_fields):
            merged = _Seen()
            for member in self.members.values():
                merged._absorb(member)
            return {"type": "map", "values": merged.schema(name, taken)}
        own, fields = _unique(name[:1].upper() + name[1:], taken), []
        for field, key in field_names(self.members).items():
            member = self.members[key]
            if member.count < self.objects:
                member.kinds["null"] = None
            default = {"default": None} if "null" in member.kinds else {}
            fields.append({"name": field, "type": member.schema(field, taken), **default})
        return {"type": "record", "name": own, "fields": fields}

    def _absorb(self, other: "_Seen") -> None:
        self.kinds |= other.kinds
        self.count, self.objects = self.count + other.count, self.objects + other.objects
        for key, member in other.members.items():
            self.members.setdefault(key, _Seen())._absorb(member)
        if other._items:
            self._items = self._items or _Seen()
            self._items._absorb(other._items)


def field_names(keys: Iterable[str]) -> dict[str, str]:
    """Each key under a name that Avro allows: `Issue key` under `Issue_key`."""
    taken = {key for key in keys if _NAME.fullmatch(key)}

    def respelled(key: str) -> str:
        return _unique(re.sub(r"\W|^(?=\d)|^$", "_", key, flags=re.ASCII), taken)

    return {key if _NAME.fullmatch(key) else respelled(key): key for key in keys}


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _kind_of(value: Any) -> str:
    if isinstance(value, Number):
        if not value.is_whole:
            return "double"
        return "long" if len(value) < 21 and int(value).bit_length() < 64 else "string"
    return _KINDS.get(type(value), "null")


class AvroWriter:
    """`clock` and `separator` read the rows' text, where the schema has a timestamp or an array."""

    def __init__(self, schema: str, clock: Clock, separator: str | None) -> None:
        self._named: dict[str, Any] = {}
        self._schema = parsed_schema(schema, self._named)
        self._clock, self._separator = clock, separator
        self._keys: dict[tuple[Any, ...], list[str | None]] = {}
        self.left_out: set[str] = set()
        """The rows' fields that the schema lacks."""

    def write(self, row: Record) -> bytes:
        fastavro.schemaless_writer(out := io.BytesIO(), self._schema, self._as(row, self._schema))
        return out.getvalue()

    def _as(self, value: Any, schema: Any) -> Any:
        if type(value) is str and schema in _TEXT:
            return value
        if isinstance(schema, list):
            return self._in_union(value, schema)
        schema = self._resolved(schema)
        kind, logical = schema["type"], schema.get("logicalType", "")
        if kind == "record" and isinstance(value, dict):
            return self._record(value, schema)
        if kind == "map" and isinstance(value, dict):
            return {key: self._as(member, schema["values"]) for key, member in value.items()}
        if kind == "array" and isinstance(value, list | str):
            items = value if isinstance(value, list) else self._split(value)
            return [self._as(item, schema["items"]) for item in items]
        if (kind, type(value)) in (("null", type(None)), ("boolean", bool)):
            return value
        if isinstance(value, str):
            with suppress(ValueError, KeyError, ArithmeticError):
                return self._from_text(value, schema, kind, logical)
        shown = "a missing value" if value is None else f"{value!r:.40}"
        raise InputError(f"{shown} is no {logical or kind}")

    def _from_text(self, text: str, schema: Any, kind: str, logical: str) -> Any:
        if kind in _BITS and ("timestamp" in logical or logical == "date"):
            ticks = Decimal(repr(self._seconds(text)))
            ticks *= _TICKS.get(logical.rpartition("-")[2], 1)
            return int(ticks // 86_400 if logical == "date" else ticks.to_integral_value())
        if kind in _BITS and (number := Decimal(text)) % 1 == 0 and abs(number) < 2 ** _BITS[kind]:
            return int(number)
        if logical == "decimal":
            return Decimal(text)
        if kind in ("float", "double"):
            return float(text)
        if kind == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[text.lower()]
        if kind == "string" or (kind == "enum" and text in schema["symbols"]):
            return str(text)
        if kind in ("bytes", "fixed"):
            return text.encode()
        raise ValueError(text)

    def _seconds(self, text: str) -> float:
        with suppress(InputError):
            return self._clock.read(str(text))
        return Clock().read(str(text))  # another time than the post's may be spelled otherwise

    def _split(self, text: str) -> list[str]:
        if self._separator and self._separator in (*MARKS, SPACE):
            return [*filter(None, map(str.strip, text.split(self._separator)))]
        return [*read_tags(str(text), self._separator)]

    def _in_union(self, value: Any, branches: list[Any]) -> Any:
        """The branch of the value's own type, or else the first that can hold it."""
        own, errors = _kind_of(value), []
        for branch in sorted(branches, key=lambda one: self._resolved(one)["type"] != own):
            try:
                return self._as(value, branch)
            except InputError as error:
                errors.append(error)
        if value == "" and "null" in branches:
            return None
        raise errors[-1]

    def _record(self, row: Record, schema: Any) -> Record:
        if (keys := self._keys.get(known := (schema["name"], *row))) is None:
            keys = self._keys[known] = self._matched(row, schema)
        record = {}
        for field, key in zip(schema["fields"], keys, strict=True):
            try:
                if key is not None or "default" not in field:
                    record[field["name"]] = self._as(key and row[key], field["type"])
            except InputError as error:
                raise InputError(f"in {field['name']!r}, {error}") from None
        return record

    def _matched(self, row: Record, schema: Any) -> list[str | None]:
        """The row's key for each field: by its name, an alias, or a name that is spelled alike."""
        exact, keys = field_names(row), list[str | None]()
        spoken_for = {exact.get(field["name"]) for field in schema["fields"]}
        alike = {plain(key): key for key in row if key not in spoken_for}
        for field in schema["fields"]:
            names = map(plain, [field["name"], *field.get("aliases", ())])
            similar = next((alike[name] for name in names if name in alike), None)
            keys.append(exact.get(field["name"], similar))
        self.left_out |= row.keys() - set(keys)
        return keys

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
